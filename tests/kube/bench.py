"""Times fairshare and kube-scheduler as each binds the same waiting pods."""

import argparse
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from control_plane import ControlPlane

from programs import Daemon


def cost_of(programs):
    """CPU seconds and peak MiB."""
    seconds = mebibytes = 0
    for program in programs:
        folder = Path(f"/proc/{program.process.pid}")
        seconds += sum(map(int, (folder / "stat").read_text().split()[13:15])) / os.sysconf(
            "SC_CLK_TCK"
        )
        mebibytes += int(re.search(r"VmHWM:\s*(\d+)", (folder / "status").read_text())[1]) / 1024
    return seconds, mebibytes


def fill(api, scheduler, sizes):
    def add_pod(number):
        job = f"job-{number % sizes.jobs}"
        owner = {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "name": job,
            "uid": job,
            "controller": True,
        }
        api.add_pod(
            f"p{number}", "1", schedulerName=scheduler, metadata={"ownerReferences": [owner]}
        )

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(lambda number: api.add_node(f"n{number}", cpu="16"), range(sizes.nodes)))
        list(threads.map(add_pod, range(sizes.pods)))


def measure(api, scheduler, sizes):
    api.install_chart()
    fill(api, scheduler, sizes)
    began = time.monotonic()
    if scheduler == "fairshare":
        daemon = Daemon(api.folder, "queues: [{name: default}]")
        programs = [daemon, daemon.beside("kube", "kube", "--kubeconfig", api.service_account)]
        api.programs += programs
    else:
        programs = [api.start_component("kube-scheduler")]
    while api.call("GET", "pods?limit=1&fieldSelector=spec.nodeName=")["items"]:
        time.sleep(0.5)
    print(
        f"{scheduler}: {time.monotonic() - began:.1f} s, {{:.1f}} s of CPU, {{:.0f}} MiB".format(
            *cost_of(programs)
        ),
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, usual in (("nodes", 1000), ("pods", 10_000), ("jobs", 100)):
        parser.add_argument(f"--{name}", type=int, default=usual)
    sizes = parser.parse_args()
    for scheduler in ("fairshare", "default-scheduler"):
        with TemporaryDirectory() as folder:
            api = ControlPlane(Path(folder))
            try:
                measure(api, scheduler, sizes)
            finally:
                api.stop()


if __name__ == "__main__":
    main()
