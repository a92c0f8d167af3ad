"""Turns an app's log, or a list of its allocations, into events. It makes no calls."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, NamedTuple

from fairshare.v1 import app_service_pb2 as apps
from fairshare.v1 import types_pb2 as pb

Kind = Literal["granted", "notice", "spared", "ended"]

_KINDS: dict[int, Kind] = {
    apps.APP_EVENT_TYPE_GRANTED: "granted",
    apps.APP_EVENT_TYPE_NOTICE: "notice",
    apps.APP_EVENT_TYPE_SPARED: "spared",
    apps.APP_EVENT_TYPE_ENDED: "ended",
}


class Event(NamedTuple):
    """What happened, and the allocation as it was when read, which may be later."""

    kind: Kind
    allocation: pb.Allocation


class Ledger:
    """What the caller has been told, so that it hears of each grant and each ending once."""

    def __init__(self) -> None:
        # Ids rise with grants, so an id up to this one that is not live has been told to the end.
        self._newest = 0
        self._live: dict[int, Event] = {}  # The last event of each.

    def from_log(self, entries: Iterable[apps.AppEvent]) -> list[Event]:
        known = (entry for entry in entries if entry.type in _KINDS)
        return self._tell(Event(_KINDS[entry.type], entry.allocation) for entry in known)

    def from_list(self, allocations: Iterable[pb.Allocation]) -> list[Event]:
        """The events that lead from what was told to these allocations, which are in id order."""
        listed = {allocation.id: allocation for allocation in allocations}
        forgotten = [last.allocation for key, last in self._live.items() if key not in listed]
        events = [Event("ended", _as_ended(allocation)) for allocation in forgotten]
        for allocation in listed.values():
            events.append(Event("granted", allocation))
            if allocation.state == pb.ALLOCATION_STATE_ENDED:
                events.append(Event("ended", allocation))
            elif allocation.HasField("notice") or allocation.state == pb.ALLOCATION_STATE_STOPPING:
                events.append(Event("notice", allocation))
            else:
                events.append(Event("spared", allocation))
        return self._tell(events)

    def _tell(self, events: Iterable[Event]) -> list[Event]:
        news = []
        for event in events:
            if not self._is_news(event):
                continue
            news.append(event)
            self._newest = max(self._newest, event.allocation.id)
            self._live[event.allocation.id] = event
            if event.kind == "ended":
                del self._live[event.allocation.id]
        return news

    def _is_news(self, event: Event) -> bool:
        if event.kind == "granted":
            return event.allocation.id > self._newest
        last = self._live.get(event.allocation.id)
        if last is None or last == event:
            return False
        return event.kind != "spared" or last.kind == "notice"


def _as_ended(last_seen: pb.Allocation) -> pb.Allocation:
    allocation = pb.Allocation()
    allocation.CopyFrom(last_seen)
    allocation.state = pb.ALLOCATION_STATE_ENDED
    return allocation
