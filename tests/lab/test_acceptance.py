"""`fleet test` on eight shaped Soft-RoCE nodes, on four leaves."""
import contextlib

import pytest

from lab.fabric import Fabric

pytestmark = pytest.mark.full
MEGABITS = 10


@pytest.fixture(scope="module")
def fabric():
    with Fabric(leaves=4) as started:
        started.start_for_tests(MEGABITS)
        yield started


@contextlib.contextmanager
def half_rate_port(fabric):
    fabric.shape(5, MEGABITS / 2)
    yield "port", "node5", ["below_ceiling"]
    fabric.shape(5, MEGABITS)


@contextlib.contextmanager
def lossy_spine_link(fabric):
    """Down to the leaf of the half-rate port."""
    link = fabric.link(3, 2, up=False)
    fabric.damage(link, "loss 5%")
    yield "link", "198.18.32.2 198.18.32.1", ["path_loss"]
    fabric.repair(link)


@contextlib.contextmanager
def dead_node(fabric):
    fabric.guest.run(f"kill -STOP {fabric.pids[2]}")
    yield "node", "127.0.0.2", []
    fabric.guest.run(f"kill -CONT {fabric.pids[2]}")


def suspects_in(result):
    return [(each["kind"], each["node"] or " ".join(each["hops"]), [ground["cause"] for ground in each["causes"]])
            for each in result["suspects"]]


def test_a_healthy_rack_passes_near_its_ceilings(fabric):
    code, result = fabric.fleet_test()
    assert (code, result["suspects"], result["untested"], result["notes"]) == (0, [], [], [])
    assert len(result["ports"]) == 8
    for port in result["ports"]:
        assert port["sent_bytes_per_second"] == pytest.approx(port["ceiling_bytes_per_second"], rel=0.1)


@pytest.mark.parametrize("faults, status", [
    pytest.param([half_rate_port], 1, marks=pytest.mark.release),
    pytest.param([lossy_spine_link], 1, marks=pytest.mark.release),
    pytest.param([dead_node], 3, marks=pytest.mark.release),
    ([half_rate_port, lossy_spine_link, dead_node], 1),
], ids=["port", "link", "node", "together"])
def test_each_fault_is_named_and_no_healthy_port(fabric, faults, status):
    with contextlib.ExitStack() as repairs:
        expected = [repairs.enter_context(fault(fabric)) for fault in faults]
        code, result = fabric.fleet_test()
    assert (suspects_in(result), code) == (expected, status), (fabric.folder / "test.log").read_text()
    assert {each["node"] for each in result["untested"]} <= {"127.0.0.2"}


@pytest.mark.release
def test_a_healthy_rack_passes_under_load_and_a_thin_fabric_does_not(fabric):
    # Three senders' larger messages would wait in so slow a link's queue for longer than a retransmission's time-out.
    code, result = fabric.fleet_test("--all-rails", "--across-leaves", "--incast=3", "--duration=10s", "--size=16KiB")
    assert (code, result["suspects"], result["untested"]) == (0, [], [])
    links = [fabric.link(leaf, spine, up=False) for leaf in fabric.leaves for spine in fabric.spines]
    for link in links:
        fabric.damage(link, f"rate {MEGABITS / 2}mbit limit 5000")
    _, result = fabric.fleet_test("--across-leaves", "--size=16KiB")
    for link in links:
        fabric.repair(link)
    assert {kind for kind, _, _ in suspects_in(result)} == {"link"}
    assert ("link", "", ["congestion"]) in suspects_in(result)


@pytest.mark.release
def test_a_slow_port_behind_a_deep_queue_is_named_and_not_taken_for_busy():
    with Fabric() as slow:
        slow.start_for_tests(6)
        slow.shape(5, 3)
        for _ in range(3):
            _, result = slow.fleet_test()
            # Behind so deep a queue Soft-RoCE sometimes rejects a write, probably one that it has sent again.
            rejected = any("remote invalid request" in pair["detail"] for pair in result["pairs"])
            assert result["untested"] == []
            assert suspects_in(result) in ([("port", "node5", ["below_ceiling"])],
                                           [("port", "node5", ["below_ceiling", *["probe_failed"] * rejected])])
