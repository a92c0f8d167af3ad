import subprocess
from pathlib import Path

import pytest
from harness import BINARY

import fairshare
from fairshare._profile import Profile, complete_profile


def write(name, text):
    path = Path.home() / ".config" / "fairshare" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return str(path)


def test_tokens_rank_as_on_the_command_line(monkeypatch):
    def token(**given):
        return complete_profile(Profile(**given)).read_token()

    write("token", "\ufeffdefault\n")
    assert token() == "default"
    write("other", "configured")
    write("config.yaml", "token_file: other")
    assert token() == "configured"
    monkeypatch.setenv("FAIRSHARE_TOKEN", "variable")
    assert token() == "variable"
    monkeypatch.setenv("FAIRSHARE_TOKEN_FILE", write("named", "named"))
    assert token() == "named"
    assert token(token="argument") == "argument"


def test_a_local_note_serves_only_its_own_daemon():
    write("local/a.yaml", f"server: 127.0.0.1:9\ntoken_file: {write('admin', 'admin')}")
    write("local/b.yaml", "server: 127.0.0.1:8\ntoken_file: gone")
    assert complete_profile(Profile()).server == "127.0.0.1:9"
    assert complete_profile(Profile("localhost:9")).read_token() == "admin"
    assert complete_profile(Profile("127.0.0.1:10")).read_token() == ""
    assert complete_profile(Profile("example.org:9")).read_token() == ""


def test_settings_for_another_server_yield_to_a_local_note():
    write("config.yaml", "server: example.org:9")
    write("token", "remote")
    write("local/a.yaml", f"server: 127.0.0.1:9\ntoken_file: {write('admin', 'admin')}")
    assert complete_profile(Profile()).read_token() == "remote"
    assert complete_profile(Profile("127.0.0.1:9")).read_token() == "admin"


def test_tls_is_used_beyond_loopback(monkeypatch):
    assert not Profile("localhost:1, [::1]:1,127.1.2.3:1").uses_tls
    assert Profile("localhost:1", ca_file="ca.crt").uses_tls
    assert Profile("localhost:1,example.org:1").uses_tls
    monkeypatch.setenv("FAIRSHARE_INSECURE_NO_TLS", "1")
    assert not complete_profile(Profile("example.org:1")).uses_tls


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("sever: a:1", "unknown key 'sever'"),
        ("server: nowhere", "is not HOST:PORT"),
        ("token_file: missing", "cannot read .*missing"),
        ("token_file: config.yaml", "one token and nothing else"),
        ("ca_file: config.yaml", "PEM"),
        ("cert_file: a.crt", "needs both"),
        ("insecure_no_tls: perhaps", "true or false"),
    ],
)
def test_bad_settings_are_named(config, message):
    write("config.yaml", config)
    with pytest.raises(fairshare.ConfigError, match=message):
        fairshare.Client()


def test_the_daemons_account_needs_no_settings_and_no_proxy(daemon, dead_address, monkeypatch):
    monkeypatch.setenv("grpc_proxy", f"http://{dead_address}")
    monkeypatch.setenv("no_grpc_proxy", "example.org")
    assert complete_profile(Profile()).server == daemon.address
    with fairshare.Client(patience=0) as client:
        assert client.cluster().capacity["cpu"] == 4


def test_tls_with_a_client_certificate(start):
    subprocess.run([BINARY, "tls", "init", "--data-dir", "data"], check=True)
    subprocess.run(
        [BINARY, "tls", "client", "ana", "--data-dir", "data", "--out", "ana"], check=True
    )
    daemon = start("serve", "--tls-client-ca", "data/tls/ca.crt")
    write("local/" + daemon.address + ".yaml", "")
    (key,) = Path("ana").glob("*.key")
    trusting = {"ca_file": "data/tls/ca.crt", "patience": 0}
    client = daemon.client(**trusting, cert_file=key.with_suffix(".crt"), key_file=key)
    assert [queue.path for queue in client.queues()] == ["root", "root.default"]
    with pytest.raises(fairshare.Unavailable):
        daemon.client(**trusting).cluster()
