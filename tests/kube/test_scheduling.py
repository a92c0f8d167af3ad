import re
import urllib.request
from collections import Counter
from pathlib import Path
from textwrap import dedent

from control_plane import BY_NAMESPACE, container, pod_spec, queue_of

from programs import eventually, free_port


def test_two_queues_of_real_jobs_get_three_to_one(api, start):
    jobs = api.start_component("kube-controller-manager", "--controllers=job")
    for space in ("a", "b"):
        spec = {
            "parallelism": 20,
            "completions": 1000,
            "template": {"spec": pod_spec(restartPolicy="Never")},
        }
        api.call(
            "POST",
            f"/apis/batch/v1/namespaces/{space}/jobs",
            {"metadata": {"name": "job"}, "spec": spec},
        )
    eventually(lambda: len(api.pods("a")) == len(api.pods("b")) == 20)
    for node in range(4):
        api.add_node(f"n{node}")
    daemon, _ = start(BY_NAMESPACE + "queues: [{name: a, weight: 3}, {name: b}]")
    # Whoever is first gets the empty cluster, and the shares hold once pods have ended.
    for _ in range(3):
        eventually(lambda: len(api.bound("a")) + len(api.bound("b")) == 16)
        eventually(
            lambda: all(
                queue_of(daemon, f"root.{space}")["demand"].get("cpu") == 20 for space in "ab"
            )
        )
        counts = {space: len(api.bound(space)) for space in "ab"}
        for space, name in [(s, pod) for s in "ab" for pod in api.bound(s)]:
            api.set_phase(name, "Succeeded", space)
            eventually(lambda s=space: queue_of(daemon, f"root.{s}")["demand"].get("cpu") == 20)
    assert counts == {"a": 12, "b": 4}
    assert [app["name"] for app in daemon.json("apps")["apps"]] == ["job", "job"]
    jobs.kill()
    for space in "ab":
        api.call("DELETE", f"/apis/batch/v1/namespaces/{space}/jobs?propagationPolicy=Background")
        for pod in api.pods(space):
            api.call(
                "PATCH",
                f"namespaces/{space}/pods/{pod['metadata']['name']}",
                {"metadata": {"finalizers": None}},
            )


def test_a_label_names_the_queue_unless_that_bars_the_namespace(api, start):
    api.add_node("n1")
    daemon, _ = start(
        BY_NAMESPACE + "queues: [{name: a, submit: {users: [a]}}, {name: b}, {name: open}]"
    )
    api.add_pod("plain", space="a")
    api.add_pod("ours", space="b", labels={"fairshare/queue": "open"})
    api.add_pod("yunikorn", space="b", labels={"yunikorn.apache.org/queue": "root.open"})
    api.add_pod("barred", space="b", labels={"fairshare/queue": "a", "namespace": "a"})
    assert "may not submit to root.a" in eventually(lambda: api.why("barred", "b"))
    eventually(lambda: set(api.bound("b")) == {"ours", "yunikorn"})
    assert {app["name"]: app["queue"] for app in daemon.json("apps")["apps"]} == {
        "plain": "root.a",
        "ours": "root.open",
        "yunikorn": "root.open",
    }

    daemon.queue_file.write_text(BY_NAMESPACE + "queues: [{name: a}, {name: b}, {name: open}]")
    eventually(lambda: "barred" in api.bound("b"))


def test_a_waiting_pod_says_why_and_only_a_lack_of_room_calls_for_nodes(api, start):
    api.add_node("n1")
    api.add_pod("foreign", "3", schedulerName="default-scheduler", nodeName="n1")
    port = free_port()
    daemon, _ = start(
        BY_NAMESPACE + "queues: [{name: default}, {name: a, max: {cpu: 0}}]",
        f"--probes=127.0.0.1:{port}",
    )
    api.add_pod("first", "1")
    eventually(lambda: "first" in api.bound())
    api.add_pod("second", "1")
    api.add_pod("capped", "1", "a")
    api.add_pod("gated", "0", schedulingGates=[{"name": "example.org/gate"}])
    api.add_pod(
        "spread",
        "0",
        topologySpreadConstraints=[
            {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}
        ],
    )

    assert eventually(lambda: api.why("second")).startswith("Unschedulable: ")
    words = daemon.json("explain", "default/second")["reasons"][0]["text"]
    eventually(lambda: api.run("kubectl", "describe", "pod", "second").count(words) > 0)
    assert eventually(lambda: api.why("capped", "a")).startswith("Queued: ")
    assert "spec.topologySpreadConstraints" in eventually(lambda: api.why("spread"))
    assert set(api.bound()) == {"foreign", "first"}
    assert (
        urllib.request.build_opener(urllib.request.ProxyHandler({}))
        .open(f"http://127.0.0.1:{port}/readyz")
        .status
        == 200
    )

    api.remove("foreign")
    api.call("PATCH", "namespaces/default/pods/gated", {"spec": {"schedulingGates": None}})
    eventually(lambda: set(api.bound()) == {"first", "second", "gated"})


def test_a_cordon_drains_a_node_and_a_deleted_node_goes(api, start):
    api.add_node("n1", spec={"unschedulable": True}, **{"nvidia.com/gpu": "2"})
    daemon, _ = start()
    api.add_pod("waits", containers=[container(**{"nvidia.com/gpu": "2"})])
    assert "a cordon rules out 1 node" in eventually(lambda: api.why("waits"))
    assert "drained" in daemon.run("nodes")
    api.call("PATCH", "nodes/n1", {"spec": {"unschedulable": False}})
    eventually(api.bound)
    assert queue_of(daemon, "root")["usage"]["gpu"] == 2
    api.call("DELETE", "nodes/n1")
    eventually(lambda: not daemon.json("nodes")["nodes"])


