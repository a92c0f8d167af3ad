import sys
from pathlib import Path

import pytest
from harness import PATIENCE

import fairshare
from fairshare import pb, request


def shell(script, **settings):
    return request(["sh", "-c", script], **settings)


def test_a_command_runs_here_with_this_environment(cluster, monkeypatch):
    monkeypatch.setenv("WORD", "hello")
    app = cluster.submit("a", shell("echo $WORD $FAIRSHARE_INDEX; pwd -P; exit 3", indexes=[7]))
    assert app.wait(PATIENCE).state == pb.APP_STATE_FAILED
    assert [allocation.exit_code for allocation in app.allocations()] == [3]
    assert app.stdout(7) == f"hello 7\n{Path.cwd()}\n"
    with pytest.raises(fairshare.NotFound, match="index 0"):
        app.stdout(0)


def test_following_shows_output_while_the_command_runs(cluster):
    script = "echo early; until [ -e go ]; do sleep 0.01; done; echo late >&2"
    pieces = cluster.submit("a", shell(script)).logs(follow=True)
    assert next(pieces) == ("stdout", b"early\n", 0)
    Path("go").touch()
    assert list(pieces) == [("stderr", b"late\n", 0)]


def test_long_output_is_read_whole(cluster):
    app = cluster.submit("a", request(["seq", "150000"]))
    app.wait(PATIENCE)
    assert app.stdout().split() == [str(number) for number in range(1, 150001)]


def test_an_index_means_its_latest_attempt(cluster):
    app = cluster.submit(
        "a", shell("echo $FAIRSHARE_ATTEMPT; [ $FAIRSHARE_ATTEMPT = 2 ]", retries=1)
    )
    assert app.wait(PATIENCE).state == pb.APP_STATE_FINISHED
    assert app.stdout(0) == "2\n"
    assert app.stdout(next(app.allocations())) == "1\n"


def test_cancelling_an_index_leaves_the_others(cluster):
    app = cluster.submit("a", shell("[ $FAIRSHARE_INDEX != 1 ] || exec sleep 20", count=3))
    app.cancel_indexes([1])
    ended = app.wait(PATIENCE)
    assert (ended.finished, ended.cancelled) == (2, 1)


def test_a_command_steers_its_own_app_with_no_settings(cluster):
    program = """
import fairshare, os
app = fairshare.Client().app(int(os.environ["FAIRSHARE_APP_ID"]))
app.update(fairshare.request(["echo", "child"], name="child", count=1))
"""
    app = cluster.submit("a", request([sys.executable, "-c", program]))
    assert app.wait(PATIENCE).finished == 2, list(app.logs(request="r1"))
    assert app.stdout(request="child") == "child\n"
