"""Times `simulate` on full GPU clusters of growing size: plot_contended.py BINARY OUT.svg."""

import json
import subprocess
import sys
import time
from tempfile import NamedTemporaryFile

import matplotlib as mpl
from matplotlib.figure import Figure


def teams(count, weights=1):
    return [{"name": f"t{team}", "weight": 1 + team % weights} for team in range(count)]


def nodes(count, name="n", **more):
    return {"name": name, "count": count, "resources": {"gpu": 8, "cpu": 64}, **more}


def with_gangs(size):
    """As many apps as nodes, from twenty teams that preempt each other. A third are gangs."""

    def app(number):
        gpus = (1, 1, 2, 4, 8, 8)[number % 6]
        request = {
            "count": 2 if number % 6 == 4 else 8,
            "gang": gpus == 8,
            "resources": {"gpu": gpus, "cpu": 4 * gpus},
            "duration": "20m..3h",
            "time_limit": "4h",
        }
        owner = {"queue": f"t{number % 20}", "user": f"u{number % 97}"}
        return {
            "name": f"a{number}",
            "submit": f"{number * 7919 % 7200}s",
            "requests": [request],
            **owner,
        }

    config = {"preemption": {"share_after": "1m"}, "queues": teams(20, weights=3)}
    return {
        "config": config,
        "nodes": [nodes(size)],
        "apps": [*map(app, range(size))],
        "until": "12h",
    }


def with_backlog(size):
    """So many single jobs of four sizes wait for 64 nodes."""
    times = {"duration": "10m..60m", "time_limit": "1h"}
    apps = [
        {
            "name": f"g{gpus}",
            "count": size // 4,
            "requests": [{"resources": {"gpu": gpus}, **times}],
        }
        for gpus in (1, 2, 4, 8)
    ]
    return {"nodes": [nodes(64)], "apps": apps}


def with_racks(size):
    """2,000 nodes are divided into so many racks, and each of 2,000 arrays needs one rack."""

    def app(number):
        request = {
            "count": 10_000,
            "resources": {"gpu": 1 + number % 3},
            "duration": "10m..60m",
            "selector": {"rack": f"r{number % size}"},
        }
        return {"name": f"a{number}", "queue": f"t{number % 10}", "requests": [request]}

    racks = [nodes(2000 // size, f"r{rack}x", labels={"rack": f"r{rack}"}) for rack in range(size)]
    return {
        "config": {"queues": teams(10)},
        "nodes": racks,
        "apps": [*map(app, range(2000))],
        "until": "6h",
    }


def plain(size):
    """One size of job, and no time limits, so that nothing is planned."""
    apps = [
        {
            "name": "a",
            "count": 300,
            "requests": [{"count": 10_000, "resources": {"cpu": 4}, "duration": "10m..60m"}],
        }
    ]
    return {"nodes": [nodes(size)], "apps": apps, "until": "6h"}


CASES = {
    "nodes, with gangs": (with_gangs, 100),
    "jobs in the backlog": (with_backlog, 1000),
    "racks": (with_racks, 2),
}


def micros_per_grant(binary, scenario):
    with NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(scenario, file)
        file.flush()
        began = time.monotonic()
        report = subprocess.check_output([binary, "simulate", file.name, "-o", "json"])
        seconds = time.monotonic() - began
    return 1e6 * seconds / json.loads(report)["summary"]["granted"]


def main(binary, image):
    usual = micros_per_grant(binary, plain(2000))
    print(f"plain: {usual:.1f} µs")
    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "contended", "font.size": 9})
    figure = Figure(figsize=(9, 2.8), layout="constrained")
    plots = figure.subplots(1, len(CASES), sharey=True)
    for plot, (axis, (make, least)) in zip(plots, CASES.items(), strict=True):
        sizes = [least, 10 * least, 100 * least]
        costs = [micros_per_grant(binary, make(size)) for size in sizes]
        print(axis, *(f"{size}: {cost:.0f} µs" for size, cost in zip(sizes, costs, strict=True)))
        plot.loglog(sizes, costs, marker="o")
        plot.axhline(usual, color="grey", label="a plain grant")
        plot.axhline(10 * usual, color="grey", linestyle=":", label="ten times that")
        plot.set_xticks(sizes, [f"{size:,}" for size in sizes])
        plot.set_xlabel(axis)
        plot.minorticks_off()
    plots[0].set_ylabel("µs for each grant")
    plots[-1].legend(frameon=False)
    figure.savefig(image, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
