import getpass
import os
import subprocess

import pytest

from programs import Daemon, eventually


@pytest.fixture
def daemon(tmp_path, monkeypatch):
    """It has two agents with two CPUs each, and our Slurm commands come first on the PATH."""
    daemon = Daemon(tmp_path, "{preemption: {grace: 2s}, queues: [{name: default}, {name: lab}]}")
    offer = ("--resources", "cpu=2,memory=4Gi", "--run-as", getpass.getuser())
    agents = [
        daemon.beside(name, "agent", "--name", name, "--data-dir", name, *offer)
        for name in ("n2", "n1")
    ]
    eventually(lambda: daemon.run("nodes").count("ready") == 2)
    for name in list(os.environ):
        if name.startswith(("FAIRSHARE_", "XDG_", "SLURM_")):
            monkeypatch.delenv(name)
    for name, value in daemon.variables.items():
        monkeypatch.setenv(name, value)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    yield daemon
    if daemon.process.poll() is None:
        subprocess.run(["scancel", "--me"], check=True)
        eventually(lambda: daemon.json("queues")["queues"][0]["running"] == 0)
    for program in (*agents, daemon):
        program.finish()
