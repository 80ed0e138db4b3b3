"""Each of the demo's faults raises its finding and clears after repair, and a healthy link raises none."""
import pytest

from harness import wait_for
from lab.faults import FAULTS, heal
from lab.probing import megabits, next_run, runs, start_pair

pytestmark = pytest.mark.full


def test_each_fault_raises_its_finding_and_clears(lab):
    _, guest = start_pair(lab, first_probes=False)

    def causes():
        return {finding["cause"] for finding in guest.findings()}

    def large_reads_alone_collapse():
        small = megabits(guest, "read_small", "guest1")
        assert megabits(guest, "read", "guest1") < small / 2
        assert small > 10 and megabits(guest, "read") > small

    def loss_is_in_the_result():
        wait_for(lambda: guest.metrics().total("probe_loss_events", peer="guest1") > 0, "loss in a result", 90, 1)
        for _ in range(2):
            next_run(guest, "read", "guest1")
            assert "large_transfer_collapse" not in causes()

    evidence = {"shallow-buffer": large_reads_alone_collapse, "loss": loss_is_in_the_result}
    next_run(guest, "read", "guest1")
    assert guest.metrics().total("probe_loss_events") == 0
    for name, fault in FAULTS.items():
        assert causes() == set(), f"before {name}"
        fault.apply(guest)
        wait_for(lambda: fault.cause in causes(), f"{name} to raise {fault.cause}", 90, 1)
        if name in evidence:
            evidence[name]()
        heal(guest)
        wait_for(lambda: not causes(), f"the findings of {name} to clear", 90, 1)
        assert f"finding {fault.cause}" in guest.exporter_log()


@pytest.mark.release
def test_fifty_healthy_rounds_raise_no_warning(lab):
    first, second = start_pair(lab, first_probes=False)
    next_run(second, "read", "guest1", count=50)
    assert runs(second, "read") >= 50
    for guest in (first, second):
        assert " warning: " not in guest.exporter_log() and " error: " not in guest.exporter_log()
