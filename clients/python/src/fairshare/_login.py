"""Asks this machine's daemon or agent for the token of this Unix account."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import socket
from pathlib import Path

from fairshare._address import Address
from fairshare._profile import Profile
from fairshare.v1 import node_service_pb2 as nodes


def signed_in(profile: Profile) -> Profile:
    """A profile with no token gets that one, with the way to the daemons that gave it."""
    if profile.token or profile.token_file:
        return profile
    chosen = os.environ.get("FAIRSHARE_LOGIN_DIR")
    for directory in [chosen] if chosen else ["/run/fairshare", "/run/fairshare-agent"]:
        for path in sorted(Path(directory).glob("login-*")):
            login = _ask(path)
            if login.secret and (not profile.server or _leads_to(login, profile.addresses)):
                return dataclasses.replace(
                    profile,
                    server=",".join(login.addresses),
                    token=login.secret,
                    authority=login.authority,
                    server_name=login.server_name,
                    insecure_no_tls=not login.tls,
                )
    return profile


def _ask(path: Path) -> nodes.Login:
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as peer:
        peer.settimeout(30)
        peer.connect(str(path))
        with peer.makefile("rb") as answer:
            return nodes.Login.FromString(answer.read())
    return nodes.Login()


def _leads_to(login: nodes.Login, wanted: list[Address]) -> bool:
    return any(
        offered.port == asked.port
        and (
            asked.host in (offered.host, login.server_name)
            or (offered.is_loopback and asked.is_loopback)
        )
        for offered in map(Address.parse, login.addresses)
        for asked in wanted
    )
