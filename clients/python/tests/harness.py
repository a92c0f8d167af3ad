"""Runs the real program."""

import os
import re
import subprocess
import time
from pathlib import Path
from signal import SIGTERM

import fairshare
from fairshare.v1 import node_service_pb2 as nodes

PACKAGE = Path(__file__).resolve().parent.parent
BINARY = os.environ.get("FAIRSHARE_BINARY") or PACKAGE.parent.parent / "build" / "fairshare"
PATIENCE = 20


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def take(app, count):
    """The next events, as (kind, index)."""
    events = app.events(PATIENCE)
    return [(kind, allocation.index) for kind, allocation in (next(events) for _ in range(count))]


class Daemon:
    def __init__(self, directory, arguments):
        self.address = "127.0.0.1:0"
        self.token_file = directory / "admin.token"
        self._command = [BINARY, *arguments, "--data-dir", directory]
        self._log = directory.with_suffix(".log")
        self._clients = []

    def start(self):
        with self._log.open("w") as log:
            self._process = subprocess.Popen([*self._command, "--listen", self.address], stderr=log)
        self.address = eventually(self._listening_address)

    def signal(self, how):
        self._process.send_signal(how)

    def stop(self, how=SIGTERM):
        self.signal(how)
        self._process.wait(PATIENCE)

    def finish(self):
        for client in self._clients:
            client.close()
        self.stop()
        print(self._log.read_text())

    def client(self, **settings):
        settings = {"server": self.address, "token_file": self.token_file, **settings}
        self._clients.append(fairshare.Client(**settings))
        return self._clients[-1]

    def add_nodes(self, names):
        registrations = [nodes.NodeRegistration(name=name, capacity={"cpu": 4}) for name in names]
        request = nodes.RegisterNodesRequest(nodes=registrations)
        self.client().call(request, nodes.RegisterNodesResponse)

    def _listening_address(self):
        assert self._process.poll() is None, self._log.read_text()
        found = re.search(r"listening on (\S+:\d+)", self._log.read_text())
        return found and found[1]
