"""A real etcd and API server, with the Helm chart installed. The tests play the kubelet."""

import http.client
import json
import secrets
import ssl
import subprocess
import threading

from programs import ROOT, Program, eventually, free_port


class ControlPlane:
    def __init__(self, folder):
        self.folder, self.port, self.token = folder, free_port(), secrets.token_hex()
        self.local = threading.local()
        self.programs = []
        subprocess.run(
            ["openssl", "genrsa", "-out", folder / "key", "2048"], check=True, capture_output=True
        )
        (folder / "tokens").write_text(f"{self.token},admin,1,system:masters\n")
        client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.start(
            "etcd",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
        )
        self.server = self.start(
            "kube-apiserver",
            f"--etcd-servers={client}",
            f"--secure-port={self.port}",
            *SERVER_FLAGS.split(),
        )
        self.admin = self.write_kubeconfig("admin", self.token)

    def install_chart(self):
        eventually(self.is_ready)
        self.run(
            "helm",
            "install",
            "fairshare",
            ROOT / "charts/fairshare",
            "--namespace=fairshare",
            "--create-namespace",
        )
        token = self.run("kubectl", "create", "token", "fairshare", "--namespace=fairshare")
        self.service_account = self.write_kubeconfig("chart", token.strip())

    def start(self, name, *flags):
        self.programs.append(Program(self.folder / f"{name}.log", name, *flags))
        return self.programs[-1]

    def start_component(self, name, *flags):
        return self.start(
            name,
            f"--kubeconfig={self.admin}",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=100000",
            "--kube-api-burst=100000",
            *flags,
        )

    def stop(self):
        for program in reversed(self.programs):
            program.kill()

    def is_ready(self):
        try:
            return self.exchange("GET", "/readyz", None)[0] == 200
        except (OSError, http.client.HTTPException):
            self.local.connection = None
            return False

    def write_kubeconfig(self, name, token):
        cluster = {
            "server": f"https://127.0.0.1:{self.port}",
            "certificate-authority": "certs/apiserver.crt",
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}],
            "clusters": [{"name": "k", "cluster": cluster}],
            "users": [{"name": "u", "user": {"token": token}}],
        }
        (self.folder / name).write_text(json.dumps(config))
        return self.folder / name

    def run(self, program, *arguments):
        command = ["env", f"HOME={self.folder}", program, f"--kubeconfig={self.admin}", *arguments]
        return subprocess.check_output(command, text=True)

    def exchange(self, method, path, body):
        if not getattr(self.local, "connection", None):
            context = ssl.create_default_context(cafile=self.folder / "certs/apiserver.crt")
            self.local.connection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, context=context
            )
        kind = "merge-patch+json" if method == "PATCH" else "json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": f"application/{kind}"}
        self.local.connection.request(method, path, body and json.dumps(body), headers)
        response = self.local.connection.getresponse()
        return response.status, response.read()

    def call(self, method, path, body=None):
        status, text = self.exchange(method, path if path[0] == "/" else f"/api/v1/{path}", body)
        assert status < 300 or (status == 404 and method != "POST"), text
        return json.loads(text)

    def add_namespace(self, name):
        self.exchange("POST", "/api/v1/namespaces", {"metadata": {"name": name}})

    def add_node(self, name, labels=None, spec=None, **resources):
        resources = {"cpu": "4", "memory": "16Gi", "pods": "110", **resources}
        metadata = {"name": name, "labels": {"kubernetes.io/hostname": name, **(labels or {})}}
        self.call(
            "POST",
            "nodes",
            {"metadata": metadata, "spec": spec or {}, "status": {"capacity": resources}},
        )

    def add_pod(self, name, cpu="1", space="default", labels=None, metadata=None, **spec):
        body = {
            "metadata": {"name": name, "labels": labels or {}, **(metadata or {})},
            "spec": pod_spec(cpu, **spec),
        }
        return self.call("POST", f"namespaces/{space}/pods", body)

    def pods(self, space="default"):
        return self.call("GET", f"namespaces/{space}/pods")["items"]

    def pod(self, name, space="default"):
        return self.call("GET", f"namespaces/{space}/pods/{name}")

    def bound(self, space="default"):
        """The node of each pod that takes room."""
        return {
            pod["metadata"]["name"]: pod["spec"]["nodeName"]
            for pod in self.pods(space)
            if "nodeName" in pod["spec"] and pod["status"]["phase"] in ("Pending", "Running")
        }

    def terminating(self, space="default"):
        return {
            p["metadata"]["name"] for p in self.pods(space) if "deletionTimestamp" in p["metadata"]
        }

    def why(self, name, space="default"):
        """The reason and the message of its wait, or nothing."""
        conditions = self.pod(name, space)["status"].get("conditions", [])
        return "".join(
            f"{c['reason']}: {c['message']}" for c in conditions if c["status"] == "False"
        )

    def set_phase(self, name, phase, space="default"):
        status = {
            "phase": phase,
            "conditions": [{"type": "Ready", "status": str(phase == "Running")}],
        }
        self.call("PATCH", f"namespaces/{space}/pods/{name}/status", {"status": status})

    def guard(self, space, labels, pods):
        """Makes a disruption budget that lets none of so many pods go."""
        budgets = f"/apis/policy/v1/namespaces/{space}/poddisruptionbudgets"
        spec = {"minAvailable": pods, "selector": {"matchLabels": labels}}
        name = self.call("POST", budgets, {"metadata": {"generateName": "b"}, "spec": spec})[
            "metadata"
        ]["name"]
        counts = dict.fromkeys(("currentHealthy", "desiredHealthy", "expectedPods"), pods)
        self.call(
            "PATCH", f"{budgets}/{name}/status", {"status": {"observedGeneration": 1, **counts}}
        )

    def remove(self, name, space="default"):
        self.call("DELETE", f"namespaces/{space}/pods/{name}?gracePeriodSeconds=0")


BY_NAMESPACE = 'routing: [{to: "{requested}"}, {to: "{user}"}]\n'
SERVER_FLAGS = """
--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
--cert-dir=certs --token-auth-file=tokens --authorization-mode=RBAC
--service-account-issuer=https://localhost --service-account-key-file=key
--service-account-signing-key-file=key --service-cluster-ip-range=10.0.0.0/24
--disable-admission-plugins=ServiceAccount,TaintNodesByCondition,StorageObjectInUseProtection
--shutdown-watch-termination-grace-period=2s
"""


def queue_of(daemon, path):
    return next(q for q in daemon.json("queues")["queues"] if q["path"] == path)


def container(name="main", ports=(), **requests):
    limits = {kind: amount for kind, amount in requests.items() if "/" in kind}
    return {
        "name": name,
        "image": "none",
        "ports": list(ports),
        "resources": {"requests": requests, "limits": limits},
    }


def pod_spec(cpu="1", **spec):
    return {"schedulerName": "fairshare", "containers": [container(cpu=cpu)], **spec}
