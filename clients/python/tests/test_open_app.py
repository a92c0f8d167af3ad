import signal

import pytest
from harness import PATIENCE, take

import fairshare
from fairshare import pb, request


def test_the_lease_is_renewed_through_a_restart_until_detached(daemon, client):
    app = client.open("a", lease=1)
    daemon.stop(signal.SIGKILL)
    daemon.start()
    with pytest.raises(fairshare.Timeout):
        app.wait(timeout=2)
    app.detach()
    ended = app.wait(PATIENCE)
    assert ended.state == pb.APP_STATE_FAILED
    assert "lease" in ended.reason


def test_shrinking_in_one_step_replaces_nothing(client):
    with client.open("a", request(name="w", keep=3)) as app:
        assert len(take(app, 3)) == 3
        status = app.update(request(name="w", keep=1), release=list(app.allocations())[1:])
        assert (status.running, status.pending, status.finished) == (1, 0, 2)
    assert app.status().state == pb.APP_STATE_FINISHED


def test_an_exception_cancels_the_app(client):
    with pytest.raises(KeyError), client.open("a") as app:
        raise KeyError
    assert app.status().state == pb.APP_STATE_CANCELLED


def test_a_client_that_was_shut_out_leaves_the_app_to_its_successor(daemon, client):
    old = client.open("a", request(keep=1))
    with daemon.client().attach("a") as new:
        with pytest.raises(fairshare.FailedPrecondition, match="taken over"), old:
            take(old, 1)
        assert take(new, 1) == [("granted", 0)]
        assert new.status().state == pb.APP_STATE_RUNNING
