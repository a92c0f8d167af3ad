import signal
import socket
import subprocess

import pytest
from harness import PATIENCE, Daemon, eventually, take

from fairshare import request


def free_url():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        return f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.fixture
def pair(tmp_path, request):
    """A leader and its standby."""
    url, peer = free_url(), free_url()
    log = tmp_path / "etcd.log"
    flags = ["--listen-client-urls", url, "--advertise-client-urls", url]
    flags += ["--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer]
    with log.open("w") as output:
        etcd = subprocess.Popen(
            ["etcd", *flags, f"--initial-cluster=default={peer}"], stderr=output
        )
    command = ["serve", "--etcd", url, *getattr(request, "param", [])]
    daemons = [Daemon(tmp_path / name, command) for name in ("a", "b")]
    try:
        eventually(lambda: "ready to serve client" in log.read_text())
        for daemon in daemons:
            daemon.start()
        yield daemons
        for daemon in daemons:
            daemon.finish()
    finally:
        etcd.kill()
        etcd.wait(PATIENCE)


def test_a_standby_leads_the_client_to_the_leader(pair):
    leader, standby = pair
    assert leader.client(server=standby.address, patience=0).submit("a", request()).id == 1


@pytest.mark.parametrize("pair", [["--advertise", "127.0.0.1:1"]], indirect=True)
def test_a_listed_leader_is_found_whatever_it_advertises(pair):
    leader, standby = pair
    client = leader.client(server=f"{standby.address},{leader.address}")
    assert client.submit("a", request()).id == 1


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGSTOP])
def test_a_watch_goes_on_under_the_next_leader(pair, how):
    leader, standby = pair
    leader.add_nodes(["n1"])
    app = leader.client(server=f"{leader.address},{standby.address}").submit("a", request())
    assert take(app, 1) == [("granted", 0)]
    leader.signal(how)
    try:
        leader.client(server=standby.address).app(app.id).cancel()
        assert take(app, 1) == [("ended", 0)]
    finally:
        leader.signal(signal.SIGCONT)
