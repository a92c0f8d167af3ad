"""Kills, pauses and cuts off the parts of a busy cluster at random, then checks its promises."""

import argparse
import contextlib
import random
import re
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from pathlib import Path

from history import findings, read_marks
from network import Network
from processes import BINARY, Service, admin_token, eventually, start_daemon, start_etcd
from workload import Workload

import fairshare

SLOTS = 4
QUEUES = "queues: [{name: a, weight: 2}, {name: b}]\n"
# Short enough that a long fault of an agent loses its node.
TIMEOUTS = ["--node-unreachable-after", "2s", "--node-lost-after", "4s"]


class Cluster:
    def __init__(self, folder):
        network = Network()
        self.etcd = start_etcd([(network.add(f"etcd{i}"), 2379, 2380) for i in range(3)], folder)
        (folder / "queues.yaml").write_text(QUEUES)
        flags = ["--config", folder / "queues.yaml", *TIMEOUTS]
        self.daemons = [
            start_daemon(f"daemon{i}", network.add(f"daemon{i}"), 7411, folder, self.etcd, flags)
            for i in range(3)
        ]
        self.addresses = [daemon.address for daemon in self.daemons]
        self.token = admin_token(self.daemons)
        (folder / "token").write_text(self.token)
        command = [BINARY, "agent", "--server", ",".join(self.addresses), "--insecure-no-tls"]
        command += ["--token-file", folder / "token", "--resources", f"cpu={SLOTS}"]
        self.agents = [
            Service(name, network.add(name), folder, [*command, "--name", name])
            for name in ("agent0", "agent1", "agent2")
        ]

    def terms(self):
        return {
            int(term): daemon
            for daemon in self.daemons
            for term in re.findall(r"leads in term (\d+)", daemon.log.read_text())
        }

    def leader(self):
        terms = self.terms()
        return terms[max(terms)]


def killed(service, how=signal.SIGKILL):
    service.stop(how)
    yield
    service.start()


def stopped(service):
    return killed(service, signal.SIGTERM)


def paused(service):
    service.pause()
    yield
    service.resume()


def unplugged(service):
    service.host.unplug()
    yield
    service.host.plug()


class Injector:
    def __init__(self, cluster, faults):
        self.made = Counter()
        self._cluster = cluster
        self._left = faults
        self._busy = set()
        self._lock = threading.Lock()

    def run(self, dice):
        while True:
            with self._lock:
                if self._left == 0:
                    return
                role, targets, fault = self._choose(dice)
                free = self._busy.isdisjoint(targets)
                if free:
                    self._left -= 1
                    self._busy.update(targets)
                    self.made[f"{role} {fault.__name__.strip('_')}"] += 1
            if free:
                self._hold(targets, fault, dice.choice([0.3, 1.5, 4.5, 4.5, 7]))
            time.sleep(0.1 + dice.random())

    def _choose(self, dice):
        cluster = self._cluster
        leader = cluster.leader()
        standby = dice.choice([daemon for daemon in cluster.daemons if daemon is not leader])
        any_way = [killed, paused, unplugged]
        role, targets, faults = dice.choices(
            [
                ("leader", [leader], [*any_way, paused, stopped, self._cut_from_etcd]),
                ("standby", [standby], any_way),
                ("etcd member", dice.sample(cluster.etcd, 1), any_way),
                ("etcd quorum", dice.sample(cluster.etcd, 2), any_way),
                ("agent", dice.sample(cluster.agents, 1), any_way),
            ],
            weights=[12, 1, 3, 1, 4],
        )[0]
        return role, targets, dice.choice(faults)

    def _cut_from_etcd(self, daemon):
        for member in self._cluster.etcd:
            member.host.ignore(daemon.host)
        yield
        for member in self._cluster.etcd:
            member.host.heed(daemon.host)

    def _hold(self, targets, fault, seconds):
        names = ", ".join(target.name for target in targets)
        print(f"{time.strftime('%T')} {names} {fault.__name__.strip('_')} {seconds}s", flush=True)
        with contextlib.ExitStack() as faults:
            faults.callback(self._free, targets)
            for target in targets:
                faults.enter_context(contextlib.contextmanager(fault)(target))
            time.sleep(seconds)

    def _free(self, targets):
        with self._lock:
            self._busy.difference_update(targets)


def run(folder, faults, seed):
    marks = folder / "marks"
    marks.touch()
    # Commands run as nobody.
    marks.chmod(0o666)
    folder.chmod(0o755)
    found = []
    threading.excepthook = lambda failure: found.append(repr(failure.exc_value))
    cluster = Cluster(folder)
    eventually(cluster.terms, "a daemon led")
    workload = Workload(cluster.addresses, cluster.token, marks, seed)
    injector = Injector(cluster, faults)
    # Two, so that faults overlap.
    dice = [random.Random(f"{seed} faults {i}") for i in range(2)]
    threads = [threading.Thread(target=injector.run, args=(die,)) for die in dice]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    workload.finish()

    services = cluster.etcd + cluster.daemons + cluster.agents
    dead = [one for one in services if one.process.poll() is not None]
    found += [f"{one.name} died by itself, with status {one.process.returncode}" for one in dead]
    if injector.made.total() < faults:
        found.append("not all faults were made")
    try:
        with workload.connect(cluster.addresses, patience=30) as client:
            with contextlib.suppress(AssertionError):
                eventually(lambda: not next(client.queues()).demand, "all work ended")
            found += findings(workload.history, client, read_marks(marks), SLOTS)
    except fairshare.Error as error:
        found.append(f"the cluster did not come back: {error}")
    starts = [mark.attempt for mark in read_marks(marks) if mark.what == "start"]
    if not starts:
        found.append("nothing ran")
    print(f"{injector.made.total()} faults: {dict(sorted(injector.made.items()))}")
    print(
        f"{len(cluster.terms())} terms, {len(workload.history.submitted)} apps acknowledged, "
        f"{len(starts)} commands, {sum(start.number > 1 for start in starts)} of them reruns"
    )
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", type=int, nargs="?", default=100)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    folder = Path(tempfile.mkdtemp(prefix="fairshare-chaos-"))
    print(f"seed {options.seed}; the logs are in {folder}", flush=True)
    found = run(folder, options.faults, options.seed)
    if found:
        sys.exit("\n".join([*found[:20], f"{len(found)} findings"]))
    shutil.rmtree(folder, ignore_errors=True)
    print("The checks found nothing.")


if __name__ == "__main__":
    main()
