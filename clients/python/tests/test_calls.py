import subprocess
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
from harness import PATIENCE

import fairshare
from fairshare import request
from fairshare._connection import Connection
from fairshare._errors import from_grpc, is_transient
from fairshare.v1 import admin_service_pb2 as admin
from fairshare.v1.errors_pb2 import ErrorStatus


def test_refusals_are_typed_and_keep_the_daemons_message(daemon, client):
    with pytest.raises(fairshare.InvalidArgument, match="unicorns"):
        client.submit("a", request(resources={"unicorns": 1}))
    with pytest.raises(fairshare.NotFound, match="nameless"):
        client.app("nameless")
    with pytest.raises(fairshare.Unauthenticated):
        daemon.client(token="wrong").cluster()
    creation = admin.CreateTokenRequest(name="ana", role=admin.ROLE_USER)
    ana = daemon.client(token=client.call(creation, admin.CreateTokenResponse).secret)
    with pytest.raises(fairshare.PermissionDenied):
        ana.app(client.submit("a", request()).id).cancel()


def test_a_submit_whose_reply_is_lost_makes_one_app(client, monkeypatch):
    real, replies = Connection.call_once, []

    def lose_the_first_reply(*arguments):
        replies.append(real(*arguments))
        if len(replies) == 1:
            raise fairshare.Unavailable("lost")
        return replies[-1]

    monkeypatch.setattr(Connection, "call_once", lose_the_first_reply)
    app = client.submit("once", request())
    assert len(replies) == 2
    assert [listed.id for listed in client.apps()] == [app.id]


def test_the_next_address_is_tried(daemon, dead_address):
    client = daemon.client(server=f"{dead_address},{daemon.address}", patience=0)
    assert client.cluster().nodes == 1
    with pytest.raises(fairshare.Unavailable, match=f"no daemon answers at {dead_address}"):
        daemon.client(server=dead_address, patience=0.1).cluster()


def test_a_caller_over_its_rate_is_slowed_down(start):
    daemon = start("serve", "--rate-limit", "200")
    hasty = daemon.client(patience=0)
    with pytest.raises(fairshare.ResourceExhausted):
        [list(hasty.queues()) for _ in range(1000)]
    patient = daemon.client()
    assert [len(list(patient.queues())) for _ in range(3)] == [2, 2, 2]


@pytest.mark.parametrize(
    ("detail", "repeated"), [("RetryInfo", True), ("QuotaFailure", False), (None, False)]
)
def test_a_refusal_is_repeated_for_its_detail_and_not_its_words(detail, repeated):
    status = ErrorStatus(details=[{"type_url": f"type.googleapis.com/google.rpc.{detail}"}])
    trailers = [("grpc-status-details-bin", status.SerializeToString())] if detail else None
    failure = SimpleNamespace(
        code=lambda: grpc.StatusCode.RESOURCE_EXHAUSTED,
        details=lambda: "other words" if repeated else "it is full; try again shortly",
        trailing_metadata=lambda: trailers,
    )
    assert is_transient(from_grpc(failure)) == repeated


def test_lists_go_beyond_one_page(daemon, client):
    names = [f"extra-{number}" for number in range(1100)]
    daemon.add_nodes(names)
    assert [node.name for node in client.nodes()] == ["n1", *names]
    app = client.submit("wide", *(request(name=name) for name in names))
    assert [status.request.name for status in app.requests()] == names


def test_closing_the_client_ends_a_wait(client):
    app = client.submit("forever", request())
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(app.wait, PATIENCE)
        with pytest.raises(fairshare.Timeout):
            app.wait(0.1)
        client.close()
        with pytest.raises(fairshare.Error, match="the client is closed"):
            waiting.result()


def test_a_connected_program_can_start_others(client):
    client.cluster()
    assert {subprocess.run(["true"]).returncode for _ in range(30)} == {0}
