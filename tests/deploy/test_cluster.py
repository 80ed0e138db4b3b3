"""The chart and the plain manifests against a real API server and its controllers."""
import base64
import json

import pytest

from deploy import DEPLOY
from deploy.chart import EXTRAS, MODES, values
from deploy.cluster import control_plane
from harness import wait_for

pytestmark = pytest.mark.full
NODES = {"plain": None, "nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu",
         "control": "node-role.kubernetes.io/control-plane"}


def operator_kind(kind):
    """Takes any fields: the Prometheus Operator's own definitions are not at hand."""
    plural, group = f"{kind.lower()}s", "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                     "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}]}}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as running:
        running.create(*map(operator_kind, ("PodMonitor", "PrometheusRule")), *(
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": {"kubernetes.io/os": "linux"}},
             "spec": {"taints": [{"key": taint, "value": "present", "effect": "NoSchedule"}] * bool(taint)}}
            for name, taint in NODES.items()))
        running.kubectl("wait", "--for=condition=Established", "crd", "--all")
        yield running


def pods_by_node(cluster, namespace):
    """Waits until the DaemonSet's controller has made its pods, and the API server has admitted them."""
    def made():
        pods = cluster.get(namespace, "pods")["items"]
        return len(pods) >= 3 and pods

    return {pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
            ["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]: pod["metadata"]["name"]
            for pod in wait_for(made, f"pods in {namespace}", 60, 0.5)}


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_installs_and_gets_a_pod_on_each_gpu_node(cluster, mode):
    cluster.install(mode.lower(), values(mode, peers={"existingSecret": ""}, web={"existingSecret": "web"}, **EXTRAS))
    assert set(pods_by_node(cluster, mode.lower())) == {"plain", "nvidia", "amd"}


@pytest.mark.parametrize("mode", ["passive", "device-plugin", "privileged"])
def test_the_plain_manifests_are_accepted(cluster, mode):
    cluster.kubectl("apply", "-f-", given={"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "rdmawatch"}})
    assert "daemonset.apps/rdmawatch created" in cluster.kubectl(
        "apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-k", DEPLOY / "kubernetes" / mode)


def test_the_generated_secret_survives_upgrades_and_rotation(cluster):
    def secret(namespace="kept"):
        return base64.b64decode(cluster.get(namespace, "secret/rdmawatch-peers")["data"]["secret"]).decode()

    for namespace in ("kept", "other"):
        cluster.install(namespace, {"mode": "privileged"})
    first = secret()
    assert len(first) == 64 and first != secret("other")
    cluster.install("kept", {"mode": "privileged", "peers": {"bulk": True}, "probes": {"trafficClass": 106}})
    assert secret() == first

    both = f"{first}\nanother-secret-of-some-length"
    cluster.kubectl("patch", "-n", "kept", "secret/rdmawatch-peers", "-p", json.dumps({"stringData": {"secret": both}}))
    for given in ({"mode": "privileged"}, {"mode": "passive"}, {"mode": "privileged"},
                  {"mode": "privileged", "peers": {"existingSecret": "rdmawatch-peers"}}):
        cluster.install("kept", given)
        assert secret() == both


def test_the_service_lists_a_node_that_is_not_ready(cluster):
    cluster.install("listed", {"mode": "privileged"})
    pod = pods_by_node(cluster, "listed")["nvidia"]
    cluster.create({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod, "namespace": "listed"},
                    "target": {"kind": "Node", "name": "nvidia"}})
    cluster.kubectl("patch", "-n", "listed", f"pod/{pod}", "--subresource=status", "-p", json.dumps({"status": {
        "phase": "Running", "podIP": "192.0.2.7", "conditions": [{"type": "Ready", "status": "False"}]}}))
    listed, = wait_for(lambda: [item for item in cluster.get("listed", "endpointslices")["items"] if item["endpoints"]],
                       "an endpoint", 60, 0.5)
    assert listed["ports"][0]["port"] == 14792
    # Cluster DNS publishes the endpoints that are marked ready.
    assert [(entry["addresses"], entry["conditions"]["ready"]) for entry in listed["endpoints"]] == [
        (["192.0.2.7"], True)]
