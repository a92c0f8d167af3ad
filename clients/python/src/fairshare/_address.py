"""HOST:PORT, read as the command line reads it."""

from __future__ import annotations

import ipaddress
from typing import NamedTuple

from fairshare._errors import ConfigError


class Address(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Address:
        host, colon, port = text.strip().rpartition(":")
        if not (colon and port.isdecimal() and int(port) <= 65535):
            raise ConfigError(f"the address {text!r} is not HOST:PORT with a port from 0 to 65535")
        return cls(host or "[::]", int(port))

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.IPv4Address(self.host).is_loopback
        except ValueError:
            return self.host in ("localhost", "[::1]")

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"
