"""The chart and the plain manifests against a real API server and its controllers."""
import base64
import json
import re
import shutil

import pytest

from deploy import DEPLOY, attempt
from deploy.chart import EXTRAS, MODES, PRODUCTION, values
from deploy.cluster import control_plane
from harness import RDMAWATCH, end, free_port, spawn, wait_for

pytestmark = pytest.mark.full
NODES = {"plain": None, "nvidia": "nvidia.com/gpu", "amd": "amd.com/gpu",
         "control": "node-role.kubernetes.io/control-plane"}


def operator_kind(kind, version="v1"):
    """Takes any fields: the Prometheus Operator's own definitions are not at hand."""
    plural, group = kind.lower() + ("es" if kind.endswith("s") else "s"), "monitoring.coreos.com"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural},
                     "versions": [{"name": version, "served": True, "storage": True, "schema": schema}]}}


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


def test_the_notes_end_with_what_is_off_and_the_production_values_turn_it_all_on(cluster):
    plain = cluster.install("plain", {}).partition("Off or blind")[2]
    assert {"mode", "gather.workloads", "gather.lldp", "prometheusRule.enabled", "dashboards.enabled"} <= set(
        re.findall(r": set ([\w.]+)=", plain))
    # Only some of the operator's kinds are there so far.
    [off] = cluster.install("production", PRODUCTION).partition("Off or blind")[2].splitlines()[1:]
    assert "several notifications: install the Prometheus Operator" in off

    cluster.create(operator_kind("Prometheus"), operator_kind("AlertmanagerConfig", "v1alpha1"))
    cluster.kubectl("wait", "--for=condition=Established", "crd", "--all")
    cluster.create({"apiVersion": "monitoring.coreos.com/v1", "kind": "Prometheus", "metadata": {"name": "main"},
                    "spec": {"podMonitorSelector": {"matchLabels": {"release": "stack"}}, "ruleSelector": {}}})
    assert cluster.install("production", PRODUCTION).rstrip().endswith("Nothing is off.")
    monitor, rules, _ = (cluster.get("production", f"{kind}/rdmawatch")["metadata"]["labels"]
                         for kind in ("podmonitor", "prometheusrule", "alertmanagerconfig"))
    assert (monitor.get("release"), rules.get("release")) == ("stack", None)
    assert set(pods_by_node(cluster, "production")) == {"plain", "nvidia", "amd"}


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


def bind(cluster, namespace, node):
    """As the scheduler would. Returns the pod's name."""
    pod = pods_by_node(cluster, namespace)[node]
    cluster.create({"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod, "namespace": namespace},
                    "target": {"kind": "Node", "name": node}})
    return pod


def test_the_service_lists_a_node_that_is_not_ready(cluster):
    cluster.install("listed", {"mode": "privileged"})
    pod = bind(cluster, "listed", "nvidia")
    cluster.kubectl("patch", "-n", "listed", f"pod/{pod}", "--subresource=status", "-p", json.dumps({"status": {
        "phase": "Running", "podIP": "192.0.2.7", "conditions": [{"type": "Ready", "status": "False"}]}}))
    listed, = wait_for(lambda: [item for item in cluster.get("listed", "endpointslices")["items"] if item["endpoints"]],
                       "an endpoint", 60, 0.5)
    assert listed["ports"][0]["port"] == 14792
    # Cluster DNS publishes the endpoints that are marked ready.
    assert [(entry["addresses"], entry["conditions"]["ready"]) for entry in listed["endpoints"]] == [
        (["192.0.2.7"], True)]


@pytest.fixture(scope="module")
def account(cluster, tmp_path_factory):
    """What the kubelet would mount in the pod on the node `plain`."""
    folder = tmp_path_factory.mktemp("account")
    cluster.install("acting", {"nodeCondition": {"enabled": True}})
    (folder / "token").write_text(cluster.kubectl(
        "create", "token", "rdmawatch", "-n", "acting", "--bound-object-kind=Pod",
        f"--bound-object-name={bind(cluster, 'acting', 'plain')}"))
    shutil.copy(cluster.authority, folder / "ca.crt")
    for node in ("plain", "amd"):
        cluster.kubectl("patch", f"node/{node}", "--subresource=status", "-p",
                        json.dumps({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}))
    return folder


