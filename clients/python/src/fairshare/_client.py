"""The way in: submits apps, finds them, and asks about the cluster."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta

from google.protobuf.message import Message

from fairshare._amounts import parse_duration
from fairshare._app import App, OpenApp
from fairshare._connection import Connection, Response
from fairshare._profile import Profile, complete_profile
from fairshare._request import for_user
from fairshare.v1 import app_service_pb2 as apps
from fairshare.v1 import query_service_pb2 as query
from fairshare.v1 import types_pb2 as pb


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
        self._connection = Connection(complete_profile(given), patience)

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
    ) -> App:
        """Makes an app that ends when its requests do. A repeated `retry_key` returns the first."""
        message = apps.SubmitAppRequest(
            name=name,
            requests=for_user(self._connection, user, requests),
            queue=queue,
            priority=priority,
            weight=weight,
            labels=labels,
            user=user,
            retry_key=retry_key or uuid.uuid4().hex,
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
