import json

from control_plane import BY_NAMESPACE, queue_of

from programs import eventually

PREEMPTING = BY_NAMESPACE + "preemption: {min_after: 0s, grace: 1s}\n"


def gang_of(size):
    return {
        "pod-group.scheduling.sigs.k8s.io/name": "gang",
        "pod-group.scheduling.sigs.k8s.io/min-available": str(size),
    }


def test_a_gang_of_two_sizes_starts_whole(api, start):
    for node in ("n1", "n2"):
        api.add_node(node)
    api.add_pod("foreign", "2", schedulerName="default-scheduler", nodeName="n2")
    start()
    groups = json.dumps([{"name": "head", "minMember": 1}, {"name": "workers", "minMember": 2}])

    def add(name, cpu):
        annotations = {
            "yunikorn.apache.org/task-groups": groups,
            "yunikorn.apache.org/task-group-name": "head" if name == "head" else "workers",
        }
        api.add_pod(
            name, cpu, labels={"applicationId": "ray"}, metadata={"annotations": annotations}
        )

    add("head", "1")
    add("worker-1", "3")
    assert "lacks 1 pod" in eventually(lambda: api.why("head"))
    add("worker-2", "3")
    assert eventually(lambda: api.why("worker-2")).startswith("Unschedulable")
    assert set(api.bound()) == {"foreign"}
    api.remove("foreign")
    eventually(lambda: set(api.bound()) == {"head", "worker-1", "worker-2"})


def test_a_pod_group_gives_the_size_of_its_gang(api, start):
    version = {
        "name": "v1beta1",
        "served": True,
        "storage": True,
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
    }
    definition = {
        "group": "scheduling.volcano.sh",
        "scope": "Namespaced",
        "names": {"plural": "podgroups", "kind": "PodGroup"},
        "versions": [version],
    }
    api.call(
        "POST",
        "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
        {"metadata": {"name": "podgroups.scheduling.volcano.sh"}, "spec": definition},
    )
    api.add_node("n1")
    start()
    member = {"annotations": {"scheduling.k8s.io/group-name": "train"}}
    api.add_pod("one", metadata=member)
    assert "no PodGroup named train" in eventually(lambda: api.why("one"))
    group = {
        "apiVersion": "scheduling.volcano.sh/v1beta1",
        "kind": "PodGroup",
        "metadata": {"name": "train"},
        "spec": {"minMember": 2},
    }
    api.call("POST", "/apis/scheduling.volcano.sh/v1beta1/namespaces/default/podgroups", group)
    eventually(lambda: "lacks 1 pod" in api.why("one"))
    api.add_pod("two", metadata=member)
    eventually(lambda: len(api.bound()) == 2)


def test_no_half_gang_stays_when_one_binding_is_refused(api, start):
    policies = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolic"
    rule = {
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods/binding"],
    }
    check = {"expression": "request.name != 'never' && (request.name != 'late' || request.dryRun)"}
    api.call(
        "POST",
        policies + "ies",
        {
            "metadata": {"name": "p"},
            "spec": {"matchConstraints": {"resourceRules": [rule]}, "validations": [check]},
        },
    )
    api.call(
        "POST",
        policies + "ybindings",
        {"metadata": {"name": "p"}, "spec": {"policyName": "p", "validationActions": ["Deny"]}},
    )
    api.add_node("n1")
    for name in ("never", "other"):
        api.add_pod(name, labels=gang_of(2))
    trial = (
        "POST",
        "/api/v1/namespaces/default/pods/never/binding?dryRun=All",
        {"metadata": {"name": "never"}, "target": {"name": "n1"}},
    )
    eventually(lambda: api.exchange(*trial)[0] >= 400)
    daemon, _ = start()
    assert "the binding of never was refused" in eventually(lambda: api.why("other"))
    assert not api.bound()

    api.remove("never")
    api.add_pod("late", labels=gang_of(2))
    assert eventually(api.terminating) == {"other"}
    api.remove("other")
    eventually(lambda: queue_of(daemon, "root")["running"] == 0)
    assert not api.bound()


def test_preemption_takes_every_part_of_a_gang(api, start):
    api.add_node("n1")
    for name, cpu in (("head", "1"), ("w1", "1500m"), ("w2", "1500m")):
        api.add_pod(name, cpu, "b", gang_of(3))
    start(PREEMPTING + "queues: [{name: a, min: {cpu: 1}}, {name: b}]")
    eventually(lambda: len(api.bound("b")) == 3)
    api.add_pod("claimant", space="a")
    eventually(lambda: api.terminating("b") == {"head", "w1", "w2"})


