"""Plots the Growth benchmarks from Google Benchmark's JSON: plot_growth.py IN.json OUT.svg."""

import json
import sys
from collections import defaultdict
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

SERIES = {"99th percentile": "p99_us", "mean": "mean_us", "median": "p50_us"}


def main(results, image):
    runs_by_axis = defaultdict(dict)
    for run in json.loads(Path(results).read_text())["benchmarks"]:
        _, axis, size, _ = run["name"].split("/")
        runs_by_axis[axis][int(size)] = {**run, "mean_us": run["real_time"] / 1000}

    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "growth", "font.size": 9})
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    plots = figure.subplots(1, len(runs_by_axis), sharey=True)
    for plot, (axis, runs) in zip(plots, runs_by_axis.items(), strict=True):
        for label, key in SERIES.items():
            plot.plot(list(runs), [run[key] for run in runs.values()], marker="o", label=label)
        plot.set_xscale("log")
        plot.set_xticks(list(runs), [f"{size:,}" for size in runs])
        plot.set_xlabel(axis)
        plot.minorticks_off()
        plot.grid(alpha=0.3)
        plot.spines[["top", "right"]].set_visible(False)
    plots[0].set_ylim(bottom=0)
    plots[0].set_ylabel("µs for a release and a grant")
    plots[0].legend(frameon=False)
    figure.savefig(image, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