def test_a_higher_class_goes_first(api, start):
    for name, value in (("low", 1_000_000), ("high", 1_000_000_000)):
        api.call(
            "POST",
            "/apis/scheduling.k8s.io/v1/priorityclasses",
            {"metadata": {"name": name}, "value": value},
        )
    api.add_node("n1")
    api.add_pod("running", "4", nodeName="n1")
    start()
    for name in ("low", "high"):
        api.add_pod(name, "4", priorityClassName=name)
        eventually(lambda name=name: api.why(name))
    api.remove("running")
    assert set(eventually(api.bound)) == {"high"}


def test_replicas_that_avoid_each_other_get_a_node_each(api, start):
    for node in range(5):
        api.add_node(f"n{node}")
    start()
    term = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"applicationId": "web"}},
    }
    for pod in range(6):
        api.add_pod(
            f"p{pod}",
            labels={"applicationId": "web"},
            affinity={
                "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
            },
        )
    eventually(lambda: len(api.bound()) == 5)
    (left,) = {f"p{pod}" for pod in range(6)} - set(api.bound())
    eventually(lambda: "anti-affinity rules out 5 nodes" in api.why(left))
    assert len(set(api.bound().values())) == 5


def test_a_guarantee_is_won_back_from_running_pods_that_no_budget_guards(api, start):
    api.add_node("n1")
    for name in ("free-1", "free-2", "guarded-1", "guarded-2"):
        api.add_pod(name, space="b", labels={"kind": name[:-2]}, nodeName="n1")
        api.set_phase(name, "Running", "b")
    api.guard("b", {"kind": "guarded"}, 2)
    daemon, kube = start(
        BY_NAMESPACE
        + "preemption: {min_after: 0s, grace: 1s}\nqueues: [{name: a, min: {cpu: 3}}, {name: b}]"
    )
    eventually(lambda: queue_of(daemon, "root.b")["running"] == 4)
    for pod in range(3):
        api.add_pod(f"p{pod}", space="a")
    eventually(lambda: api.terminating("b") == {"free-1", "free-2"})
    eventually(
        lambda: (
            "guarded-1 may not be evicted" in kube.said()
            and "guarded-2 may not be evicted" in kube.said()
        )
    )
    assert not api.bound("a")
    for name in ("free-1", "free-2"):
        api.remove(name, "b")
    eventually(lambda: len(api.bound("a")) == 2)
    assert Counter(api.bound("b").values()) == {"n1": 2}
    assert queue_of(daemon, "root.b")["preempted"] == 2


def test_cancelling_an_app_evicts_its_pods_and_a_failure_is_in_the_history(api, start):
    api.add_node("n1")
    daemon, _ = start()
    for name in ("unwanted", "broken"):
        api.add_pod(name)
    eventually(lambda: len(api.bound()) == 2)
    daemon.run("cancel", "default/unwanted")
    assert eventually(api.terminating) == {"unwanted"}
    end = {
        "name": "main",
        "image": "none",
        "imageID": "",
        "ready": False,
        "restartCount": 0,
        "state": {"terminated": {"exitCode": 7}},
    }
    api.call(
        "PATCH",
        "namespaces/default/pods/broken/status",
        {"status": {"phase": "Failed", "containerStatuses": [end]}},
    )
    eventually(lambda: "status 7" in daemon.run("allocations", "default/broken"))


def test_a_running_pod_is_taken_over_once_a_queue_takes_it(api, start):
    api.add_node("n1")
    api.add_pod("running", "4", "b", nodeName="n1")
    daemon, kube = start(BY_NAMESPACE + "queues: [{name: a}]")
    eventually(lambda: "counts in no queue" in kube.said())
    daemon.queue_file.write_text(BY_NAMESPACE + "queues: [{name: a}, {name: b}]")
    daemon.run("config", "reload")
    eventually(lambda: queue_of(daemon, "root.b")["running"] == 1)
    eventually(lambda: daemon.json("nodes")["nodes"][0]["capacity"]["cpu"] == 4)


def test_resources_that_no_pod_wants_take_no_kind(api, start):
    api.add_node("n1", **{f"example.org/device-{n:02}": "1" for n in range(20)})
    start()
    api.add_pod("plain")
    eventually(api.bound)
    api.add_pod("last", containers=[container(**{"example.org/device-19": "1"})])
    eventually(lambda: "last" in api.bound())


def test_it_can_stand_in_for_another_scheduler(api, start):
    api.add_node("n1")
    api.add_pod("theirs", schedulerName="yunikorn")
    api.add_pod("ray", schedulerName="volcano")
    api.add_pod("ours")
    start("queues: [{name: default}]", "--also-as", "volcano")
    eventually(lambda: set(api.bound()) == {"ray", "ours"})


def test_the_charts_queues_keep_each_namespace_in_its_own(api, start):
    api.add_node("n1")
    values = Path(__file__).parents[2] / "charts/fairshare/values.yaml"
    daemon, _ = start(dedent(re.search(r"queues: \|\n((  .*\n)+)", values.read_text())[1]))
    api.add_pod("first", space="a")
    eventually(lambda: api.bound("a"))
    api.add_pod("guest", space="b", labels={"fairshare/queue": "root.namespaces.a"})
    api.add_pod("worker", space="b", labels={"queue": "emails"})
    eventually(lambda: queue_of(daemon, "root.namespaces")["running"] == 3)
    assert queue_of(daemon, "root.namespaces.b")["running"] == 2
