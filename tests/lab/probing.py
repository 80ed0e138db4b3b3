"""Waiting for probe results in the guests."""
from typing import Any

from harness import wait_for
from lab.faults import LINK_RATE, heal
from lab.guests import Guest, Lab

BULK = ("message_rate", "message_rate_plain", "read_small", "write", "read")
QUICK: dict[str, Any] = {"thresholds": {"window": "5s", "hold": "2s"}, "probe": {"quiet_period": "1s", "budget": 1}}


def start_pair(lab: Lab, *flags: str, first_probes: bool = True) -> list[Guest]:
    """Both exporters on the shaped link. The second probes the first, which probes back if `first_probes`."""
    def start(guest: Guest) -> None:
        heal(guest)
        peers = guest.peer_flags()
        # A long interval leaves the host's turn free for the other guest.
        role = ["--probe.interval=1s", *peers] if first_probes or guest is lab.guests[1] else [peers[0]]
        guest.start_exporter(f"--expect-rate={LINK_RATE}", "--log.level=debug", *role, *flags, config=QUICK)

    if first_probes:
        lab.each(start)
    else:
        # In order, or the second may ask before the first listens, and rightly find it unreachable.
        for guest in lab.guests:
            start(guest)
    return lab.guests


def runs(guest: Guest, probe: str, peer: str = "loopback", result: str = "success") -> float:
    return guest.metrics().total("probe_runs_total", probe=probe, peer=peer, result=result)


def next_run(guest: Guest, probe: str, peer: str = "loopback", result: str = "success", count: int = 1) -> None:
    goal = runs(guest, probe, peer, result) + count
    wait_for(lambda: runs(guest, probe, peer, result) >= goal, f"{probe} to {peer}: {result}", 60 * count, 0.5)


def wait_for_reason(guest: Guest, probe: str, peer: str, reason: str) -> None:
    wait_for(lambda: guest.metrics().select("probe_problem_info", probe=probe, peer=peer, reason=reason),
             f"{probe} to {peer}: {reason}", 60, 0.5)


def megabits(guest: Guest, probe: str, peer: str = "loopback") -> float:
    return guest.metrics().total("probe_bandwidth_bytes_per_second", probe=probe, peer=peer) * 8e-6
