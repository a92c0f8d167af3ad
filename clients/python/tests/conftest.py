import os
import socket

import pytest
from harness import Daemon


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Keeps every test away from the account's own settings and daemons."""
    for name in list(os.environ):
        if name.startswith(("FAIRSHARE_", "XDG_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    monkeypatch.setenv("FAIRSHARE_LOGIN_DIR", str(tmp_path / "login"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start(tmp_path):
    daemons = []

    def start(*arguments, queues=None):
        if queues:
            (tmp_path / "queues.yaml").write_text(queues)
            arguments += ("--config", "queues.yaml")
        daemons.append(Daemon(tmp_path / "data", arguments))
        daemons[-1].start()
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.finish()


@pytest.fixture
def daemon(start):
    """A daemon with no agent. Its one node, n1, has four cores and runs nothing."""
    daemon = start("serve")
    daemon.add_nodes(["n1"])
    return daemon


@pytest.fixture
def client(daemon):
    return daemon.client()


@pytest.fixture
def cluster(start):
    """A client of a daemon whose agent runs commands."""
    return start("dev", "--resources", "cpu=4").client()


@pytest.fixture
def dead_address():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"
