"""Peer probes beside perftest on the lab's shaped link, and a known delay in the round trip."""
import json
import shlex
from typing import Any

from bench.comparison import WITHIN_5_PERCENT, compared
from harness import RDMAWATCH
from lab.faults import heal
from lab.guests import Guest, Lab
from lab.perftest import perftest_megabits, perftest_round_trip
from lab.probing import QUICK

ROUNDS = 3
LATENCY_ROUNDS = 9


def probe_once(guest: Guest, *flags: str) -> dict[str, Any]:
    """One round of `check` to the other guest, by probe."""
    command = [str(RDMAWATCH), "check", "--json", "--window=500ms", *guest.peer_flags(), *flags]
    (port,) = json.loads(guest.attempt(shlex.join(command), 120)[1])["ports"]
    return {probe["probe"]: probe for probe in port["probes"] if probe["peer"] != "loopback"}


def main() -> None:
    with Lab() as lab:
        server, client = lab
        lab.each(heal)
        server.start_exporter(server.peer_flags()[0], config=QUICK)
        pairs: dict[str, list[tuple[float, float]]] = {"write": [], "read": []}
        for _ in range(ROUNDS):
            ours = probe_once(client)
            for operation, results in pairs.items():
                theirs = perftest_megabits(server, client, f"ib_{operation}_bw -s 131072 -t 4 -n 64")
                results.append((ours[operation]["bytes_per_second"] * 8e-6, theirs))
        for operation, results in pairs.items():
            print(f"{operation}:", compared(results, ("rdmawatch", f"ib_{operation}_bw"), "Mb/s", WITHIN_5_PERCENT))

        trips: dict[int, list[tuple[float, float]]] = {0: [], 5: []}
        for _ in range(LATENCY_ROUNDS):
            for delay, results in trips.items():
                client.shape(f"netem delay {delay}ms")
                mine = probe_once(client, "--no-peer.bulk")["latency"]["round_trip_seconds"]
                results.append((mine * 1e3, perftest_round_trip(server, client) * 1e3))
        for delay, results in trips.items():
            print(f"latency with {delay} ms added:", compared(results, ("rdmawatch", "ib_read_lat"), "ms"))
