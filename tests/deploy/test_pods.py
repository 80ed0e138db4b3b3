"""The chart's pods under runc in the lab, with the build's own program. test_image.py does it with the image."""
import json
import urllib.error

import pytest

from deploy.chart import only, pod_of, render, values
from harness import wait_for
from harness.exporter import get
from lab.probing import QUICK, runs, wait_for_reason

pytestmark = pytest.mark.full
CONFIG = QUICK | {"probe": QUICK["probe"] | {"interval": "2s"}}


def test_passive_mode_reads_everything_and_answers_its_health_checks(lab, make_node):
    guest, objects = lab.guests[0], render(values("passive", pcieSettings={"enabled": True}))
    node = make_node(guest)
    node.start_pod(objects)
    guest.wait_until_ready()
    for check in ("livenessProbe", "readinessProbe"):
        assert get(guest.url + pod_of(objects)["containers"][0][check]["httpGet"]["path"])
    metrics = guest.metrics()
    assert {labels["collector"]: value for labels, value in metrics.select("collector_success")} == dict.fromkeys(
        ("sysfs", "ethtool", "pcie"), 1)
    assert "CPU0" in node.read("/host/proc/interrupts"), "Soft-RoCE has none of its own, but a card would"
    assert metrics.value("port_up") == 1 and metrics.value("probes_enabled") == 0
    assert metrics.total("pcie_config_denied") == 0 and metrics.select("pcie_max_payload_bytes")


def test_the_sidecar_reads_the_kernel_log_with_the_capabilities_that_the_chart_gives_it(lab, make_node):
    guest = lab.guests[0]
    make_node(guest).start_pod(render(values("passive", gather={"transceivers": True, "kernelLog": True})))
    guest.wait_until_ready()
    wait_for(lambda: all(guest.metrics().value("collector_success", collector=name) == 1
                         for name in ("modules", "kernel_log")), "the sidecar's files")
    guest.run("echo '<3>infiniband rxe0: rcfw timedout' >/dev/kmsg")
    assert [each["cause"] for each in wait_for(guest.findings, "a finding")] == ["driver_fault"]


def test_the_probing_modes_find_each_other_by_node_name_and_obey_the_inhibit_file(lab, make_node):
    first, second = lab
    listed = {"list": {"peers.json": json.dumps([{"targets": [first.ip, second.ip]}])}}
    charts = {first: render(values("devicePlugin", config=CONFIG)),
              second: render(values("privileged", config=CONFIG, peers={"existingConfigMap": "list"}))}
    assert only(charts[first], "Service")["spec"]["clusterIP"] == "None"
    lab.each(lambda guest: (make_node(guest).start_pod(charts[guest], listed), guest.wait_until_ready()))
    for guest, peer in ((first, "node-guest2"), (second, "node-guest1")):
        wait_for(lambda: runs(guest, "latency", peer) and runs(guest, "write"), f"probes in {guest.name}", 90, 1)
        assert not runs(guest, "write", peer)
    first.run("touch /run/rdmawatch/inhibit")
    wait_for_reason(first, "write", "loopback", "inhibited")


def test_a_web_configuration_is_mounted_and_checked_by_tcp(lab, make_node):
    guest, objects = lab.guests[0], render(values("passive", web={"existingSecret": "web"}))
    container = pod_of(objects)["containers"][0]
    assert "tcpSocket" in container["livenessProbe"] and "tcpSocket" in container["readinessProbe"]
    # Shaped like a bcrypt hash; no password fits it.
    users = {"basic_auth_users": {"prometheus": "$2y$04$" + "." * 53}}
    make_node(guest).start_pod(objects, {"web": {"web.yml": json.dumps(users)}})
    wait_for(lambda: "is listening" in guest.exporter_log(), "it to listen")
    with pytest.raises(urllib.error.HTTPError, match="401"):
        get(f"{guest.url}/-/healthy")
