"""The image and the chart under a real kubelet and containerd. The tests are one story, and run in order."""
import json
import re
import shutil
from pathlib import Path

import pytest

from dashboards import RULES
from deploy import attempt, kubelet, run
from deploy.chart import PRODUCTION, RESOURCE
from deploy.cluster import API_IN_GUESTS, control_plane
from harness import RDMAWATCH, wait_for
from harness.prometheus import Prometheus
from lab import released
from lab.guests import Lab, Machine
from lab.probing import runs

pytestmark = pytest.mark.release
FAULT = ("Warning", "PortDown")
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")
RELEASED_VALUES = {"mode": "devicePlugin", "devicePlugin": {"resources": [RESOURCE]}, "minReadySeconds": 5,
                   "image": {"repository": "localhost/rdmawatch", "tag": "released", "pullPolicy": "Never"},
                   "nodeCondition": {"enabled": True, "interval": "3s"}, "config": {"thresholds": {"hold": "10s"}}}
VALUES = RELEASED_VALUES | {"image": RELEASED_VALUES["image"] | {"tag": "latest"},
                            "config": RELEASED_VALUES["config"] | {"gate": {"after": "10s"}},
                            "gather": dict.fromkeys(("transceivers", "kernelLog", "workloads", "lldp"), True)}


def image_of(buildah, name, files, *configuration):
    container = buildah("from", "scratch")
    root = Path(buildah("mount", container))
    for inside, source in files.items():
        (root / inside.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, root / inside.lstrip("/"))
    buildah("config", *configuration, container)
    buildah("commit", "--rm", container, name)
    return name


