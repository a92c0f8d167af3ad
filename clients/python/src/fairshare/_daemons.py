"""The daemons that a client knows of, and which of them to call next. Thread-safe."""

from __future__ import annotations

import threading

import grpc

from fairshare._address import Address
from fairshare._channel import open_channel
from fairshare._errors import ConfigError, Unavailable
from fairshare._profile import Profile

_STANDBY = "the daemon is a standby"
_LEADER_IS_AT = f"{_STANDBY}; the leader is at "
_MOST_LEARNED = 16


def is_standby(error: Exception) -> bool:
    return isinstance(error, Unavailable) and str(error).startswith(_STANDBY)


class Daemons:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._lock = threading.Lock()
        given = profile.addresses
        # Those given, then leaders that standbys have named.
        self._channels = {
            address: open_channel(profile, address, one_of_several=len(given) > 1)
            for address in given
        }
        self._current = given[0]
        # In this round. A standby may keep naming a leader by an address that does not work here.
        self._tried: set[Address] = set()

    def __len__(self) -> int:
        return len(self._channels)

    def current(self) -> tuple[Address, grpc.Channel]:
        with self._lock:
            return self._current, self._channels[self._current]

    def move_on(self, failed: Address, error: Unavailable) -> None:
        with self._lock:
            # Another thread may have found the leader meanwhile.
            if failed != self._current:
                return
            leader = self._learn(failed, str(error))
            self._tried.add(failed)
            if len(self._tried) == len(self._channels):
                self._tried = {failed}
            known = list(self._channels)
            place = known.index(failed)
            in_turn = [leader or failed, *known[place:], *known[:place]]
            self._current = next((one for one in in_turn if one not in self._tried), failed)

    def note_answer(self) -> None:
        with self._lock:
            self._tried.clear()

    def close(self) -> None:
        with self._lock:
            for channel in self._channels.values():
                channel.close()

    def _learn(self, namer: Address, message: str) -> Address | None:
        if not message.startswith(_LEADER_IS_AT):
            return None
        try:
            leader = Address.parse(message.removeprefix(_LEADER_IS_AT))
        except ConfigError:
            return None
        if leader in self._channels:
            return leader
        # A token that was only meant for this machine must not leave it unencrypted.
        exposes = namer.is_loopback and not leader.is_loopback and not self._profile.uses_tls
        if exposes or len(self._channels) >= len(self._profile.addresses) + _MOST_LEARNED:
            return None
        self._channels[leader] = open_channel(self._profile, leader, one_of_several=True)
        return leader
