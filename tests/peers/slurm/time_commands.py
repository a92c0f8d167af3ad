"""Prints as JSON the seconds that Slurm takes for each `srun true` and each array of `true`.

../bench/against_slurm.py runs this, as root and in a network with only loopback.
"""

import json
import sys
import time
from collections.abc import Callable

from one_node import Cluster, one_node, wait_until

ARRAY_SIZE = 1000
STARTS = 200

# From SchedMD's High Throughput Computing guide; accounting is off by default. Its example
# lengthens the two delays, to spare a large cluster. Here each one leaves the slots idle.
TUNED = """
SchedulerType=sched/builtin
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
PriorityType=priority/basic
MinJobAge=2
SlurmctldDebug=error
SlurmdDebug=error
"""
# Not in the guide. Freed slots are refilled once a second, but the end of an epilog refills them
# at once. That speeds up arrays and slows down srun.
EPILOG = "Epilog=/bin/true\n"


def seconds_of_each(action: Callable[[], object], times: int) -> list[float]:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        action()
        seconds.append(time.perf_counter() - start)
    return seconds


def wait_for_empty_queue(cluster: Cluster) -> None:
    wait_until(lambda: not cluster.run("squeue", "--noheader"), "the queue to empty")


def time_starts(cluster: Cluster) -> list[float]:
    cluster.run("srun", "--quiet", "true")
    seconds = seconds_of_each(lambda: cluster.run("srun", "--quiet", "true"), STARTS)
    wait_for_empty_queue(cluster)
    return seconds


def run_array(cluster: Cluster) -> None:
    # Each task signs a file. That proves it ran, and spares Slurm being polled until the end.
    # `sbatch --wait` would add seconds, as it looks less and less often.
    signed = cluster.folder / "signed"
    signed.write_text("")
    script = "true && echo $SLURM_ARRAY_TASK_ID >>signed"
    cluster.run("sbatch", f"--array=0-{ARRAY_SIZE - 1}", "--output=/dev/null", "--wrap", script)
    wait_until(lambda: signed.read_bytes().count(b"\n") >= ARRAY_SIZE, "all tasks to run", 300)
    wait_for_empty_queue(cluster)
    if sorted(map(int, signed.read_text().split())) != list(range(ARRAY_SIZE)):
        sys.exit("Slurm did not run each task of the array once.")


def main() -> None:
    starts, arrays = {}, {}
    # Timers set the pace of these two, so one array is enough.
    for name, settings, munge_threads in (("defaults", "", 2), ("tuned", TUNED, 10)):
        with one_node(settings, munge_threads) as cluster:
            starts[name] = time_starts(cluster)
            arrays[name] = seconds_of_each(lambda: run_array(cluster), 1)
    with one_node(TUNED + EPILOG, munge_threads=10) as cluster:
        arrays["tuned, epilog"] = seconds_of_each(lambda: run_array(cluster), 3)
        version = cluster.run("sinfo", "--version").split()[-1]
    print(json.dumps({"version": version, "starts": starts, "arrays": arrays}))


if __name__ == "__main__":
    main()
