"""`fleet test` beside perftest in the lab, on 32 exporters with eight fake ports each, and in simulation."""
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.comparison import WITHIN_5_PERCENT, at_most, compared
from fleets.rack import Rack, rail_node
from harness import BUILD
from lab.faults import LINK_RATE, heal
from lab.guests import Lab
from lab.load import fleet_test, megabits_of, serve
from lab.perftest import perftest_megabits

RUNS, SEEDS = 3, 10


def on_fake_nodes() -> None:
    # Links this slow leave two cores time for 16 pairs, and a probe still ends by its duration.
    specs = [rail_node(number, 8, "0.5 Gb/sec (1X SDR)") for number in range(32)]
    with tempfile.TemporaryDirectory() as folder, Rack(Path(folder), specs) as rack:
        results = [rack.test()[1] for _ in range(RUNS)]
    print("32 fake nodes:", ", ".join(f"{each['status']} in {each['rounds']} rounds" for each in results))
    print(at_most("  median seconds", statistics.median(each["seconds"] for each in results), 60))


def in_simulation() -> None:
    print("Simulated, with 100 ms to set up each probe; with faults, 1% of the ports are slow and a link is lossy.")
    for nodes in (32, 128, 1024):
        for slow, lossy in ((0, 0), (round(nodes * 8 / 100), 1)):
            trials = [[float(word) for word in subprocess.check_output(
                [BUILD / "tests/bin/large_rack", *map(str, (nodes, slow, lossy, seed))]).split()]
                for seed in range(SEEDS)]
            rounds, seconds, own, named, others, untested = zip(*trials)
            print(f"{nodes} nodes, {slow + lossy} faults: {statistics.median(rounds):g} rounds "
                  f"(at most {max(rounds):g}) in {statistics.median(seconds):.0f} s, "
                  f"and {statistics.median(own):.1f} s to plan and judge; "
                  f"over {SEEDS} runs {sum(named):g} named, {sum(others):g} other suspects, {sum(untested):g} untested")


def beside_perftest() -> None:
    with Lab() as lab:
        client, server = lab
        lab.each(heal)
        lab.each(lambda guest: serve(guest, flags=f"--expect-rate={LINK_RATE}"))
        pairs: dict[str, list[tuple[float, float]]] = {"write": [], "read": []}
        for _ in range(RUNS):
            ours = {each["probe"]: each for each in fleet_test(lab.guests)["pairs"]}
            for operation, figures in pairs.items():
                figures.append((megabits_of(ours[operation]),
                                perftest_megabits(server, client, f"ib_{operation}_bw -s 131072 -t 4 -n 32")))
    for operation, figures in pairs.items():
        print(f"{operation}:", compared(figures, ("fleet test", f"ib_{operation}_bw"), "Mb/s", WITHIN_5_PERCENT))


def main() -> None:
    beside_perftest()
    on_fake_nodes()
    in_simulation()
