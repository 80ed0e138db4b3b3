"""Peer probes beside perftest on the lab's shaped link, and a known delay in the round trip."""
import json
import shlex
import statistics
from typing import Any

from harness import RDMAWATCH
from lab.faults import heal
from lab.guests import Guest, Lab
from lab.perftest import perftest_megabits
from lab.probing import QUICK

ROUNDS = 3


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
            print(f"{operation}: rdmawatch {statistics.median(row[0] for row in results):.2f} Mb/s, "
                  f"ib_{operation}_bw {statistics.median(row[1] for row in results):.2f} Mb/s, "
                  f"median ratio {statistics.median(mine / peer for mine, peer in results):.3f} (target 0.95 to 1.05)")

        trips: dict[int, list[float]] = {0: [], 5: []}
        for _ in range(ROUNDS):
            for delay, seen in trips.items():
                client.shape(f"netem delay {delay}ms")
                seen.append(probe_once(client, "--no-peer.bulk")["latency"]["round_trip_seconds"] * 1e3)
        plain, delayed = statistics.median(trips[0]), statistics.median(trips[5])
        print(f"round trip: {plain:.2f} ms, and {delayed:.2f} ms with 5 ms added: {delayed - plain:.2f} ms more")
