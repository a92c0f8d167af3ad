"""Opens gRPC channels as a profile says."""

from __future__ import annotations

import grpc

from fairshare._address import Address
from fairshare._errors import ConfigError
from fairshare._profile import Profile, read_file

_OPTIONS: list[tuple[str, int | str]] = [
    ("grpc.max_receive_message_length", 16 << 20),
    # A web proxy from the environment is no way to reach a scheduler.
    ("grpc.enable_http_proxy", 0),
    # gRPC's own back-off grows to minutes, which would outlast a lease.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.http2.max_pings_without_data", 0),
    # If grpcio retries a stream that a stopping daemon turned away, and cannot connect, reading it
    # blocks for ever, whatever its deadline. Connection and Watch do the retrying.
    ("grpc.enable_retries", 0),
]
# Without pings, a quiet watch would never learn that the daemon's machine is gone.
_ALONE: list[tuple[str, int | str]] = [
    ("grpc.keepalive_time_ms", 10_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
]
# With another daemon to turn to, it pays to find out soon.
_ONE_OF_SEVERAL: list[tuple[str, int | str]] = [
    ("grpc.keepalive_time_ms", 3000),
    ("grpc.keepalive_timeout_ms", 2000),
    ("grpc.http2.ping_timeout_ms", 2000),
    ("grpc.min_reconnect_backoff_ms", 2000),  # How long a connection may take to make.
]


def open_channel(profile: Profile, address: Address, *, one_of_several: bool) -> grpc.Channel:
    """It does not connect before it is used."""
    if bool(profile.cert_file) != bool(profile.key_file):
        raise ConfigError("a client certificate needs both cert_file and key_file")
    target = f"dns:///{address}"
    options = _OPTIONS + (_ONE_OF_SEVERAL if one_of_several else _ALONE)
    if not profile.uses_tls:
        return grpc.insecure_channel(target, options)
    credentials = grpc.ssl_channel_credentials(
        profile.authority.encode() or _read_pem(profile.ca_file),
        _read_pem(profile.key_file),
        _read_pem(profile.cert_file),
    )
    if profile.server_name:
        options.append(("grpc.ssl_target_name_override", profile.server_name))
    return grpc.secure_channel(target, credentials, options)


def _read_pem(path: str) -> bytes | None:
    if not path:
        return None
    content = read_file(path)
    if b"-----BEGIN " not in content:
        raise ConfigError(f"{path} is not a certificate or key in PEM form")
    return content