@pytest.fixture(scope="module")
def images(buildah, image, tmp_path_factory):
    """The released program gets this machine's libraries, which saves building its package."""
    folder, program = tmp_path_factory.mktemp("images"), released.build() / "rdmawatch"
    provider = next(LIBRARIES.glob("libibverbs/librxe-*.so"))
    (folder / "host.conf").write_text("multi on\n")
    # The program opens libibverbs at run time, so only the provider lists it.
    files = {path: path for path in (*re.findall(r"(/\S+) \(", run("ldd", program, provider)), str(provider),
                                     "/etc/libibverbs.d/rxe.driver")}
    files |= {"/usr/libexec/rdmawatch/ipc-lock/rdmawatch": program, "/usr/bin/rdmawatch": program,
              "/etc/host.conf": folder / "host.conf"}
    names = (image_of(buildah, kubelet.PAUSE, {"/sleep": "/bin/busybox"}, '--entrypoint=["/sleep", "86400"]'),
             image_of(buildah, "localhost/rdmawatch:released", files, "--user=65532"), "localhost/rdmawatch:latest")
    for number, name in enumerate(names):
        buildah("push", name, f"docker-archive:{folder}/{number}.tar:{name}")
    yield sorted(folder.glob("*.tar"))
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def cluster(images, tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster"), schedules=True) as running:
        yield running


@pytest.fixture(scope="module")
def nodes(cluster, images, tmp_path_factory):
    with Lab(machine=Machine(2560, (f"{API_IN_GUESTS}:443", cluster.port))) as lab:
        try:
            kubelet.prepare(lab.folder, cluster)
            lab.each(lambda guest: kubelet.join(guest, images))
            wait_for(lambda: [node["status"].get("allocatable", {}).get(RESOURCE)
                              for node in cluster.get("default", "nodes")["items"]] == ["8", "8"],
                     "both nodes, with the plugin's devices", 240, 2)
            yield lab.guests
        finally:
            logs = tmp_path_factory.mktemp("logs")
            for guest in lab:
                guest.attempt(f"tail -n 200 /var/log/pods/*/*/*.log >/run/out/{guest.name}-pods.log")
            (logs / "pods.txt").write_text(cluster.kubectl("describe", "pods", "--all-namespaces"))
            for log in lab.folder.glob("*.log"):
                shutil.copy(log, logs)


def roll_out(cluster, values, **options):
    cluster.install("watch", values, **options)

    def done():
        daemons = cluster.get("watch", "daemonset/rdmawatch")
        status = daemons["status"]
        return status.get("observedGeneration") == daemons["metadata"]["generation"] and (
            status.get("updatedNumberScheduled") == status.get("numberAvailable") == 2)

    wait_for(done, "the rollout", 400, 3)


def probe_each_other(nodes):
    for guest, other in (nodes, nodes[::-1]):
        before = runs(guest, "latency", other.name)
        wait_for(lambda: runs(guest, "latency", other.name) > before, f"{guest.name} to probe its peer", 120, 2)


def pods_of(cluster):
    return {pod["metadata"]["uid"] for pod in cluster.get("watch", "pods")["items"]}


def becomes(cluster, node, status):
    wait_for(lambda: cluster.condition(node).get("status") == status, f"{node}'s condition to be {status}", 120, 2)
    return cluster.condition(node)


def test_a_rolling_upgrade_from_the_released_chart_raises_no_alert(cluster, nodes, tmp_path):
    roll_out(cluster, RELEASED_VALUES, chart=released.unpack(tmp_path) / "deploy/helm/rdmawatch")
    probe_each_other(nodes)
    old = pods_of(cluster)
    # The shipped rules, with their real waits.
    with Prometheus(tmp_path, {guest.name: guest.address for guest in nodes}, rule_files=[str(RULES)]) as prometheus:
        wait_for(lambda: len(prometheus.query("port:rdmawatch_rate:now or instance:rdmawatch_peer_name:info")) >= 2,
                 "the rules to run", 120, 2)
        roll_out(cluster, VALUES)
        assert not old & pods_of(cluster)
        probe_each_other(nodes)
        wait_for(lambda: prometheus.query("timestamp(instance:rdmawatch_peer_name:info) > scalar(max("
                                          "process_start_time_seconds)) + 45") and not prometheus.query("ALERTS"),
                 "the rules to have seen the new pods, and no alert to be pending", 300, 3)
        assert prometheus.query("min_over_time(up[1h]) == 0"), "Prometheus saw the exporters go"
        assert prometheus.query('max_over_time(ALERTS{alertstate="firing"}[1h])') == []
    assert [(cluster.condition(guest.name)["status"], cluster.events(guest.name)) for guest in nodes] == [
        ("False", [])] * 2


def test_each_container_has_only_what_the_chart_gives_it(nodes):
    guest = nodes[0]
    assert {name: guest.metrics().value("collector_success", collector=name)
            for name in ("modules", "kernel_log", "workloads", "lldp")} == dict.fromkeys(
        ("modules", "kernel_log", "workloads", "lldp"), 1)
    held = guest.run("""for pid in $(grep -lx rdmawatch /proc/[0-9]*/comm | cut -d/ -f3); do
        awk '/^(Uid|CapEff|Seccomp):/ { printf "%s ", $2 }' /proc/$pid/status
        ls /proc/$pid/root/run/secrets/kubernetes.io/serviceaccount/token 2>/dev/null | wc -l; done""")
    net_admin, net_raw, ipc_lock, syslog = (1 << bit for bit in (12, 13, 14, 34))
    assert {(int(user), int(capabilities, 16), seccomp, token)
            for user, capabilities, seccomp, token in map(str.split, held.splitlines())} == {
        (65532, ipc_lock, "2", "0"), (65533, 0, "2", "1"), (0, net_admin | net_raw | syslog, "2", "0")}


def test_another_pods_traffic_shows_under_its_name(cluster, nodes):
    container = {"name": "train", "image": "localhost/rdmawatch:latest", "imagePullPolicy": "Never",
                 "command": "rdmawatch-load run --size=64 --rate=0.001Mb/s --duration=10m --wait=events".split(),
                 "resources": {"limits": {RESOURCE: 1}}}
    cluster.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trainer-0"}, "spec": {
        "nodeName": "guest1", "hostNetwork": True, "terminationGracePeriodSeconds": 1, "containers": [container]}})
    wait_for(lambda: nodes[0].metrics().value("port_workload_queue_pairs", kind="pod", namespace="default",
                                              name="trainer-0"), "the pod's queue pairs", 120, 2)
    cluster.kubectl("delete", "pod/trainer-0")


