"""Times real commands in fairshare and in Slurm. Both need root."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import ours
from figures import Figures, Match

# Slurm listens on every address, so it gets a network with only loopback, and nothing it starts
# outlives the shell. Its look-ups fail if 127.0.0.1 is the only address. The `exit` keeps the shell
# there to reap orphans.
ISOLATED = [
    *("unshare", "--net", "--uts", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec"),
    'hostname localhost; ip link set lo up; ip address add 127.0.0.2/8 dev lo; "$@"; exit',
    "sh",
]


def matches(binary: str) -> Iterator[Match]:
    start, _ = ours.measure(binary, "RunTrue")
    array, _ = ours.measure(binary, "ArrayOf1000True")
    print("Timing Slurm", file=sys.stderr)
    script = Path(__file__).parents[1] / "slurm/time_commands.py"
    run = json.loads(subprocess.check_output([*ISOLATED, sys.executable, "-B", str(script)]))
    for work, mine, runs in (
        ("starting `true`", start, run["starts"]),
        ("an array of 1,000 `true`", array, run["arrays"]),
    ):
        for settings, seconds in runs.items():
            yield Match(work, mine, f"Slurm {run['version']}", Figures.of(seconds), settings)
