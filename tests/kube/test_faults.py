"""Pods come and end through each fault. No node may be overfilled, and no pod forgotten."""

import signal
from collections import Counter

import pytest

from programs import eventually


def restart_api_server(api, *flags):
    usual = api.server.command
    api.server.process.terminate()
    api.server.process.wait()
    api.server.command = [*usual, *flags]
    api.server.start()
    api.server.command = usual
    eventually(api.is_ready)


def kill_kube(api, daemon, kube, meanwhile):
    kube.kill()
    meanwhile()
    kube.start()


def kill_daemon(api, daemon, kube, meanwhile):
    daemon.kill()
    meanwhile()
    daemon.start()


def kill_api_server(api, daemon, kube, meanwhile):
    meanwhile()
    api.server.kill()
    api.server.start()
    eventually(api.is_ready)


def expire_watches(api, daemon, kube, meanwhile):
    """A new server has no events from before its start."""
    kube.process.send_signal(signal.SIGSTOP)
    restart_api_server(api)
    meanwhile()
    restart_api_server(api)
    kube.process.send_signal(signal.SIGCONT)
    eventually(lambda: "the watch has expired" in kube.said())


def throttle(api, daemon, kube, meanwhile):
    restart_api_server(
        api, "--enable-priority-and-fairness=false", "--max-mutating-requests-inflight=1"
    )
    kube.process.send_signal(signal.SIGSTOP)
    meanwhile()
    kube.process.send_signal(signal.SIGCONT)
    eventually(lambda: b'code="429"' in api.exchange("GET", "/metrics", None)[1])


@pytest.mark.parametrize(
    "fault",
    [
        kill_kube,
        kill_daemon,
        *(
            pytest.param(f, marks=pytest.mark.slow)
            for f in (kill_api_server, expire_watches, throttle)
        ),
    ],
)
def test_it_survives(api, start, fault):
    for node in range(5):
        api.add_node(f"n{node}")
    daemon, kube = start()
    names = iter(range(1000))

    def add_pods():
        for _ in range(30):
            number = next(names)
            gang = {"kueue.x-k8s.io/pod-group-name": f"g{number // 3}"}
            size = {"annotations": {"kueue.x-k8s.io/pod-group-total-count": "3"}}
            api.add_pod(
                f"p{number}",
                labels=gang if number % 6 < 3 else {"applicationId": "singles"},
                metadata=size,
            )

    def end_pods():
        bound = api.bound()
        assert max(Counter(bound.values()).values(), default=0) <= 4
        for name in bound:
            api.set_phase(name, "Succeeded")

    def meanwhile():
        end_pods()
        add_pods()

    add_pods()
    eventually(lambda: len(api.bound()) >= 18)
    fault(api, daemon, kube, meanwhile)
    eventually(
        lambda: end_pods() or all(pod["status"]["phase"] == "Succeeded" for pod in api.pods())
    )
    assert len(api.pods()) == 60
    assert "Evicted" not in api.run(
        "kubectl", "get", "events", "--field-selector=involvedObject.name=p0"
    )
    eventually(lambda: not daemon.json("apps", "--state", "pending,running")["apps"])
    assert kube.process.poll() is None


@pytest.mark.slow
def test_a_binding_that_got_no_answer_is_checked_before_it_is_sent_again(api, start):
    api.add_node("n1")
    daemon, kube = start("queues: [{name: default, max: {cpu: 0}}]")
    api.add_pod("late", "4")
    eventually(lambda: api.why("late"))
    api.server.process.send_signal(signal.SIGSTOP)
    daemon.queue_file.write_text("queues: [{name: default}]")
    eventually(lambda: daemon.json("queues")["queues"][0]["running"] == 1)
    api.server.kill()
    eventually(lambda: kube.said().count("cannot follow /api/v1/pods") > 1)
    kube.process.send_signal(signal.SIGSTOP)
    api.server.start()
    eventually(api.is_ready)
    api.add_pod("foreign", "4", schedulerName="default-scheduler", nodeName="n1")
    kube.process.send_signal(signal.SIGCONT)
    eventually(lambda: daemon.json("queues")["queues"][0]["running"] == 0)
    assert set(api.bound()) == {"foreign"}