def test_a_link_that_goes_down_sets_its_own_nodes_condition_and_a_silence_or_repair_clears_it(cluster, nodes):
    pods = pods_of(cluster)
    wait_for(lambda: float(nodes[1].run("cut -d' ' -f1 /proc/uptime")) > 300, "the time for links to train", 330, 5)
    nodes[1].run("ip link set wire down")
    assert becomes(cluster, "guest2", "True")["message"] == "port_down on rxe0:1"
    wait_for(nodes[0].findings, "the other node to notice", 120, 2)
    cluster.install("watch", VALUES | {"silences": [{
        "node": "guest2", "device": "rxe0", "port": 1, "cause": "port_down", "reason": "why", "until": "2100-01-05"}]})
    assert "1 silenced" in becomes(cluster, "guest2", "False")["message"]
    cluster.install("watch", VALUES)
    becomes(cluster, "guest2", "True")
    nodes[1].repair()
    becomes(cluster, "guest2", "False")
    wait_for(lambda: len(cluster.events("guest2")) == 4, "an event for each change")
    assert cluster.events("guest2") == [FAULT, ("Normal", "NoFault")] * 2
    assert cluster.events("guest1") == [] and pods_of(cluster) == pods
    assert "unschedulable" not in json.dumps(cluster.get("default", "nodes"))


def replace_pod(cluster, guest):
    cluster.kubectl("delete", "pods", "--namespace=watch", f"--field-selector=spec.nodeName={guest.name}")
    wait_for(lambda: " of 1 port" in (line := guest.gate()[1]) or "rxe0" in line, "the new pod", 300, 2)


def test_a_link_that_is_slow_after_a_boot_sets_no_condition_and_a_new_pod_clears_none(cluster, nodes):
    guest = nodes[1]
    kubelet.restart_containerd(guest, uptime=100)
    replace_pod(cluster, guest)
    guest.run("ip link set wire down")
    try:
        wait_for(lambda: guest.gate() == (2, "unknown: just booted, port_down on rxe0:1"), "the gate to wait", 60, 2)
        wait_for(lambda: any(each["lasted_seconds"] > 30 for each in guest.findings()), "the fault to last", 60, 2)
        assert cluster.condition("guest2")["status"] != "True" and cluster.events("guest2").count(FAULT) == 2

        wait_for(lambda: cluster.condition("guest2")["status"] == "True", "the time for links to train to end", 240, 3)
        events = cluster.events("guest2")
        replace_pod(cluster, guest)
        # With no last line to go by, so this is the node's memory.
        assert guest.gate() == (1, "port_down on rxe0:1")
        wait_for(lambda: guest.status()["ports_steady_seconds"] > 20, "the sidecar to have asked", 60, 2)
        assert cluster.condition("guest2")["status"] == "True"
        assert ("Normal", "NoFault") not in cluster.events("guest2")[len(events):]
    finally:
        guest.repair()
    becomes(cluster, "guest2", "False")


def test_the_hosts_own_libibverbs_can_be_mounted_as_the_manual_says(cluster, nodes):
    files = {"verbs": LIBRARIES / "libibverbs.so.1", "provider": next(LIBRARIES.glob("libibverbs/librxe-*.so"))}
    roll_out(cluster, VALUES | {
        "updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}},
        "extraVolumes": [{"name": name, "hostPath": {"path": str(at), "type": "File"}} for name, at in files.items()],
        "extraVolumeMounts": [{"name": name, "mountPath": str(at), "readOnly": True} for name, at in files.items()]})
    probe_each_other(nodes)
    mapped = nodes[0].run("""for pid in $(grep -lx rdmawatch /proc/[0-9]*/comm | cut -d/ -f3); do
        grep -Eo '/.*(libibverbs.so|librxe).*' /proc/$pid/maps | sort -u | sed "s,^,/proc/$pid/root," | xargs -r md5sum
        done""")
    assert sorted(mapped.split()[::2]) == sorted(run("md5sum", *files.values()).split()[::2])


def test_the_production_values_leave_nothing_off_or_blind(cluster, nodes):
    at_once = {"updateStrategy": {"rollingUpdate": {"maxUnavailable": 2}}}
    roll_out(cluster, PRODUCTION | at_once | {"image": VALUES["image"]})
    probe_each_other(nodes)
    said = attempt(RDMAWATCH, "fleet", "status", *(guest.address for guest in nodes)).stdout
    assert "2 of 2 nodes answered" in said and "OFF OR BLIND" not in said, said
    assert [guest.status().get("lacking") for guest in nodes] == [None] * 2
