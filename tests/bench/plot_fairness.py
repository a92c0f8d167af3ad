"""Plots the GPUs that each queue of a scenario got: plot_fairness.py BINARY SCENARIO OUT.svg."""

import json
import re
import subprocess
import sys
from itertools import accumulate
from tempfile import NamedTemporaryFile

import matplotlib as mpl
from matplotlib.figure import Figure


def timeline_of(binary, scenario):
    with NamedTemporaryFile("r", suffix=".html") as report:
        command = [binary, "simulate", scenario, "--report", report.name]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        data = re.search(r'id="data">(.*?)</script>', report.read())[1]
    return json.loads(data)["base"]["timeline"]


def main(binary, scenario, image):
    timeline = timeline_of(binary, scenario)
    step = timeline["step"] / 3600
    teams = {queue["path"].removeprefix("root."): queue for queue in timeline["queues"][1:]}
    usages = [team["usage"]["gpu"]["values"] for team in teams.values()]
    hours = [step * index for index in range(len(usages[0]))]

    mpl.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fairness", "font.size": 9})
    figure = Figure(figsize=(9, 2.6), layout="constrained")
    now, so_far = figure.subplots(1, 2, width_ratios=[3, 2])
    now.stackplot(hours, *usages, step="post")
    now.set_title("GPUs in use", loc="left")
    for number, (name, team) in enumerate(teams.items()):
        got, share = (
            [step * total for total in accumulate(team[series]["gpu"]["values"])]
            for series in ("usage", "fair_share")
        )
        so_far.plot(hours, got, color=f"C{number}", label=name)
        so_far.plot(hours, share, color=f"C{number}", linestyle=":")
    so_far.set_title("GPU-hours so far (dotted: fair share)", loc="left")
    so_far.legend(frameon=False)
    for plot in (now, so_far):
        plot.set_xlabel("hours")
        plot.margins(0)
        plot.spines[["top", "right"]].set_visible(False)
    figure.savefig(image, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
