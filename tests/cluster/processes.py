"""etcd members, daemons and agents as real processes, each with a log in one folder."""

import os
import signal
import subprocess
import time
import urllib.request
from pathlib import Path

BINARY = os.environ.get("FAIRSHARE_BINARY") or str(Path(__file__).parents[2] / "build/fairshare")


def eventually(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"it never happened: {what}"
        time.sleep(0.05)
    return result


class Service:
    def __init__(self, name, host, folder, command):
        self.name = name
        self.host = host
        self.data = folder / name
        self.log = folder / f"{name}.log"
        self._command = host.wrap([*map(str, command), "--data-dir", str(self.data)])
        self._environment = {"PATH": os.environ["PATH"], "HOME": str(folder / f"{name}.home")}
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self._command, stdout=log, stderr=log, env=self._environment
            )

    def stop(self, how=signal.SIGKILL):
        assert self.process.poll() is None, f"{self.name} died by itself"
        self.process.send_signal(how)
        status = self.process.wait(30)
        assert status in (0, -how), f"{self.name} ended with status {status}"

    def pause(self):
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)


def start_etcd(places, folder):
    """Each place is a host, a port for clients and one for peers."""
    peers = {
        f"etcd{i}": f"http://{host.address}:{port}" for i, (host, _, port) in enumerate(places)
    }
    members = []
    for (name, peer), (host, port, _) in zip(peers.items(), places, strict=True):
        url = f"http://{host.address}:{port}"
        command = ["etcd", "--name", name, "--listen-client-urls", url]
        command += ["--advertise-client-urls", url, "--listen-peer-urls", peer]
        command += ["--initial-advertise-peer-urls", peer, "--pre-vote", "--snapshot-count=2000"]
        command += ["--initial-cluster", ",".join(f"{n}={p}" for n, p in peers.items())]
        members.append(Service(name, host, folder, command))
        members[-1].url = url
    return members


def etcd_metric(member, name):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    lines = opener.open(f"{member.url}/metrics", timeout=10).read().decode().splitlines()
    return next(float(line.split()[1]) for line in lines if line.startswith(f"{name} "))


def start_daemon(name, host, port, folder, etcd, flags):
    address = f"{host.address}:{port}"
    command = [BINARY, "serve", "--listen", address, "--insecure-no-tls", *flags]
    if etcd:
        command += ["--etcd", ",".join(member.url for member in etcd)]
    daemon = Service(name, host, folder, command)
    daemon.address = address
    return daemon


def admin_token(daemons):
    """Of whichever has led."""

    def written():
        return next((d.data / "admin.token" for d in daemons if has_led(d)), None)

    def has_led(daemon):
        return (daemon.data / "admin.token").exists()

    return eventually(written, "a daemon led").read_text().strip()
