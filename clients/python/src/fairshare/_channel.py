"""Opens gRPC channels as a profile says."""

from __future__ import annotations

import grpc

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
    # Without pings, a quiet watch would never learn that the daemon's machine is gone.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
]


def open_channels(profile: Profile) -> list[grpc.Channel]:
    """One for each address. None connects before it is used."""
    if bool(profile.cert_file) != bool(profile.key_file):
        raise ConfigError("a client certificate needs both cert_file and key_file")
    targets = [f"dns:///{address}" for address in profile.addresses]
    if not profile.uses_tls:
        return [grpc.insecure_channel(target, _OPTIONS) for target in targets]
    credentials = grpc.ssl_channel_credentials(
        _read_pem(profile.ca_file), _read_pem(profile.key_file), _read_pem(profile.cert_file)
    )
    options = list(_OPTIONS)
    if profile.server_name:
        options.append(("grpc.ssl_target_name_override", profile.server_name))
    return [grpc.secure_channel(target, credentials, options) for target in targets]


def _read_pem(path: str) -> bytes | None:
    if not path:
        return None
    content = read_file(path)
    if b"-----BEGIN " not in content:
        raise ConfigError(f"{path} is not a certificate or key in PEM form")
    return content
