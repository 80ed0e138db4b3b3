"""A real Kubernetes control plane on loopback. Its pods run only if the lab's guests join it."""
import contextlib
import json
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from deploy import attempt, need, run
from deploy.chart import CHART
from harness import end, free_port, spawn, wait_for


# The first of the Services' addresses, at which pods find the API server. It lies in the guests' own network.
API_IN_GUESTS = "198.51.100.129"


class Cluster:
    def __init__(self, kubeconfig: Path, port: int) -> None:
        self.kubeconfig, self.port, self.authority = kubeconfig, port, kubeconfig.with_name("apiserver.crt")
        self.flag = f"--kubeconfig={kubeconfig}"
        self.kubectl_flags = (self.flag, f"--cache-dir={kubeconfig.with_name('cache')}")

    def kubectl(self, *arguments: str | Path, given: object = None) -> str:
        return run("kubectl", *self.kubectl_flags, *arguments, input=json.dumps(given))

    def create(self, *objects: object) -> None:
        self.kubectl("create", "-f-", given={"apiVersion": "v1", "kind": "List", "items": objects})

    def get(self, namespace: str, *what: str) -> Any:
        return json.loads(self.kubectl("get", "-n", namespace, *what, "-o", "json"))

    def helm(self, namespace: str, *arguments: str | Path, given: object = None) -> str:
        return run("helm", self.flag, "-n", namespace, *arguments, input=json.dumps(given))

    def install(self, namespace: str, values: object, chart: Path = CHART) -> str:
        """Or upgrades."""
        return self.helm(namespace, "upgrade", "--install", "--create-namespace", "rdmawatch", chart, "--values=-",
                         given=values)

    def condition(self, node: str) -> Any:
        conditions = self.get("default", f"node/{node}")["status"].get("conditions", [])
        return next((each for each in conditions if each["type"] == "RDMAFault"), {})

    def events(self, node: str) -> list[tuple[str, str]]:
        """rdmawatch's, in order."""
        found = self.get("default", "events", f"--field-selector=source=rdmawatch,involvedObject.name={node}")["items"]
        return [(event["type"], event["reason"])
                for event in sorted(found, key=lambda event: int(event["metadata"]["resourceVersion"]))]


@contextlib.contextmanager
def control_plane(folder: Path, schedules: bool = False) -> Iterator[Cluster]:
    store, gossip, port, token = f"http://127.0.0.1:{free_port()}", free_port(), free_port(), secrets.token_hex()
    key, tokens, kubeconfig = folder / "key", folder / "tokens", folder / "kubeconfig"
    run("openssl", "ecparam", "-genkey", "-noout", "-name", "prime256v1", "-out", key)
    tokens.write_text(f"{token},admin,1,system:masters\n")
    kubeconfig.touch(0o600)
    kubeconfig.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "test",
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "users": [{"name": "test", "user": {"token": token}}],
        "clusters": [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{port}",
                                                  "certificate-authority": str(folder / "apiserver.crt")}}]}))
    cluster = Cluster(kubeconfig, port)
    with contextlib.ExitStack() as running:
        def start(program: str, *flags: str) -> None:
            process = spawn([need(program), *flags], folder / f"{program}.log")
            running.callback(end, process)
            running.callback(process.kill)

        start("etcd", f"--data-dir={folder}/etcd", f"--listen-client-urls={store}", f"--advertise-client-urls={store}",
              f"--listen-peer-urls=http://127.0.0.1:{gossip}")
        start("kube-apiserver", f"--etcd-servers={store}", "--bind-address=127.0.0.1", f"--secure-port={port}",
              "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", f"--cert-dir={folder}",
              f"--token-auth-file={tokens}", "--authorization-mode=RBAC", "--allow-privileged",
              "--service-account-issuer=test", f"--service-account-key-file={key}",
              f"--service-account-signing-key-file={key}", "--service-cluster-ip-range=198.51.100.128/25",
              "--disable-admission-plugins=TaintNodesByCondition")
        wait_for(lambda: attempt("kubectl", *cluster.kubectl_flags, "get", "--raw=/readyz").returncode == 0,
                 f"the API server, whose log is in {folder}", 120, 0.5)
        start("kube-controller-manager", cluster.flag, "--secure-port=0", "--leader-elect=false",
              f"--root-ca-file={cluster.authority}",
              "--controllers=daemonset,endpointslice,serviceaccount,root-ca-cert-publisher")
        if schedules:
            start("kube-scheduler", cluster.flag, "--secure-port=0", "--leader-elect=false")
        yield cluster