def test_a_budget_on_one_member_guards_its_whole_gang(api, start):
    api.add_node("n1")
    _, kube = start(PREEMPTING + "queues: [{name: a, min: {cpu: 4}}, {name: b}]")
    for name in ("master", "worker"):
        api.add_pod(name, "2", "b", {**gang_of(2), "kind": name})
    eventually(lambda: len(api.bound("b")) == 2)
    for name in ("master", "worker"):
        api.set_phase(name, "Running", "b")
    api.guard("b", {"kind": "master"}, 1)
    api.add_pod("claimant", "4", "a")
    eventually(lambda: "master may not be evicted" in kube.said())
    # Whatever follows from the refusal has happened by the time that this is answered.
    api.add_pod("later", "0", "a")
    eventually(lambda: "later" in api.bound("a"))
    assert not api.terminating("b")


def test_a_gang_that_is_larger_than_its_nodes_preempts_nobody(api, start):
    api.add_node("n1")
    api.add_pod("running", "4", "b", nodeName="n1")
    for name, cpu in (("head", "1"), ("w1", "2"), ("w2", "2")):
        api.add_pod(name, cpu, "a", gang_of(3))
    start(PREEMPTING + "queues: [{name: a, min: {cpu: 4}}, {name: b}]")
    eventually(lambda: "needs more cpu than its nodes have in all" in api.why("w1", "a"))
    assert not api.terminating("b")


def test_an_earlier_run_does_not_count_toward_a_gang(api, start):
    api.add_node("n1")
    for name in ("old-1", "old-2"):
        api.add_pod(name, labels=gang_of(2), nodeName="n1")
        api.set_phase(name, "Succeeded")
    for name in ("new-1", "new-2"):
        api.add_pod(name, "3", labels=gang_of(2))
    start()
    eventually(lambda: api.why("new-1") and api.why("new-2"))
    assert not api.bound()


def test_the_last_pod_of_a_job_does_not_wait_for_a_gang_that_has_finished(api, start):
    api.add_node("n1")
    job = {"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "1"}]}
    for name in ("first", "second"):
        api.add_pod(name, labels=gang_of(2), metadata=job, nodeName="n1")
        api.set_phase(name, "Succeeded")
    api.add_pod("last", labels=gang_of(2), metadata=job)
    start()
    assert set(eventually(api.bound)) == {"last"}


def test_spare_workers_do_not_stand_in_for_the_head(api, start):
    api.add_node("n1")
    groups = json.dumps([{"name": "head", "minMember": 1}, {"name": "w", "minMember": 2}])
    for name in ("w1", "w2", "w3"):
        marks = {
            "yunikorn.apache.org/task-groups": groups,
            "yunikorn.apache.org/task-group-name": "w",
        }
        api.add_pod(name, labels={"applicationId": "ray"}, metadata={"annotations": marks})
    start()
    assert "lacks 1 pod" in eventually(lambda: api.why("w1"))
    assert not api.bound()


def test_the_part_with_the_least_choice_chooses_first(api, start):
    api.add_node("n1", {"disk": "ssd"})
    api.add_node("n2", cpu="8")
    api.add_pod("a-giant", "64", labels=gang_of(3))
    api.add_pod("head", "2", labels=gang_of(3), nodeSelector={"disk": "ssd"})
    for name in ("w1", "w2"):
        api.add_pod(name, "2", labels=gang_of(3))
    start()
    eventually(lambda: set(api.bound()) == {"head", "w1", "w2"})


def test_members_of_one_size_keep_apart_if_one_avoids_the_other(api, start):
    for node in ("n1", "n2"):
        api.add_node(node)
    term = {
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchLabels": {"role": "w"}},
    }
    avoids = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    api.add_pod("server", labels=gang_of(2), affinity=avoids)
    api.add_pod("worker", labels={**gang_of(2), "role": "w"})
    start()
    eventually(lambda: set(api.bound().values()) == {"n1", "n2"})


def test_what_follows_the_loss_of_a_node_is_left_to_the_gangs_owner(api, start):
    for node in ("n1", "n2"):
        api.add_node(node)
    for name in ("g1", "g2"):
        api.add_pod(name, "3", labels=gang_of(2))
    daemon, _ = start()
    eventually(lambda: len(api.bound()) == 2)
    api.call("DELETE", "nodes/n1")
    eventually(lambda: len(daemon.json("nodes")["nodes"]) == 1)
    api.add_pod("later")
    eventually(lambda: "later" in api.bound())
    assert not api.terminating()
