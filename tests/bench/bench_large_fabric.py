"""Localising on a simulated three-tier fabric of 10,000 ports, with the exporter's own choice of peers and flows."""
import statistics
import subprocess

from bench.comparison import at_most
from harness import BUILD


def main() -> None:
    lines = subprocess.check_output([BUILD / "tests/bin/large_fabric"], text=True).splitlines()
    trials = [[float(word) for word in line.split()[1:]] for line in lines[1:]]
    print(f"The default peers' flows pass {float(lines[0].split()[1]):.2%} of the links between switches.")
    print(f"With no fault: {trials[0][2]:.0f} suspects")
    for faults, least in ((1, 0.95), (3, 0.9)):
        own = [trial for trial in trials if trial[0] == faults]
        whole = sum(named == faults for _, named, *_ in own)
        print(f"{faults} at once: all named, and first, in {whole} of {len(own)} trials, with "
              f"{sum(trial[2] for trial in own):.0f} other suspects; target {least:.0%}: "
              + ("met" if whole >= least * len(own) else "MISSED"))
    print(f"Seconds to take the evidence from the ledgers: median {statistics.median(each[3] for each in trials):.2f}")
    seconds = [trial[4] for trial in trials]
    print(f"Seconds to localise: median {statistics.median(seconds):.2f}")
    print(at_most("  worst", max(seconds), 5))
