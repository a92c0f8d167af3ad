"""Runs one of fairshare's own benchmarks."""

import json
import subprocess
import sys

from figures import SECONDS_IN, Figures


def measure(binary: str, name: str) -> tuple[Figures, int]:
    """Returns the figures of one iteration, and the number of iterations."""
    print(f"Timing fairshare: {name}", file=sys.stderr)
    command = [binary, f"--benchmark_filter=^{name}(/|$)", "--benchmark_format=json"]
    runs = json.loads(subprocess.check_output(command) or "{}").get("benchmarks", [])
    if len(runs) != 1:
        sys.exit(f"{binary} has {len(runs)} benchmarks named {name}, and one is needed.")
    run = runs[0]
    if run.get("error_occurred"):
        sys.exit(f"{name} failed: {run['error_message']}")

    def counter(name: str) -> float | None:
        for unit, seconds in SECONDS_IN.items():
            if f"{name}_{unit}" in run:
                return float(run[f"{name}_{unit}"]) * seconds
        return None

    mean = run["real_time"] * SECONDS_IN[run["time_unit"]]
    grants = round(run["grants"]) if "grants" in run else None
    return Figures(mean, counter("p50"), counter("p99"), counter("max"), grants), run["iterations"]
