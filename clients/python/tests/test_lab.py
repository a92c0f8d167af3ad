from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from harness import PATIENCE, eventually

import fairshare
from fairshare import pb, request


def test_a_pipeline_with_a_failing_index_is_in_history_and_usage(cluster):
    Path("trial.sh").write_bytes(b'#!/bin/sh\r\necho "no $1"\r\n[ $FAIRSHARE_INDEX != 2 ]\r\n')
    prepare = cluster.submit("prepare", request(["true"]), hold=True)
    trials = request(["trial.sh", "luck"], script=True, count=4)
    sweep = cluster.submit("sweep", trials, after=[prepare], labels={"project": "x"})
    report = cluster.submit("report", request(["true"]), after=[sweep])
    Path("trial.sh").unlink()
    assert sweep.explain()[0].cause == pb.WAIT_CAUSE_DEPENDENCY

    prepare.release()
    assert "(sweep), which failed" in report.wait(PATIENCE).reason
    [failure] = sweep.failures()
    assert (failure.indexes, failure.cause) == ("2", "exited with status 1")
    assert failure.last_output == "no luck"
    assert sweep.use().peak_memory > 0
    assert [app.name for app in cluster.history(states=[pb.APP_STATE_FAILED])] == ["sweep"]
    rows = cluster.usage("label:project").usage
    assert [(row.name, row.allocations) for row in rows] == [("", 1), ("x", 4)]


def test_exec_passes_megabytes_both_ways(cluster):
    app = cluster.submit("idle", request(["sleep", "60"]))
    eventually(lambda: app.status().running)
    data = bytes(range(256)) * 10_000
    done = app.exec(["sh", "-c", "cat; echo $FAIRSHARE_APP >&2; exit 3"], data=data)
    assert (done.returncode, done.stdout == data, done.stderr) == (3, True, b"idle\n")
    app.cancel()
    app.wait(PATIENCE)
    with pytest.raises(fairshare.FailedPrecondition):
        app.exec(["true"])


def test_only_work_that_ends_in_time_starts_before_a_booking(client):
    soon = datetime.now(timezone.utc) + timedelta(hours=1)
    assert client.book("upgrade", soon, soon + timedelta(hours=1)).nodes == 1
    long = client.submit("long", request(resources={"cpu": 1}, time_limit="2h"))
    client.submit("short", request(resources={"cpu": 1}, time_limit="10m"))
    assert [one.app for one in client.running_on("n1")] == ["short"]
    assert long.explain()[0].cause == pb.WAIT_CAUSE_BOOKED
    client.unbook("upgrade")
    assert (client.bookings(), long.status().running) == ([], 1)
    assert client.whoami().default_queue == "root.default"
