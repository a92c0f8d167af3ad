"""Handles on apps."""

from __future__ import annotations

import contextlib
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fairshare._amounts import parse_amount
from fairshare._connection import Connection
from fairshare._errors import Error, FailedPrecondition, InvalidArgument, NotFound
from fairshare._events import Event
from fairshare._lease import start_renewing
from fairshare._logs import Output, read_logs
from fairshare._request import for_user
from fairshare._tunnel import run_inside
from fairshare._watch import Watch, list_allocations
from fairshare.v1 import app_service_pb2 as apps
from fairshare.v1 import query_service_pb2 as query
from fairshare.v1 import types_pb2 as pb


class App:
    """A submitted app. Threads may share it, but only one at a time may read `events`."""

    def __init__(self, connection: Connection, app_id: int, epoch: int = 0) -> None:
        self.id = app_id
        self._connection = connection
        self._epoch = epoch
        self._user: str | None = None
        self._watch = Watch(connection, app_id, epoch)

    def __repr__(self) -> str:
        return f"<fairshare.{type(self).__name__} {self.id}>"

    def status(self) -> pb.App:
        return self._connection.call(query.GetAppRequest(app_id=self.id), query.GetAppResponse).app

    def requests(self) -> Iterator[pb.RequestStatus]:
        request = query.GetAppRequest(app_id=self.id)
        while True:
            page = self._connection.call(request, query.GetAppResponse)
            yield from page.requests
            if not page.next_request:
                return
            request.first_request = page.next_request

    def allocations(self) -> Iterator[pb.Allocation]:
        """All that history still has, in the order of their grants."""
        return list_allocations(self._connection, self.id)

    def explain(self) -> list[pb.Reason]:
        """Why it waits."""
        return list(self._explanation().reasons)

    def failures(self) -> list[pb.Failure]:
        """Its failed indexes by cause, the commonest first, with the end of their output."""
        return list(self._explanation().failures)

    def use(self) -> pb.Use:
        """What its commands have really used so far."""
        return self._explanation().app.use

    def exec(
        self, command: Sequence[str], *, index: int | None = None, data: bytes = b""
    ) -> subprocess.CompletedProcess[bytes]:
        """Runs a command inside a running allocation, with `data` as its input."""
        running = [
            allocation
            for allocation in self.allocations()
            if allocation.state != pb.ALLOCATION_STATE_ENDED and index in (None, allocation.index)
        ]
        if not running:
            raise FailedPrecondition(f"that of app {self.id} is not running")
        return run_inside(self._connection, running[0], command, data)

    def events(self, timeout: float | None = None) -> Iterator[Event]:
        """Yields events until the app has ended. Another call goes on where the last left off."""
        return self._watch.events(timeout)

    def wait(self, timeout: float | None = None) -> pb.App:
        """Returns the status once the app has ended, in whatever way, and holds nothing."""
        if (status := self.status()).HasField("ended") and not status.running:
            return status
        watch = Watch(self._connection, self.id)
        for _ in watch.events(timeout):
            pass
        return watch.app

    def logs(
        self, of: int | pb.Allocation = 0, *, request: str = "", follow: bool = False
    ) -> Iterator[Output]:
        """The output of an allocation, or of the latest attempt at an index.

        With `follow` it waits for the command to start, and goes on until that attempt ends.
        """
        allocation = self._find(of, request, follow) if isinstance(of, int) else of
        return read_logs(self._connection, allocation, follow)

    def stdout(self, of: int | pb.Allocation = 0, *, request: str = "") -> str:
        """The standard output so far, as text."""
        pieces = self.logs(of, request=request)
        return b"".join(p.data for p in pieces if p.stream == "stdout").decode(errors="replace")

    def update(
        self,
        *requests: pb.Request,
        release: Iterable[pb.Allocation] = (),
        priority: int | None = None,
        weight: float | None = None,
        resources: Mapping[str, float | str] | None = None,
    ) -> pb.App:
        """Adds or restates requests, by name, and gives back allocations, all in one step."""
        if self._user is None and any(one.command.environment for one in requests):
            self._user = self.status().user
        request = apps.UpdateAppRequest(
            app_id=self.id,
            epoch=self._epoch,
            requests=for_user(self._connection, self._user or "", requests),
            release=[allocation.id for allocation in release],
            priority=priority,
            weight=weight,
            resources={kind: parse_amount(kind, size) for kind, size in (resources or {}).items()},
        )
        return self._connection.call(request, apps.UpdateAppResponse).app

    def hold(self) -> pb.App:
        """Nothing more of it starts until `release`."""
        request = apps.UpdateAppRequest(app_id=self.id, held=True)
        return self._connection.call(request, apps.UpdateAppResponse).app

    def release(self) -> pb.App:
        request = apps.UpdateAppRequest(app_id=self.id, held=False)
        return self._connection.call(request, apps.UpdateAppResponse).app

    def requeue(self, indexes: Iterable[int] = ()) -> pb.App:
        """Stops what runs, or these indexes, and puts that back in line."""
        request = apps.RequeueAppRequest(app_id=self.id, indexes=indexes)
        return self._connection.call(request, apps.RequeueAppResponse).app

    def move(self, queue: str) -> pb.App:
        request = apps.MoveAppRequest(app_id=self.id, queue=queue)
        return self._connection.call(request, apps.MoveAppResponse).app

    def cancel(self) -> pb.App:
        request = apps.CancelAppRequest(app_id=self.id)
        return self._connection.call(request, apps.CancelAppResponse).app

    def cancel_indexes(self, indexes: Iterable[int], *, request: str = "") -> pb.App:
        message = apps.CancelIndexesRequest(app_id=self.id, request=request, indexes=indexes)
        return self._connection.call(message, apps.CancelIndexesResponse).app

    def _explanation(self) -> query.ExplainAppResponse:
        request = query.ExplainAppRequest(app_id=self.id)
        return self._connection.call(request, query.ExplainAppResponse)

    def _find(self, index: int, request: str, wait: bool) -> pb.Allocation:
        names = [status.request.name for status in self.requests()]
        if not request and len(names) == 1:
            request = names[0]
        if request not in names:
            raise InvalidArgument(f"name one of app {self.id}'s requests: {', '.join(names[:10])}")
        wanted = (request, index)
        if attempts := [a for a in self.allocations() if (a.request, a.index) == wanted]:
            return attempts[-1]
        if wait:
            for _, allocation in Watch(self._connection, self.id).events():
                if (allocation.request, allocation.index) == wanted:
                    return allocation
        raise NotFound(f"index {index} of app {self.id} has not run, or has been forgotten")


class OpenApp(App):
    """An app that lives until it is closed, and renews its own lease.

    Leaving a `with` block closes it, or cancels it if the block raised.
    """

    def __init__(self, connection: Connection, app: pb.App) -> None:
        super().__init__(connection, app.id, app.epoch)
        self._detached = start_renewing(connection, app)

    def close(self) -> pb.App:
        """Ends it as finished, and stops what it holds."""
        self.detach()
        request = apps.CloseAppRequest(app_id=self.id, epoch=self._epoch)
        return self._connection.call(request, apps.CloseAppResponse).app

    def cancel(self) -> pb.App:
        self.detach()
        return super().cancel()

    def detach(self) -> None:
        """Stops renewing. The app fails unless somebody attaches within its lease."""
        self._detached.set()

    def __enter__(self) -> OpenApp:
        return self

    def __exit__(self, exception: type[BaseException] | None, *_: object) -> None:
        if self._detached.is_set():
            return
        if exception is None:
            self.close()
            return
        self.detach()
        with contextlib.suppress(Error):
            # A cancel carries no epoch, so first make sure that nobody has taken the app over.
            self.update()
            self.cancel()
