"""Turns over apps, users, created queues and nodes, and checks that memory and disk level off."""

import argparse
import itertools
import socket
import sys
import tempfile
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from network import Loopback
from processes import admin_token, etcd_metric, start_daemon, start_etcd

import fairshare
from fairshare.v1 import app_service_pb2 as apps
from fairshare.v1 import node_service_pb2 as nodes
from fairshare.v1 import query_service_pb2 as query

# Fast enough that all that the daemon remembers has reached its bound within five minutes.
APPS_A_SECOND = 400
NODES_A_SECOND = 40
SUBMITTERS = 8
NODES = 10
MOST_GROWTH = 0.05
QUEUES = """
history: {half_life: 1h}
limits: [{user: "*", max: {cpu: 64}}]
child_template: {}
routing: [{to: "root.{user}", create: true}]
"""


def free_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        return reserved.getsockname()[1]


def paced(rate, end):
    due = time.monotonic()
    while time.monotonic() < end:
        yield
        due += 1 / rate
        time.sleep(max(0, due - time.monotonic()))


def submit_apps(client, numbers, end):
    request = fairshare.request(count=3)
    for _ in paced(APPS_A_SECOND / SUBMITTERS, end):
        number = next(numbers)
        submit = apps.SubmitAppRequest(
            name=f"app-{number}",
            user=f"user-{number // 2}",
            requests=[request],
            retry_key=str(number),
        )
        client.call(submit, apps.SubmitAppResponse)


def play_nodes(client, end):
    """Each turn one node joins, each that has work ends it, and the oldest leaves."""
    live = deque()
    for number, _ in enumerate(paced(NODES_A_SECOND, end)):
        node = nodes.NodeRegistration(name=f"node-{number}", capacity={"cpu": 256})
        client.call(nodes.RegisterNodesRequest(nodes=[node]), nodes.RegisterNodesResponse)
        live.append(node.name)
        if len(live) <= NODES:
            continue
        oldest = live.popleft()
        orders = client.call(nodes.HeartbeatRequest(node=oldest), nodes.HeartbeatResponse)
        exits = [nodes.Exit(allocation_id=start.allocation.id) for start in orders.start]
        beat = nodes.HeartbeatRequest(node=oldest, order_cursor=orders.order_cursor, exits=exits)
        client.call(beat, nodes.HeartbeatResponse)
        client.call(nodes.UnregisterNodeRequest(node=oldest), nodes.UnregisterNodeResponse)


def resident(service):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return 1024 * int(status.split("VmRSS:")[1].split()[0])


def measure(daemons, etcd):
    sizes = {f"memory of {daemon.name}": resident(daemon) for daemon in daemons}
    if etcd:
        sizes["etcd's database"] = etcd_metric(etcd[0], "etcd_mvcc_db_total_size_in_bytes")
    else:
        sizes["disk"] = sum(file.stat().st_size for file in daemons[0].data.iterdir())
    return sizes


def soak(daemons, etcd, seconds):
    server = ",".join(daemon.address for daemon in daemons)
    start = time.monotonic()
    numbers = itertools.count()
    # Compaction makes sizes a sawtooth, so each quarter of the run is judged by its peak.
    peaks = [{} for _ in range(4)]
    with fairshare.Client(server, token=admin_token(daemons)) as client:
        with ThreadPoolExecutor(SUBMITTERS + 1) as pool:
            end = start + seconds
            loads = [pool.submit(submit_apps, client, numbers, end) for _ in range(SUBMITTERS)]
            loads.append(pool.submit(play_nodes, client, end))
            for _ in paced(2, end):
                peak = peaks[min(3, int(4 * (time.monotonic() - start) / seconds))]
                for what, size in measure(daemons, etcd).items():
                    peak[what] = max(size, peak.get(what, 0))
            for load in loads:
                load.result()
        problems = list(client.call(query.AuditRequest(), query.AuditResponse).problems)
        print(f"{next(numbers)} apps, of which {client.cluster().live_apps} are still live")
    for what in peaks[0]:
        growth = peaks[3][what] / peaks[2][what] - 1
        sizes = ", ".join(f"{peak[what] / 2**20:.0f}" for peak in peaks)
        print(f"{what}: {sizes} MiB at most in each quarter; {growth:+.1%} in the second half")
        if growth > MOST_GROWTH:
            problems.append(f"{what} grows")
    return problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("minutes", type=float, nargs="?", default=20)
    parser.add_argument("--etcd", action="store_true", help="a leader and a standby on one member")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="fairshare-soak-") as name:
        folder, host = Path(name), Loopback()
        (folder / "queues.yaml").write_text(QUEUES)
        etcd = start_etcd([(host, free_port(), free_port())], folder) if options.etcd else []
        flags = ["--config", folder / "queues.yaml", "--keep-usage", "2m", "--log-level", "warn"]
        daemons = [
            start_daemon(f"daemon{i}", host, free_port(), folder, etcd, flags)
            for i in range(2 if etcd else 1)
        ]
        try:
            problems = soak(daemons, etcd, 60 * options.minutes)
        finally:
            for service in daemons + etcd:
                service.stop()
    sys.exit("\n".join(problems) or None)


if __name__ == "__main__":
    main()
