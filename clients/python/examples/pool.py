"""An elastic pool of workers that loses no work to preemption.

A task is a file that holds its progress, and moves from todo/ to doing/ to done/. The nodes must
see that directory, this file and this Python at the same paths.
"""

import argparse
import os
import signal
import sys
import time
from pathlib import Path

import fairshare


def work(root: Path, steps: int) -> None:
    """Takes tasks until none is left. SIGTERM is the notice: it saves its progress and leaves."""
    notices = []
    signal.signal(signal.SIGTERM, lambda number, _: notices.append(number))
    worker = "{FAIRSHARE_INDEX}-{FAIRSHARE_ATTEMPT}".format_map(os.environ)
    while not notices and (task := next((root / "todo").iterdir(), None)):
        try:
            mine = task.rename(root / "doing" / f"{task.name}.{worker}")
        except FileNotFoundError:
            continue  # Another worker was faster.
        step = int(mine.read_text())
        while step < steps and not notices:
            time.sleep(0.05)  # Stands for real work.
            step += 1
            print(f"task {task.name} step {step}", flush=True)
        mine.write_text(str(step))
        if step == steps:
            mine.rename(root / "done" / task.name)


def steer(root: Path, tasks: int, most: int, queue: str) -> None:
    """Asks for no more workers than there are tasks, and puts back what a lost worker held."""
    for folder in ("todo", "doing", "done"):
        (root / folder).mkdir(parents=True)
    for task in range(tasks):
        (root / "todo" / str(task)).write_text("0")
    command = [sys.executable, __file__, *sys.argv[1:], "--worker"]
    workers = fairshare.request(command, name="workers", keep=min(most, tasks))
    with fairshare.Client() as client, client.open("pool", workers, queue=queue) as app:
        for kind, worker in app.events():
            if kind == "notice":
                print(f"notice for worker {worker.index}: {worker.notice.text}", flush=True)
            if kind != "ended":
                continue
            if worker.end_reason == fairshare.pb.END_REASON_FAILED:
                sys.exit(f"worker {worker.index} failed with code {worker.exit_code}")
            for held in (root / "doing").glob(f"*.{worker.index}-{worker.attempt}"):
                held.rename(root / "todo" / held.stem)
            left = tasks - len(list((root / "done").iterdir()))
            if left == 0:
                print(f"all {tasks} tasks are done")
                return
            app.update(fairshare.request(name="workers", keep=min(most, left)))
        sys.exit("the pool was stopped with tasks left")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="a new directory for the tasks")
    parser.add_argument("--tasks", type=int, default=16)
    parser.add_argument("--steps", type=int, default=20, help="in each task")
    parser.add_argument("--workers", type=int, default=4, help="the most at a time")
    parser.add_argument("--queue", default="")
    parser.add_argument("--worker", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker:
        work(options.directory, options.steps)
    else:
        steer(options.directory, options.tasks, options.workers, options.queue)