def test_the_pods_token_changes_one_condition_of_one_node_and_nothing_else(cluster, account):
    def refusal(*arguments, given=None):
        return attempt("kubectl", *cluster.kubectl_flags, f"--token={(account / 'token').read_text().strip()}",
                       *arguments, "--dry-run=server", input=json.dumps(given)).stderr

    def patch(node, change, *flags):
        return refusal("patch", f"node/{node}", "--subresource=status", *flags, "-p", json.dumps(change))

    def event(node):
        return refusal("create", "--validate=false", "-f-", given={
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": "a", "namespace": "default"},
            "involvedObject": {"kind": "Node", "name": node}})

    own = {"status": {"conditions": [{"type": "RDMAFault", "status": "True"}]}}
    wait_for(lambda: "only for the node that it runs on" in patch("amd", own), "the policy to hold", every=0.5)
    assert patch("plain", own) == event("plain") == ""
    assert "only for the node that it runs on" in event("amd")
    for change in ({"status": {"conditions": [{"type": "Ready", "status": "False"}]}}, {"status": {"conditions": None}},
                   {"status": {"capacity": {"cpu": "9"}}}, {"metadata": {"labels": {"a": "b"}}},
                   {"metadata": {"labels": None}}, {"metadata": {"annotations": {"a": "b"}}}):
        assert "nothing but its own condition" in patch("plain", change), change
    assert "orbidden" in refusal("patch", "node/plain", "-p", json.dumps({"spec": {"unschedulable": True}}))


def test_the_condition_follows_the_gate_and_outlasts_a_reboot(cluster, account, start_exporter, host, tmp_path):
    def becomes(status):
        wait_for(lambda: cluster.condition("plain").get("status") == status, f"the condition to be {status}")
        return cluster.condition("plain")

    def boot():
        exporter = start_exporter("--no-probes", "--gate.after=0s", *host, f"--web.listen-address={address}")
        keepers.append(spawn([RDMAWATCH, "node-condition", "plain", f"--url={address}", "--interval=200ms",
                              "--grace=1s", f"--service-account={account}"], tmp_path / "keeper.log",
                             env={"KUBERNETES_SERVICE_HOST": "127.0.0.1",
                                  "KUBERNETES_SERVICE_PORT": str(cluster.port)}))
        return exporter

    address, keepers = f"127.0.0.1:{free_port()}", []
    state = tmp_path / "host/sys/class/infiniband/mlx4_0/ports/2/state"
    try:
        exporter = boot()
        becomes("False")
        state.write_text("1: DOWN\n")
        assert becomes("True").items() >= {"reason": "PortDown", "message": "port_down on mlx4_0:2"}.items()
        exporter.stop()
        becomes("Unknown")
        wait_for(lambda: len(cluster.events("plain")) == 2, "its event")
        end(keepers[0])
        assert keepers[0].returncode == 0
        assert boot().status()["status"] == "ok", "the exporter itself has forgotten"
        becomes("True")
        state.write_text("4: ACTIVE\n")
        becomes("False")
        wait_for(lambda: len(cluster.events("plain")) == 4, "an event for each change")
    finally:
        for keeper in keepers:
            end(keeper)
        print((tmp_path / "keeper.log").read_text())
    assert cluster.events("plain") == [("Warning", "PortDown"), ("Warning", "NotWatched"), ("Warning", "PortDown"),
                                       ("Normal", "NoFault")]
    node = cluster.get("default", "node/plain")
    assert {each["type"] for each in node["status"]["conditions"]} == {"Ready", "RDMAFault"}
    assert not node["spec"].get("unschedulable")
