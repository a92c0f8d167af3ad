"""The way in: submits apps, finds them, and asks about the cluster."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from google.protobuf.message import Message

from fairshare._amounts import parse_duration
from fairshare._app import App, OpenApp
from fairshare._connection import Connection, Response
from fairshare._errors import InvalidArgument
from fairshare._login import signed_in
from fairshare._profile import Profile, complete_profile
from fairshare._request import for_user, label_values
from fairshare.v1 import admin_service_pb2 as admin
from fairshare.v1 import app_service_pb2 as apps
from fairshare.v1 import query_service_pb2 as query
from fairshare.v1 import report_pb2 as report
from fairshare.v1 import types_pb2 as pb
from fairshare.v1 import usage_service_pb2 as accounting


def _seconds(moment: datetime | None) -> float | None:
    if moment is not None and not isinstance(moment, datetime):
        raise InvalidArgument(f"{moment!r} is not a datetime")
    return None if moment is None else moment.timestamp()


class Client:
    """A connection to a daemon, which threads may share.

    Settings that are left out are found as the command line finds them. A call is repeated for
    `patience` seconds while the daemon is away or busy.
    """

    def __init__(
        self,
        server: str = "",
        *,
        token: str = "",
        token_file: str | os.PathLike[str] = "",
        ca_file: str | os.PathLike[str] = "",
        cert_file: str | os.PathLike[str] = "",
        key_file: str | os.PathLike[str] = "",
        server_name: str = "",
        insecure_no_tls: bool = False,
        patience: float = 30,
    ) -> None:
        given = Profile(
            server=server,
            token=token,
            token_file=os.fspath(token_file),
            ca_file=os.fspath(ca_file),
            cert_file=os.fspath(cert_file),
            key_file=os.fspath(key_file),
            server_name=server_name,
            insecure_no_tls=insecure_no_tls,
        )
        self._connection = Connection(signed_in(complete_profile(given)), patience)

    def submit(
        self,
        name: str,
        *requests: pb.Request,
        queue: str = "",
        priority: int = 0,
        weight: float | None = None,
        labels: Mapping[str, str] | None = None,
        user: str = "",
        retry_key: str = "",
        after: App | int | Iterable[App | int] = (),
        after_any: App | int | Iterable[App | int] = (),
        after_failure: App | int | Iterable[App | int] = (),
        by_index: bool = False,
        begin: datetime | None = None,
        hold: bool = False,
        singleton: bool = False,
    ) -> App:
        """Makes an app that ends when its requests do. A repeated `retry_key` returns the first.

        It starts only once the apps in `after` have succeeded, those in `after_any` have ended and
        those in `after_failure` have failed. With `by_index`, each index waits for its own.
        """
        awaited = (
            (after, pb.CONDITION_UNSPECIFIED),
            (after_any, pb.CONDITION_ANY),
            (after_failure, pb.CONDITION_FAILURE),
        )
        message = apps.SubmitAppRequest(
            name=name,
            requests=for_user(self._connection, user, requests),
            queue=queue,
            priority=priority,
            weight=weight,
            labels=labels,
            user=user,
            retry_key=retry_key or uuid.uuid4().hex,
            after=[
                pb.Dependency(
                    app_id=other.id if isinstance(other, App) else other,
                    condition=condition,
                    by_index=by_index,
                )
                for others, condition in awaited
                for other in ([others] if isinstance(others, (App, int)) else others)
            ],
            begin=_seconds(begin),
            held=hold,
            singleton=singleton,
        )
        return App(self._connection, self.call(message, apps.SubmitAppResponse).app.id)

    def open(
        self,
        name: str,
        *requests: pb.Request,
        lease: float | str | timedelta = 60,
        queue: str = "",
        priority: int = 0,
        weight: float | None = None,
        labels: Mapping[str, str] | None = None,
        user: str = "",
    ) -> OpenApp:
        """Makes an app that lives until it is closed, or `lease` seconds beyond this process."""
        message = apps.SubmitAppRequest(
            name=name,
            requests=for_user(self._connection, user, requests),
            lease_seconds=parse_duration("lease", lease),
            queue=queue,
            priority=priority,
            weight=weight,
            labels=labels,
            user=user,
            retry_key=uuid.uuid4().hex,
        )
        return OpenApp(self._connection, self.call(message, apps.SubmitAppResponse).app)

    def app(self, id_or_name: int | str) -> App:
        if isinstance(id_or_name, int):
            request = query.GetAppRequest(app_id=id_or_name)
        else:
            request = query.GetAppRequest(name=id_or_name)
        return App(self._connection, self.call(request, query.GetAppResponse).app.id)

    def attach(self, id_or_name: int | str) -> OpenApp:
        """Takes over an open app, and shuts out its last client."""
        request = apps.AttachAppRequest(app_id=self.app(id_or_name).id, retry_key=uuid.uuid4().hex)
        return OpenApp(self._connection, self.call(request, apps.AttachAppResponse).app)

    def cluster(self) -> query.GetClusterResponse:
        return self.call(query.GetClusterRequest(), query.GetClusterResponse)

    def apps(
        self,
        *,
        queue: str = "",
        user: str = "",
        name: str = "",
        states: Iterable[pb.AppState] = (),
        labels: Mapping[str, str] | None = None,
    ) -> Iterator[pb.App]:
        request = query.ListAppsRequest(
            queue=queue, user=user, name=name, states=states, labels=labels
        )
        for page in self.pages(request, query.ListAppsResponse):
            yield from page.apps

    def queues(self, below: str = "") -> Iterator[pb.Queue]:
        for page in self.pages(query.ListQueuesRequest(queue=below), query.ListQueuesResponse):
            yield from page.queues

    def nodes(
        self, *, states: Iterable[pb.NodeState] = (), labels: Mapping[str, str] | None = None
    ) -> Iterator[pb.Node]:
        request = query.ListNodesRequest(states=states, labels=labels)
        for page in self.pages(request, query.ListNodesResponse):
            yield from page.nodes

    def whoami(self) -> query.GetCallerResponse:
        """Who the token says you are, with the queues and limits that apply to you."""
        return self.call(query.GetCallerRequest(), query.GetCallerResponse)

    def running_on(self, node: str) -> Iterator[pb.Allocation]:
        """What a node runs, with whose it is and until when it may."""
        request = query.ListAllocationsRequest(node=node)
        for page in self.pages(request, query.ListAllocationsResponse):
            yield from page.allocations

    def history(
        self,
        *,
        queue: str = "",
        user: str = "",
        name: str = "",
        states: Iterable[pb.AppState] = (),
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[pb.App]:
        """Apps that have ended, the latest first, with their nodes and what they really used."""
        request = accounting.ListHistoryRequest(
            queue=queue,
            user=user,
            name=name,
            states=states,
            since=_seconds(since),
            until=_seconds(until),
        )
        for page in self.pages(request, accounting.ListHistoryResponse):
            yield from page.apps

    def usage(
        self,
        *by: str,
        month: str = "",
        since: datetime | None = None,
        until: datetime | None = None,
        queue: str = "",
        user: str = "",
    ) -> report.UsageReport:
        """Resource-hours, split by any of "user", "queue", "month", "day" and "label:KEY"."""
        request = accounting.ReportUsageRequest(
            by=by, month=month, since=_seconds(since), until=_seconds(until), queue=queue, user=user
        )
        return self.call(request, accounting.ReportUsageResponse).report

    def bookings(self) -> list[pb.Booking]:
        return list(self.call(query.ListBookingsRequest(), query.ListBookingsResponse).bookings)

    def book(
        self,
        name: str,
        start: datetime,
        end: datetime,
        *,
        queue: str = "",
        selector: Mapping[str, str | Sequence[str]] | None = None,
        stops_running: bool = False,
    ) -> pb.Booking:
        """Keeps nodes for one queue, or for maintenance. Only for admins."""
        booking = pb.Booking(
            name=name,
            selector=label_values(selector),
            until=end.timestamp(),
            queue=queue,
            stops_running=stops_running,
        )
        setattr(booking, "from", start.timestamp())
        return self.call(admin.AddBookingRequest(booking=booking), admin.AddBookingResponse).booking

    def unbook(self, name: str) -> None:
        self.call(admin.RemoveBookingRequest(name=name), admin.RemoveBookingResponse)

    def call(self, request: Message, response: type[Response]) -> Response:
        """Makes any call that is not a stream, with retries. Messages are in `fairshare.v1`."""
        return self._connection.call(request, response)

    def pages(self, request: Message, response: type[Response]) -> Iterator[Response]:
        """Every page of any list."""
        return self._connection.pages(request, response)

    def close(self) -> None:
        """Ends this client's calls, watches and renewals."""
        self._connection.close()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
