"""Loads each file into the real FairScheduler and imports it, and compares the two.

A difference passes only if docs/coming-from-yarn.md lists its cause. scripts/check-yarn runs this.
"""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import yaml
from random_file import GROUPS, NAMES, random_file

MEMORY_MB = 1_048_576
CORES = 1000
UNLIMITED = 2**31 - 1
SITE = {
    "hadoop.user.group.static.mapping.overrides": ";".join(
        f"{user}={','.join(groups)}" for user, groups in GROUPS.items()
    ),
    "yarn.scheduler.maximum-allocation-mb": str(UNLIMITED),
    "yarn.scheduler.maximum-allocation-vcores": str(UNLIMITED),
}


def apps_for(name):
    dice = Random(name)
    paths = ["root." + ".".join(dice.choices(NAMES, k=dice.randint(1, 2))) for _ in range(20)]
    return [
        {"user": dice.choice(sorted(GROUPS)), "queue": dice.choice(["default", path])}
        for path in paths * 2
    ]


def in_yarn_units(amounts):
    return {
        kind: amount / 2**20 if kind == "memory" else amount for kind, amount in amounts.items()
    }


def parse_delay(text):
    return math.inf if text is False else float(text[:-1]) * {"s": 1, "m": 60}[text[-1]]


def parse_size(text):
    return float(text[:-2]) * 1024 ** ("MGT".index(text[-2]))


def written_settings(queue, path, above):
    """What the queue file says of each queue, with the inherited settings filled in."""
    own = {
        **above,
        **queue.get("preemption", {}),
        "preemptible": queue.get("preemptible", above["preemptible"]),
    }
    for kind, amount in queue.get("max_allocation", {}).items():
        own[kind] = min(own[kind], parse_size(amount) if kind == "memory" else amount)
    found = {path: {**queue, **own}}
    for child in queue.get("queues", []):
        found |= written_settings(child, f"{path}.{child['name']}", own)
    return found


def setting_pairs(real, shown, written):
    """Yields a name, YARN's value and ours."""

    def timeout(milliseconds):
        return math.inf if milliseconds > 2**62 else milliseconds / 1000

    if shown["path"] != "root":
        yield "weight", real["weight"], shown["weight"]
    yield "policy", real["policy"].lower(), shown["policy"]
    for kind, total in (("memory", MEMORY_MB), ("cpu", CORES)):
        least = in_yarn_units(shown["min"]).get(kind, 0)
        most = in_yarn_units(shown["max"]).get(kind, total)
        yield f"min {kind}", real["min"][kind], least
        # YARN drops fractions, and lets a min raise a max in percent.
        yield f"max {kind}", min(real["max"][kind], total), min(max(most, least), total)
        if shown["leaf"]:
            yield f"largest {kind}", min(real["max_container"][kind], UNLIMITED), written[kind]
    yield "max_apps", real["max_apps"], written.get("max_apps", UNLIMITED)
    if shown["leaf"]:
        yield "AM share", real["max_am_share"], written.get("max_driver_share", -1)
    yield "min timeout", timeout(real["min_timeout_ms"]), parse_delay(written["min_after"])
    yield "share timeout", timeout(real["fair_timeout_ms"]), parse_delay(written["share_after"])
    if written["share_after"]:
        yield "threshold", real["threshold"], written["threshold"]
    yield "preemptible", real["preemptible"], written["preemptible"]


def agree(name, real, ours):
    if isinstance(real, str):
        return real == ours
    return math.isclose(real, ours, rel_tol=1e-6, abs_tol=1 if name.startswith("max ") else 0)


def listed_cause(path, real, shown):
    """Why this queue's steady share may differ, if the cause is on its path."""
    if path == "root":
        return "root has a max" if real[path]["max"]["memory"] < MEMORY_MB else None
    parent = path.rpartition(".")[0]
    if cause := listed_cause(parent, real, shown):
        return cause
    family = [name for name in shown if name.rpartition(".")[0] == parent]
    if not all(name in real for name in family):
        return "YARN does not create a queue"
    total = real[parent]["steady_share"]["memory"]
    if sum(real[name]["min"]["memory"] for name in family) > total:
        return "mins add up to more than the parent's share"
    if any(
        shown[name]["min"].get("memory", 0) > shown[name]["max"].get("memory", math.inf)
        for name in family
    ):
        return "a max in percent is below the min"
    weighted = sum(
        real[name]["max" if real[name]["weight"] > 0 else "min"]["memory"] for name in family
    )
    if real[path]["weight"] <= 0 and weighted < total:
        return "weight 0 gets what nobody else can take"
    return None


