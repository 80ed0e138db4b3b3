"""How often eight ports' counters/ files and ethtool statistics are read. On mlx5 each is a firmware command."""
import contextlib
import ctypes
import os
import select
import statistics
import struct
import tempfile
import time
from collections import Counter
from pathlib import Path

from bench.bench_cost import PROGRAM
from bench.bench_scrape import Subject, start_node_exporter
from bench.comparison import at_most
from harness import cpu_seconds, wait_for
from harness.exporter import Exporter
from hosts.make_host import load, make_host

# One bulk round on each port.
SECONDS, SCRAPE_EVERY = 300, 15
IN_ACCESS, IN_OPEN, IN_ISDIR = 0x1, 0x20, 0x40000000


class Reads:
    """Counts reads from outside, with inotify, so that it holds for any program."""

    def __init__(self) -> None:
        self.libc = ctypes.CDLL(None)
        self.descriptor: int = self.libc.inotify_init1(os.O_CLOEXEC)
        self.watches: dict[int, tuple[str, str]] = {}
        self.counts: Counter[tuple[str, str]] = Counter()

    def watch(self, title: str, host: Path) -> None:
        folders = [(path, "counters", IN_ACCESS) for path in host.glob("sys/class/infiniband/*/ports/*/counters")]
        for path, kind, event in [*folders, (host / "ethtool", "ethtool", IN_OPEN)]:
            self.watches[self.libc.inotify_add_watch(self.descriptor, bytes(path), event)] = title, kind

    def count_until(self, end: float) -> None:
        while select.select([self.descriptor], [], [], max(0, end - time.monotonic()))[0]:
            events = os.read(self.descriptor, 1 << 20)
            while events:
                watch, mask, _, length = struct.unpack_from("iIII", events)
                name, events = events[16:16 + length].rstrip(b"\0"), events[16 + length:]
                # An overflow has no watch, and so fails here.
                title, kind = self.watches[watch]
                self.counts[title, kind] += not mask & IN_ISDIR and (kind == "counters" or name.endswith(b".txt"))


def main() -> None:
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as running:
        folder = Path(name)
        job = folder / "job"
        job.touch()
        busy, quiet, theirs = "under a job", "--no-probes, ethtool off", "node_exporter"
        cases: dict[str, list[str]] = {
            busy: [f"--probe.inhibit-file={job}"], "under a job, never scraped": [f"--probe.inhibit-file={job}"],
            "idle, with loopback rounds": [], quiet: ["--no-probes", "--no-collector.ethtool"], theirs: []}
        subjects, reads = {}, Reads()
        hosts = {title: make_host(load("healthy-eight-rail"), folder / title) for title in cases}
        for title, flags in cases.items():
            if title == theirs:
                subjects[title] = start_node_exporter(running, folder, title, hosts[title], 8)
                continue
            exporter = Exporter(folder / f"{title}.log", *hosts[title], *flags, program=PROGRAM)
            running.callback(exporter.stop)
            subjects[title] = Subject(title, exporter.process.pid, exporter.address, 8, "identity")
        for title, subject in subjects.items():
            wait_for(subject.scrape, title)
            reads.watch(title, folder / title)
        print(f"Counting for {SECONDS} s", flush=True)
        start, ratios = time.monotonic(), []
        for due in range(SCRAPE_EVERY, SECONDS + 1, SCRAPE_EVERY):
            before = [cpu_seconds(subjects[title].pid) for title in (quiet, theirs)]
            reads.count_until(start + due)
            for title, subject in subjects.items():
                if "never" not in title:
                    subject.scrape()
            ratios.append((cpu_seconds(subjects[quiet].pid) - before[0])
                          / (cpu_seconds(subjects[theirs].pid) - before[1]))
        reads.count_until(time.monotonic())
    print(f"{f'a second, scraped every {SCRAPE_EVERY} s':32}{'counters/':>10}{'ethtool':>9}")
    for title in cases:
        print(f"{title:32}{reads.counts[title, 'counters'] / SECONDS:10.1f}"
              f"{reads.counts[title, 'ethtool'] / SECONDS:9.2f}")
    print(at_most("Reads of counters/ under a job", reads.counts[busy, "counters"] / SECONDS, 16))
    print(at_most("ethtool dumps under a job", reads.counts[busy, "ethtool"] / SECONDS, 0.6))
    print(at_most("CPU at this pace over node_exporter's", statistics.median(ratios), 0.5))
