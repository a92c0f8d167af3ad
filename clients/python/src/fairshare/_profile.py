"""Finds the daemon, the token and the TLS settings. The twin of src/config/client_profile.cc."""

from __future__ import annotations

import contextlib
import os
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

import yaml

from fairshare._address import Address
from fairshare._errors import ConfigError

_DEFAULT_SERVER = "127.0.0.1:7411"
_TEXT_KEYS = ("server", "token_file", "ca_file", "cert_file", "key_file", "server_name")


@dataclass(frozen=True)
class Profile:
    """Empty means not set."""

    server: str = ""
    token: str = field(default="", repr=False)
    token_file: str = ""
    authority: str = field(default="", repr=False)  # As text, in the place of ca_file.
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    server_name: str = ""
    insecure_no_tls: bool = False

    def filled_from(self, other: Profile) -> Profile:
        values = asdict(other) | {key: value for key, value in asdict(self).items() if value}
        if self.token or self.token_file:  # Two forms of one setting.
            values.update(token=self.token, token_file=self.token_file)
        return Profile(**values)

    @property
    def addresses(self) -> list[Address]:
        return [Address.parse(text) for text in (self.server or _DEFAULT_SERVER).split(",")]

    @property
    def uses_tls(self) -> bool:
        remote = not all(address.is_loopback for address in self.addresses)
        asked = bool(self.ca_file or self.cert_file or self.server_name)
        return (remote or asked) and not self.insecure_no_tls

    def read_token(self) -> str:
        if not self.token and not self.token_file:
            return ""
        token = (self.token or read_file(self.token_file).decode("utf-8-sig", "replace")).strip()
        if not re.fullmatch(r"[!-~]{1,253}", token):
            source = "the token's text" if self.token else self.token_file
            raise ConfigError(f"{source} must hold one token and nothing else")
        return token


def complete_profile(given: Profile) -> Profile:
    """Fills in from the environment, the config file, and the note that a local daemon left."""
    given = given.filled_from(_from_environment())
    directory = _config_directory()
    defaults = Profile()
    if os.path.exists(directory / "config.yaml"):
        defaults = _read_profile(directory / "config.yaml")
    if os.path.exists(directory / "token"):
        defaults = defaults.filled_from(Profile(token_file=str(directory / "token")))
    if not given.server or defaults.server in ("", given.server):
        given = given.filled_from(defaults)
    for note in _local_notes(directory / "local"):
        if not given.server or _is_same_daemon(given.server, note.server):
            return given.filled_from(note)
    return given.filled_from(defaults)


def read_file(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise ConfigError(f"cannot read {path}: {error.strerror}") from None


def _from_environment() -> Profile:
    token_file = os.environ.get("FAIRSHARE_TOKEN_FILE", "")
    return Profile(
        server=os.environ.get("FAIRSHARE_SERVER", ""),
        token="" if token_file else os.environ.get("FAIRSHARE_TOKEN", ""),
        token_file=token_file,
        ca_file=os.environ.get("FAIRSHARE_CA_FILE", ""),
        insecure_no_tls=os.environ.get("FAIRSHARE_INSECURE_NO_TLS") == "1",
    )


def _config_directory() -> Path:
    chosen = os.environ.get("XDG_CONFIG_HOME", "")
    return Path(chosen if os.path.isabs(chosen) else os.path.expanduser("~/.config"), "fairshare")


def _read_profile(path: Path) -> Profile:
    try:
        document = yaml.safe_load(read_file(path)) or {}
    except yaml.YAMLError as error:
        raise ConfigError(f"{path}: {error}") from None
    if not isinstance(document, dict):
        raise ConfigError(f"{path} must hold keys and values, as in `server: HOST:PORT`")
    insecure = str(document.pop("insecure_no_tls", None) or False).lower()
    if insecure not in ("true", "false"):
        raise ConfigError(f"{path}: insecure_no_tls must be true or false")
    texts = {}
    for key, value in document.items():
        if key not in _TEXT_KEYS:
            raise ConfigError(f"{path}: unknown key {key!r}")
        text = "" if value is None else str(value)
        is_path = text and key.endswith("_file")
        texts[key] = str(path.parent / os.path.expanduser(text)) if is_path else text
    return Profile(**texts, insecure_no_tls=insecure == "true")


def _local_notes(directory: Path) -> list[Profile]:
    """Those whose token is still there, newest first."""
    notes = []
    for path in directory.glob("*"):
        with contextlib.suppress(ConfigError, OSError):
            notes.append((path.stat().st_mtime_ns, _read_profile(path)))
    notes.sort(key=lambda entry: -entry[0])
    return [note for _, note in notes if os.path.exists(note.token_file)]


def _is_same_daemon(asked: str, noted: str) -> bool:
    # The admin token must go to no other address than the one that its daemon listened on.
    with contextlib.suppress(ConfigError):
        listened = Address.parse(noted)
        if listened.is_loopback and Address.parse(asked) == ("localhost", listened.port):
            return True
    return asked == noted