class Comparison:
    def __init__(self, binary, hadoop, folder):
        self.binary, self.hadoop, self.folder = binary, hadoop, folder
        self.counts = Counter()
        self.worst_share = 0.0
        self.faults = []

    def run(self, *arguments):
        return subprocess.run(
            [self.binary, *arguments], capture_output=True, text=True, check=False
        )

    def simulate(self, apps):
        scenario = self.folder / "scenario.json"
        scenario.write_text(
            json.dumps(
                {
                    "config": "queues.yaml",
                    "nodes": [
                        {"name": "n", "resources": {"cpu": CORES, "memory": f"{MEMORY_MB}Mi"}}
                    ],
                    "apps": [
                        {
                            "name": f"a{i}",
                            "submit": f"{i}s",
                            "user": app["user"],
                            "groups": GROUPS[app["user"]],
                            # To YARN, default is no queue in particular.
                            **({} if app["queue"] == "default" else {"queue": app["queue"]}),
                            "requests": [{"count": 1, "resources": {"memory": "1Ki"}}],
                        }
                        for i, app in enumerate(apps)
                    ],
                    "until": "1m",
                }
            )
        )
        result = self.run("simulate", str(scenario), "-o", "json")
        if result.returncode:
            sys.exit(result.stderr)
        return json.loads(result.stdout)

    def compare_queues(self, file, real, queue_file):
        shown = {queue["path"]: queue for queue in self.simulate([])["queues"]}
        defaults = {
            "min_after": False,
            "share_after": False,
            "threshold": 1,
            "preemptible": True,
            "memory": UNLIMITED,
            "cpu": UNLIMITED,
        }
        written = written_settings(yaml.safe_load(queue_file), "root", defaults)
        for path, settings in real.items():
            if path not in shown:
                self.faults.append(f"{file}: {path} is missing")
                continue
            for name, theirs, ours in setting_pairs(settings, shown[path], written[path]):
                self.counts["settings compared"] += 1
                if agree(name, theirs, ours):
                    continue
                if name == "policy" and "would not set this one up" in queue_file:
                    self.counts[
                        "listed: YARN gives up on policies at a drf queue under a fair one"
                    ] += 1
                elif (
                    name == "max cpu"
                    and "cpu" not in shown[path]["max"]
                    and theirs == settings["min"]["cpu"]
                ):
                    self.counts["listed: a max that names only memory-mb allows no vcores"] += 1
                else:
                    self.faults.append(
                        f"{file}: {path}: {name} is {theirs} in YARN, and {ours} here"
                    )
            theirs = settings["steady_share"]["memory"]
            ours = in_yarn_units(shown[path]["steady_share"]).get("memory", 0)
            # YARN rounds each level to a megabyte.
            error = max(abs(ours - theirs) - path.count("."), 0) / max(theirs, 1)
            if error <= 0.005:
                self.counts["steady shares within 0.5%"] += 1
                if not listed_cause(path, real, shown):
                    self.worst_share = max(self.worst_share, error)
            elif cause := listed_cause(path, real, shown):
                self.counts[f"listed: {cause}"] += 1
            else:
                self.faults.append(
                    f"{file}: {path}: the steady share is {theirs} MB in YARN, and {ours} here"
                )

    def compare_placement(self, file, answer, apps, queue_file):
        if (
            "would not set this one up" in queue_file
            or "defaultQueueSchedulingPolicy>drf" in file.read_text()
        ):
            return  # YARN refuses to create queues that their parent's policy does not allow.
        ours = {app["name"]: app for app in self.simulate(apps)["apps"]}
        for i, (app, theirs) in enumerate(zip(apps, answer["placed"], strict=True)):
            mine = "" if ours[f"a{i}"]["state"].endswith("REJECTED") else ours[f"a{i}"]["queue"]
            if mine == theirs:
                self.counts["apps placed alike" if mine else "apps refused by both"] += 1
                continue
            self.faults.append(f"{file}: {app} goes to {theirs!r} in YARN, and {mine!r} here")
            return  # The trees now differ.

    def compare(self, file, answer):
        later = [] if self.hadoop < "3.4" else ["--no-default-queue"]
        imported = self.run("config", "import", str(file), *later)
        if "error" in answer:
            if imported.returncode:
                self.counts["files refused by both"] += 1
            else:
                self.counts[
                    f"listed: only another version loads it (...{answer['error'][-40:]})"
                ] += 1
        elif "a placement rule needs a name" in imported.stderr:
            self.counts["listed: later versions skip rules that are not <rule>"] += 1
        elif imported.returncode:
            self.faults.append(f"YARN loads what import refuses: {imported.stderr}")
        else:
            self.counts["files loaded by both"] += 1
            (self.folder / "queues.yaml").write_text(imported.stdout)
            self.compare_queues(file, answer["queues"], imported.stdout)
            if self.hadoop < "3.3":
                self.compare_placement(file, answer, apps_for(file.name), imported.stdout)


def ask_yarn(files):
    questions = [
        {
            "file": str(file),
            "site": SITE,
            "memoryMb": MEMORY_MB,
            "cores": CORES,
            "apps": apps_for(file.name),
        }
        for file in files
    ]
    answers = subprocess.run(
        ["java", "fairshare.peers.Describe"],
        input="\n".join(map(json.dumps, questions)),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return [json.loads(line) for line in answers.stdout.splitlines()]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--binary", required=True)
    parser.add_argument("--hadoop", required=True)
    parser.add_argument("--seeds", type=int, default=300)
    parser.add_argument("files", nargs="*", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = list(options.files)
        for seed in range(options.seeds):
            files.append(folder / f"seed-{seed}.xml")
            files[-1].write_text(random_file(seed))
        comparison = Comparison(options.binary, options.hadoop, folder)
        for file, answer in zip(files, ask_yarn(files), strict=True):
            comparison.compare(file, answer)
    for what, count in sorted(comparison.counts.items()):
        print(f"{count:7} {what}")
    print(f"Other steady memory shares differ by at most {comparison.worst_share:.4%}.")
    print(*comparison.faults, f"{len(comparison.faults)} unlisted differences", sep="\n")
    return bool(comparison.faults)


if __name__ == "__main__":
    sys.exit(main())
