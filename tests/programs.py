"""Starts fairshare and other programs for the tests that are written in Python."""

import json
import os
import re
import socket
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BINARY = Path(os.environ.get("FAIRSHARE_BINARY", ROOT / "build/fairshare")).resolve()


def eventually(find, seconds=90):
    """The first true result."""
    deadline = time.monotonic() + seconds
    while not (found := find()):
        assert time.monotonic() < deadline, f"still {found!r} after {seconds} s"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Program:
    def __init__(self, log, *command, environment=None):
        self.log, self.command, self.environment = log, [str(w) for w in command], environment
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=self.environment, cwd=self.log.parent
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def said(self):
        return self.log.read_text()

    def finish(self):
        self.kill()
        print(f"--- {self.log.name}\n{self.said()[-3000:]}")
        assert not re.search("Sanitizer|runtime error:", self.said())


class Daemon(Program):
    def __init__(self, folder, queues, *flags):
        self.queue_file = folder / "queues.yaml"
        self.queue_file.write_text(queues)
        address = f"127.0.0.1:{free_port()}"
        self.variables = {
            "PATH": f"{BINARY.parent}/slurm:{os.environ['PATH']}",
            "HOME": str(folder),
            "FAIRSHARE_LOGIN_DIR": str(folder),
            "FAIRSHARE_SERVER": address,
        }
        flags += ("--config", self.queue_file, "--listen", address)
        super().__init__(folder / "daemon.log", BINARY, "serve", *flags, environment=self.variables)
        eventually(lambda: "listening on" in self.said())

    def beside(self, name, *arguments):
        return Program(
            self.log.with_name(f"{name}.log"), BINARY, *arguments, environment=self.variables
        )

    def run(self, *arguments):
        return subprocess.check_output([BINARY, *arguments], env=self.variables, text=True)

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "-o", "json"))
