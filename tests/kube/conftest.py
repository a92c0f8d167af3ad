import pytest
from control_plane import ControlPlane

from programs import Daemon


@pytest.fixture(scope="session")
def control_plane(tmp_path_factory):
    plane = ControlPlane(tmp_path_factory.mktemp("kubernetes"))
    try:
        plane.install_chart()
        yield plane
    finally:
        plane.stop()


@pytest.fixture
def api(control_plane):
    """It has no nodes and no pods, and the namespaces default, a and b."""
    for space in ("a", "b"):
        control_plane.add_namespace(space)
    yield control_plane
    for space in ("default", "a", "b"):
        control_plane.call("DELETE", f"namespaces/{space}/pods?gracePeriodSeconds=0")
        control_plane.call("DELETE", f"namespaces/{space}/persistentvolumeclaims")
    control_plane.call("DELETE", "nodes")
    control_plane.call("DELETE", "persistentvolumes")


@pytest.fixture
def start(api, tmp_path):
    """Starts a daemon, and `fairshare kube` under the chart's service account."""
    programs = []

    def start(queues="queues: [{name: default}]", *flags):
        programs.append(Daemon(tmp_path, queues, "--watch-config"))
        programs.append(
            programs[0].beside("kube", "kube", "--kubeconfig", api.service_account, *flags)
        )
        return programs

    yield start
    audit = programs[0].json("audit") if programs else {"ok": True}
    for program in reversed(programs):
        program.finish()
    assert audit["ok"]
