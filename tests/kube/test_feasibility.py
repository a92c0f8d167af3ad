"""Of random pods, we must bind just those that the real kube-scheduler would, where it would."""

import os
import random

import pytest
from control_plane import container

from programs import eventually

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NODES = [f"n{number}" for number in range(6)]


def some(dice, make, most=2):
    return [make() for _ in range(dice.randint(1, most))]


def random_terms(dice):
    def expression():
        operator = dice.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
        values = dice.sample("123", {"In": 2, "NotIn": 1, "Gt": 1, "Lt": 1}.get(operator, 0))
        return {"key": dice.choice(["zone", "size"]), "operator": operator, "values": values}

    by_name = {
        "matchFields": [
            {
                "key": "metadata.name",
                "operator": dice.choice(["In", "NotIn"]),
                "values": [dice.choice(NODES)],
            }
        ]
    }
    return {
        "nodeSelectorTerms": some(
            dice,
            lambda: (
                by_name if dice.random() < 0.2 else {"matchExpressions": some(dice, expression)}
            ),
        )
    }


def add_nodes_and_volumes(api, dice):
    for name in NODES:
        labels = {key: dice.choice("123") for key in ("zone", "size") if dice.random() < 0.8}
        taint = {
            "key": dice.choice("xy"),
            "value": dice.choice("12"),
            "effect": dice.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"]),
        }
        spec = {
            "unschedulable": dice.random() < 0.15,
            "taints": [taint] if dice.random() < 0.4 else [],
        }
        resources = {
            "cpu": dice.choice(["2500m", "8"]),
            "memory": dice.choice(["2G", "8Gi"]),
            "pods": dice.choice(["2", "110", "110"]),
            "nvidia.com/gpu": dice.choice("028"),
            "example.org/fpga": dice.choice("02"),
            "ephemeral-storage": "1e10",
        }
        api.add_node(name, labels, spec, **resources)
    for name in ("v0", "v1", "v2"):
        size = {"accessModes": ["ReadWriteOnce"]}
        volume = {
            **size,
            "capacity": {"storage": "1Gi"},
            "local": {"path": "/v"},
            "nodeAffinity": {"required": random_terms(dice)},
        }
        for term in volume["nodeAffinity"]["required"]["nodeSelectorTerms"]:
            if term.pop("matchFields", None):
                term["matchExpressions"] = [{"key": "zone", "operator": "Exists"}]
        api.call("POST", "persistentvolumes", {"metadata": {"name": name}, "spec": volume})
        claim = {**size, "volumeName": name, "resources": {"requests": {"storage": "1Gi"}}}
        metadata = {"name": name, "annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
        api.call(
            "POST",
            "namespaces/default/persistentvolumeclaims",
            {"metadata": metadata, "spec": claim},
        )


def random_spec(dice):
    names = iter(range(100))

    def random_container():
        amounts = {
            "cpu": ["100m", "0.5", "1200m"],
            "memory": ["500M", "1Gi"],
            "ephemeral-storage": ["3G"],
        }
        requests = {
            kind: dice.choice(choices) for kind, choices in amounts.items() if dice.random() < 0.5
        }
        requests |= {
            kind: "1" for kind in ("nvidia.com/gpu", "example.org/fpga") if dice.random() < 0.1
        }
        return container(f"c{next(names)}", **requests)

    def toleration():
        key = dice.choice(["x", "y", "node.kubernetes.io/unschedulable", ""])
        how = (
            {"operator": "Exists"}
            if not key or dice.random() < 0.5
            else {"value": dice.choice("12")}
        )
        return {"key": key, "effect": dice.choice(["", "NoSchedule", "NoExecute"]), **how}

    against = {
        "topologyKey": dice.choice(["kubernetes.io/hostname", "zone"]),
        "labelSelector": {"matchLabels": {"team": dice.choice("abcd")}},
    }
    parts = [
        {
            "initContainers": some(
                dice, lambda: random_container() | dice.choice([{}, {"restartPolicy": "Always"}]), 3
            )
        },
        {"runtimeClassName": "heavy"},
        {"nodeSelector": {"zone": dice.choice("123")}},
        {"tolerations": some(dice, toleration, 3)},
        {
            "volumes": [
                {"name": "v", "persistentVolumeClaim": {"claimName": f"v{dice.randrange(3)}"}}
            ]
        },
    ]
    spec = {key: value for part in parts if dice.random() < 0.3 for key, value in part.items()}
    affinities = {
        "nodeAffinity": {REQUIRED: random_terms(dice)},
        "podAntiAffinity": {REQUIRED: [against]},
    }
    spec["affinity"] = {key: value for key, value in affinities.items() if dice.random() < 0.3}
    spec["containers"] = some(dice, random_container)
    if dice.random() < 0.3:
        port = {
            "containerPort": 80,
            "hostPort": 80,
            "protocol": dice.choice(["TCP", "UDP"]),
            "hostIP": dice.choice(["", "127.0.0.1", "127.0.0.2"]),
        }
        spec["containers"][0]["ports"] = [port]
    return spec


def pinned(spec, node):
    return {
        **spec,
        "nodeSelector": {**spec.get("nodeSelector", {}), "kubernetes.io/hostname": node},
    }


def verdict(api, name, **pod):
    """Its node, or None."""

    def decided():
        return api.pod(name)["spec"].get("nodeName") or (api.why(name) and "nowhere")

    api.add_pod(name, **pod)
    node = eventually(decided)
    return None if node == "nowhere" else node


@pytest.mark.parametrize(
    "seed",
    [
        0,
        *(
            pytest.param(seed, marks=pytest.mark.slow)
            for seed in range(1, int(os.environ.get("SEEDS", 8)))
        ),
    ],
)
def test_we_agree_with_kube_scheduler(api, start, seed):
    dice = random.Random(seed)
    api.exchange(
        "POST",
        "/apis/node.k8s.io/v1/runtimeclasses",
        {"metadata": {"name": "heavy"}, "handler": "h", "overhead": {"podFixed": {"cpu": "700m"}}},
    )
    add_nodes_and_volumes(api, dice)
    theirs = api.start_component("kube-scheduler")
    start()
    found = []
    try:
        for number in range(40):
            spec, labels = random_spec(dice), {"team": dice.choice("abcd")}
            if dice.random() < 0.3:
                spec = pinned(spec, dice.choice(NODES))
            node = verdict(api, f"ours-{number}", labels=labels, **spec)
            why = api.why(f"ours-{number}")
            api.remove(f"ours-{number}")
            twin = {**(pinned(spec, node) if node else spec), "schedulerName": "default-scheduler"}
            assert verdict(api, f"twin-{number}", labels=labels, **twin) == node, (
                spec,
                why,
                api.why(f"twin-{number}"),
            )
            found.append(node)
            if not node or dice.random() < 0.5:
                api.remove(f"twin-{number}")
    finally:
        theirs.kill()
    assert None in found
    assert any(found)
