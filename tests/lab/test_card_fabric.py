"""Path probes as real cards send them, as datagrams through libmlx5, across the leaf-spine fabric."""
import json
import time

import pytest

from harness import ROOT, wait_for
from harness.exporter import get
from lab.fabric import CAUSES, CardFabric

pytestmark = pytest.mark.release
# DSCP 26 leads to the priority that has PFC, and 2 is the ECN bit.
TRAFFIC_CLASS = 26 * 4 + 2


@pytest.fixture(scope="module")
def fabric():
    with CardFabric() as started:
        started.start_lldpd("leaf3")
        started.start_all("--probe.inhibit-file=/run/out/secret", "--probe.interval=5s", "--scrape.deadline=20s")
        started.await_traces()
        yield started


def flows_of(node):
    return [flow for path in json.loads(get(f"{node.url}/api/v1/paths"))["paths"] for flow in path["flows"]]


def test_a_datagram_has_its_flows_source_port_a_learnt_class_and_its_real_length(fabric):
    frames = json.loads(fabric.guest.run(f"ip netns exec leaf1 python3 {ROOT}/tests/lab/sniff_roce.py port1 500"))
    # IP, UDP, the two transport headers, the packet's number, the payload and the CRC.
    assert {(frame["class"], frame["length"]) for frame in frames} == {
        (TRAFFIC_CLASS, 20 + 8 + 20 + 4 + payload + 4) for payload in (16, 4096)}
    assert fabric.nodes[1].status()["ports"][0]["probe_class"]["reason"] == "priority 3 has PFC"
    ports = {frame["source_port"] for frame in frames}
    assert len(ports) > 4
    wait_for(lambda: ports <= {0xc000 | flow["label"] for node in fabric.nodes.values() for flow in flows_of(node)},
             "their rounds to end", every=1)


def test_a_switch_is_known_by_lldp(fabric):
    wait_for(lambda: fabric.nodes[6].metrics().value("port_neighbor_info", switch="leaf3", switch_port="port2"), "it")


@pytest.mark.parametrize("kind", ["loss 5%", "mtu", "full"])
def test_fleet_status_names_a_link_and_what_is_wrong_with_it(fabric, kind):
    assert fabric.suspects() == []
    with fabric.fault(fabric.link(3, 2, up=False), kind):
        [suspect] = wait_for(fabric.suspects, "a suspect", 240, 2)
    assert (suspect["kind"], suspect["cause"]) == ("link", CAUSES[kind])
    assert set(suspect["hops"]) == {"198.18.32.2", "198.18.32.1"}
    # A fault that ends as soon as it has lasted long enough to be named may come and go for a few answers.
    wait_for(lambda: not any(fabric.suspects() or time.sleep(2) for _ in range(6)), "the repair to show", 120, 2)


def test_a_round_trip_by_the_cards_clocks_is_the_links_delay(fabric):
    def delayed():
        return [trip for flow in flows_of(fabric.nodes[1]) if (trip := flow.get("round_trip_seconds", 0)) > 0.02]

    fabric.damage(fabric.cable(1), "delay 20ms")
    wait_for(lambda: len(delayed()) >= 8, "flows to meet the delay", 120, 2)
    assert min(delayed()) < 0.03
