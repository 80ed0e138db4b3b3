"""A fault on the link reaches Alertmanager's receiver as the right alert, and resolves after repair."""
import re

import pytest

from dashboards import hurried_rules
from dashboards.alertmanager import Alertmanager
from harness import wait_for
from harness.prometheus import Prometheus
from lab.faults import FAULTS, LINK_RATE, heal
from lab.probing import QUICK, next_run

pytestmark = pytest.mark.release


@pytest.fixture
def alertmanager(lab, tmp_path):
    def start(guest):
        heal(guest)
        role = ["--probe.interval=1s", *guest.peer_flags()] if guest.name == "guest2" else guest.peer_flags()[:1]
        # A finding has to hold for as long as a round takes, and a collapsed read takes seconds.
        guest.start_exporter(f"--expect-rate={LINK_RATE}", *role,
                             config=QUICK | {"thresholds": {"window": "5s", "hold": "20s"}})

    lab.each(start)
    with Alertmanager(tmp_path) as started, Prometheus(
            tmp_path, {guest.name: guest.address for guest in lab},
            rule_files=[str(hurried_rules(tmp_path))],
            alerting={"alertmanagers": [{"static_configs": [{"targets": [started.address]}]}]}):
        yield started


def test_faults_are_notified_and_resolve(lab, alertmanager):
    guest = lab.guests[1]

    def notice(name, status):
        return wait_for(lambda: next((alert for alert in alertmanager.notified
                                      if (alert["labels"]["alertname"], alert["status"]) == (name, status)), None),
                        f"{name} to be {status}", 180, 0.5)

    def left():
        return [(alert["alertname"], alert["instance"]) for alert in alertmanager.uninhibited()]

    next_run(guest, "read", "guest1")
    assert alertmanager.notified == []

    FAULTS["link-down"].apply(guest)
    down = notice("RdmaPortDown", "firing")
    assert down["labels"] == {"alertname": "RdmaPortDown", "severity": "critical", "job": "rdmawatch",
                              "instance": "guest2", "device": "rxe0", "port": "1"}
    assert down["annotations"]["summary"] == "guest2 rxe0:1 is down or missing. Ports up on the node: 0."
    heal(guest)
    notice("RdmaPortDown", "resolved")
    assert {alert["fingerprint"] for alert in alertmanager.notified} == {down["fingerprint"]}

    FAULTS["shallow-buffer"].apply(guest)
    collapse = notice("RdmaLargeTransferCollapse", "firing")
    assert re.match(r"guest2 rxe0:1: large transfers with guest1 collapse\. Large reads reach [\d.]+[kM]b/s and small "
                    r"ones [\d.]+Mb/s", collapse["annotations"]["summary"])
    assert left() == [("RdmaLargeTransferCollapse", "guest2")]
    heal(guest)
    notice("RdmaLargeTransferCollapse", "resolved")
