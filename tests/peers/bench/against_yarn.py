"""Times heartbeats in fairshare and in Hadoop's FairScheduler, which must be on the CLASSPATH."""

import json
import subprocess
import sys
from collections.abc import Iterator

import ours
from figures import Figures, Match, duration

# Parents, leaves in each, and apps, as in our SideBySide benchmarks.
# The plain 5 x 6 is also the nearest that YARN comes to our real work.
SHAPES = {
    "5x6": (5, 6, 300),
    "real": (5, 6, 300),
    "20x50": (20, 50, 10_000),
    "flat": (1, 1000, 10_000),
}
WARM_UP_SECONDS = 20
# The parallel collector is faster here than the serial one and G1.
JAVA = [
    *("java", "-XX:+UseParallelGC", "-Xms4g", "-Xmx4g", "-Xmn3g"),
    *("-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages", "-Xlog:disable"),
]


def matches(binary: str) -> Iterator[Match]:
    for name, shape in SHAPES.items():
        mine, heartbeats = ours.measure(binary, f"SideBySide/{name}")
        print(f"Timing YARN: {name}", file=sys.stderr)
        arguments = map(str, (*shape, WARM_UP_SECONDS, heartbeats))
        run = json.loads(
            subprocess.check_output([*JAVA, "fairshare.peers.TimeHeartbeats", *arguments])
        )
        if run["grants"] != mine.grants:
            sys.exit(f"{name}: YARN made {run['grants']} grants, and fairshare {mine.grants}.")
        mean, p50, p99, most = (run[f"{key}_us"] / 1e6 for key in ("mean", "p50", "p99", "max"))
        yield Match(
            f"a heartbeat, {name}, {shape[2]:,} apps",
            mine,
            f"YARN {run['hadoop']}, Java {run['java']}",
            Figures(mean, p50, p99, most, run["grants"]),
            f"{duration(run['update_us'] / 1e6)} of the mean is update()",
        )
