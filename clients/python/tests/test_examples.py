import contextlib
import re
import subprocess
import sys
from pathlib import Path

from harness import PACKAGE, PATIENCE, eventually

from fairshare import NotFound, pb, request

QUEUES = """
preemption: {min_after: 10ms, grace: 10s}
queues: [{name: urgent, min: {cpu: 2}}, {name: batch}]
"""


def run(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=PATIENCE)


def test_the_sweep_finds_the_best_rate(cluster):
    assert run(PACKAGE / "examples" / "sweep.py").stdout.endswith("best rate: 0.3\n")
    assert cluster.app("sweep").status().finished == 6


def test_the_pool_repeats_no_step_after_a_preemption(start):
    client = start("dev", "--resources", "cpu=2", queues=QUEUES).client()
    options = ["--tasks=3", "--steps=15", "--workers=2", "--queue=batch"]
    command = [sys.executable, PACKAGE / "examples" / "pool.py", "tasks", *options]
    pool = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
    try:
        eventually(lambda: len(list(Path().glob("tasks/doing/*"))) == 2)
        urgent = client.submit("urgent", request(["true"]), queue="urgent")
        assert urgent.wait(PATIENCE).state == pb.APP_STATE_FINISHED
        report = pool.communicate(timeout=PATIENCE)[0]
    finally:
        pool.kill()
    assert re.search("notice for worker .*urgent", report)
    assert report.endswith("all 3 tasks are done\n")

    app = client.app("pool")
    assert app.wait(PATIENCE).preempted == 1
    steps = []
    for worker in app.allocations():
        with contextlib.suppress(NotFound):  # One granted as the pool closed may never start.
            steps += app.stdout(worker).splitlines()
    assert sorted(steps) == sorted(f"task {t} step {s}" for t in range(3) for s in range(1, 16))


def test_the_manuals_framework_runs(cluster):
    manual = (PACKAGE.parent.parent / "docs" / "python.md").read_text()
    program = re.search(r"## Write a framework.*?```python\n(.*?)```", manual, re.DOTALL)[1]
    assert sorted(run("-c", program).stdout.splitlines()) == [
        "12: 2 2 3",
        "13: 13",
        "15: 3 5",
        "2: 2",
        "3: 3",
        "5: 5",
    ]
    assert cluster.app("factors").status().state == pb.APP_STATE_FINISHED
