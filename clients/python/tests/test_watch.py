import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import PATIENCE, eventually, take

import fairshare
from fairshare import pb, request
from fairshare._app import App
from fairshare._events import Ledger
from fairshare.v1 import admin_service_pb2 as admin
from fairshare.v1 import app_service_pb2 as apps


def test_leaving_the_loop_loses_no_event(client):
    app = client.submit("a", request(count=3))
    assert take(app, 1) + take(app, 2) == [("granted", 0), ("granted", 1), ("granted", 2)]
    with pytest.raises(fairshare.Timeout):
        next(app.events(timeout=0.05))


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "crash"])
def test_a_watch_outlives_the_daemon(daemon, client, how):
    app = client.submit("a", request())
    events = app.events(PATIENCE)
    assert next(events).kind == "granted"
    with ThreadPoolExecutor() as threads:
        rest = threads.submit(list, events)
        daemon.stop(how)
        cancelled = threads.submit(app.cancel)
        daemon.start()
        assert cancelled.result().state == pb.APP_STATE_CANCELLED
        assert [(kind, a.end_reason) for kind, a in rest.result()] == [
            ("ended", pb.END_REASON_CANCELLED)
        ]


def turn_away_a_call_and_exit(listener):
    """Speaks HTTP/2 as a daemon does that stops just as a call arrives."""
    headers, settings, go_away = 1, 4, 7

    def frame(kind, payload=b""):
        return len(payload).to_bytes(3, "big") + bytes([kind]) + bytes(5) + payload

    connection, _ = listener.accept()
    listener.close()
    with connection, connection.makefile("rb") as incoming:
        connection.sendall(frame(settings))
        incoming.read(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))
        while (head := incoming.read(9))[3] != headers:
            incoming.read(int.from_bytes(head[:3], "big"))
        connection.sendall(frame(go_away, bytes(8)))  # It has taken no stream.
        connection.shutdown(socket.SHUT_WR)
        incoming.read()


def test_a_watch_that_a_stopping_daemon_turns_away_goes_to_the_next(daemon, client):
    app_id = client.submit("a", request()).cancel().id
    listener = socket.create_server(("127.0.0.1", 0))
    listener.settimeout(PATIENCE)
    addresses = f"127.0.0.1:{listener.getsockname()[1]},{daemon.address}"
    # A client that hangs here ignores timeouts and cannot be closed, so no fixture owns it.
    watcher = fairshare.Client(addresses, token_file=daemon.token_file)
    ended = []
    threading.Thread(
        target=lambda: ended.append(App(watcher._connection, app_id).wait()), daemon=True
    ).start()
    turn_away_a_call_and_exit(listener)
    assert eventually(lambda: ended)[0].state == pb.APP_STATE_CANCELLED
    watcher.close()


def test_a_watch_catches_up_on_forgotten_events(client):
    def drain():
        client.call(
            admin.DrainNodeRequest(node="n1", deadline_seconds=600), admin.DrainNodeResponse
        )

    app = client.submit("a", request(name="r", count=2))
    assert take(app, 2) == [("granted", 0), ("granted", 1)]
    app.update(request(name="r", count=3), release=[next(app.allocations())])
    for _ in range(10):  # More notices than the daemon remembers.
        drain()
        client.call(admin.UndrainNodeRequest(node="n1"), admin.UndrainNodeResponse)
    drain()
    with pytest.raises(fairshare.OutOfRange):
        client.call(apps.ReadAppEventsRequest(app_id=app.id, cursor=2), apps.ReadAppEventsResponse)

    assert take(app, 4) == [("ended", 0), ("notice", 1), ("granted", 2), ("notice", 2)]
    app.cancel()
    assert sorted((kind, a.index) for kind, a in app.events(PATIENCE)) == [
        ("ended", 1),
        ("ended", 2),
    ]


def test_catching_up_ends_forgotten_allocations_and_repeats_nothing():
    def kinds(events):
        return [(kind, allocation.id) for kind, allocation in events]

    first, second, third = (pb.Allocation(id=number) for number in (1, 2, 3))
    ledger = Ledger()
    ledger.from_list([first, pb.Allocation(id=2, notice=pb.Notice(deadline=1))])
    assert kinds(ledger.from_list([second, third])) == [("ended", 1), ("spared", 2), ("granted", 3)]
    late = [
        apps.AppEvent(type=apps.APP_EVENT_TYPE_ENDED, allocation=first),
        apps.AppEvent(type=apps.APP_EVENT_TYPE_GRANTED, allocation=third),
        apps.AppEvent(type=apps.APP_EVENT_TYPE_ENDED, allocation=third),
    ]
    assert kinds(ledger.from_log(late)) == [("ended", 3)]
