import importlib.metadata
import os
import re
from pathlib import Path

import pytest

from fairshare import InvalidArgument, pb, request


@pytest.mark.parametrize(
    ("kind", "amount", "expected"),
    [
        ("cpu", "500m", 0.5),
        ("cpu", "2", 2),
        ("gpu", 0.25, 0.25),
        ("memory", "8Gi", 8 << 30),
        ("memory", "1.5 GiB", 3 << 29),
        ("memory", "0.1Ki", 102),
        ("memory", "0", 0),
        ("disk", "10gb", 10**10),
        ("disk", "4096B", 4096),
        ("scratch", "1M", 10**6),
        ("licence", "1m", 0.001),
    ],
)
def test_amounts(kind, amount, expected):
    assert request(resources={kind: amount}).resources[kind] == expected


@pytest.mark.parametrize(
    ("kind", "amount"),
    [("memory", "512m"), ("memory", "4096"), ("memory", "8Xi"), ("cpu", "2Gi"), ("cpu", "1,5")],
)
def test_doubtful_amounts_are_refused(kind, amount):
    with pytest.raises(InvalidArgument, match=f"{kind}: '{amount}' is not a"):
        request(resources={kind: amount})


def test_a_command_inherits_the_environment_but_not_the_token(monkeypatch):
    monkeypatch.setenv("KEPT", "1")
    monkeypatch.setenv("FAIRSHARE_TOKEN", "secret")
    monkeypatch.setenv("NOT_TEXT", os.fsdecode(b"\xff"))
    environment = request(["true"], environment={"HOME": "/x"}).command.environment
    assert (environment["KEPT"], environment["HOME"]) == ("1", "/x")
    assert not {"FAIRSHARE_TOKEN", "NOT_TEXT"} & set(environment)
    assert not request(["true"], inherit_environment=False).command.environment


def test_a_string_is_not_split_into_letters():
    assert request(selector={"rack": "a1"}).selector["rack"].values == ["a1"]
    with pytest.raises(InvalidArgument, match="give a list"):
        request("echo hello")


def test_the_protobuf_bound_matches_the_generator():
    generator = re.search(r"Protobuf Python Version: (\S+)", Path(pb.__file__).read_text())[1]
    (bound,) = (r for r in importlib.metadata.requires("fairshare") if r.startswith("protobuf"))
    assert f">={generator}" in bound


def test_a_warning_has_its_signal_and_its_lead():
    warned = request(["train"], time_limit="1h", signal=10, signal_before="2m")
    assert warned.command.warning == pb.Warning(signal=10, seconds_before=120)
    assert not request(["train"]).command.HasField("warning")
