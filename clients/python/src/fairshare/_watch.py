"""Follows one app through broken streams and forgotten events. For one thread at a time."""

from __future__ import annotations

import contextlib
import time
from collections import deque
from collections.abc import Iterator

from fairshare._connection import Connection
from fairshare._errors import Error, FailedPrecondition, OutOfRange, Timeout, is_transient
from fairshare._events import Event, Ledger
from fairshare.v1 import app_service_pb2 as apps
from fairshare.v1 import query_service_pb2 as query
from fairshare.v1 import types_pb2 as pb


class Watch:
    def __init__(self, connection: Connection, app_id: int, epoch: int = 0) -> None:
        self.app = pb.App()  # As of the last message.
        self._connection = connection
        self._app_id = app_id
        self._epoch = epoch
        self._cursor = 0
        self._done = False
        self._ledger = Ledger()
        self._unread: deque[Event] = deque()  # Kept for a caller that leaves its loop and returns.

    def events(self, timeout: float | None = None) -> Iterator[Event]:
        deadline = None if timeout is None else time.monotonic() + timeout
        failures = 0
        yield from self._take_unread()
        while not self._done:
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                raise Timeout(f"app {self._app_id} has not ended after {timeout:g} s")
            try:
                for _ in self._read(left):
                    failures = 0
                    yield from self._take_unread()
            except Error as error:
                if not is_transient(error):
                    raise
                if deadline is None or time.monotonic() < deadline:
                    failures += 1
                    self._connection.pause(failures)

    def _take_unread(self) -> Iterator[Event]:
        while self._unread:
            yield self._unread.popleft()

    def _read(self, timeout: float | None) -> Iterator[None]:
        """Yields whenever it has heard from the daemon."""
        request = apps.WatchAppEventsRequest(app_id=self._app_id, cursor=self._cursor)
        stream = self._connection.stream(request, apps.WatchAppEventsResponse, timeout)
        try:
            with contextlib.closing(stream):
                for message in stream:
                    self._note(message.app)
                    self._unread += self._ledger.from_log(message.events)
                    self._cursor, self._done = message.cursor, message.done
                    yield
        except OutOfRange:
            self._catch_up()
            yield

    def _catch_up(self) -> None:
        # The cursor comes first, so that what changes during the listing is seen twice, not never.
        now = self._connection.call(query.GetAppRequest(app_id=self._app_id), query.GetAppResponse)
        self._note(now.app)
        self._unread += self._ledger.from_list(list_allocations(self._connection, self._app_id))
        self._cursor = now.cursor

    def _note(self, app: pb.App) -> None:
        # Otherwise two processes would act on the same grants.
        if self._epoch and app.epoch != self._epoch:
            raise FailedPrecondition(f"app {app.id} was taken over by another client")
        self.app = app


def list_allocations(connection: Connection, app_id: int) -> Iterator[pb.Allocation]:
    request = query.ListAllocationsRequest(app_id=app_id)
    for page in connection.pages(request, query.ListAllocationsResponse):
        yield from page.allocations
