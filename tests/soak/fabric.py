"""The soak on the leaf-spine fabric, with path probes, the nodes' memory, the gatherer, the gate and fleet commands."""
import contextlib
import functools
import json
import random
import shutil
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from harness import RDMAWATCH
from lab.fabric import Fabric
from lab.guests import Machine
from soak.node import Watched, scraping
from soak.verdict import COUNTS, Check, NodeRecord, Usage, floor, judge_memory, judge_node

# As under a job, the nodes' own bulk probes give way; `fleet test` lifts that for its turn.
INHIBIT_FILE = "/run/inhibit"
FLAGS = ("--probe.interval=5s", "--path.gathered=/run/gathered", f"--probe.inhibit-file={INHIBIT_FILE}")
# glibc keeps up to 240 KB of freed memory for each thread. That fills slowly, and would look like a leak.
NO_THREAD_CACHE = "GLIBC_TUNABLES=glibc.malloc.tcache_count=0"


class FabricSoak:
    """The first node's exporter and the gatherer are never ended, so that what they leak adds up."""

    def __init__(self, fabric: Fabric, seed: int, note: Callable[[str, dict[str, Any]], None]) -> None:
        self.fabric, self.guest, self.dice = fabric, fabric.guest, random.Random(seed)
        self.guest.run(f"touch {INHIBIT_FILE}")
        fabric.start_lldpd("leaf1")
        gatherer = self.guest.start(f"{RDMAWATCH} gather /run/gathered", "/run/out/gatherer.log")
        for node in fabric.nodes:
            self.start(node)
        fabric.start_all()
        self.exporters = {number: Watched(f"node{number}", self.guest, endpoint,
                                          functools.partial(fabric.pids.__getitem__, number), note)
                          for number, endpoint in fabric.nodes.items()}
        self.lasting = [self.exporters[1], Watched("gatherer", self.guest, self.guest, lambda: gatherer, note)]
        self.done: Counter[str] = Counter()
        self.unnoticed: list[str] = []
        self.wrongly_out: list[str] = []

    def start(self, node: int) -> None:
        self.guest.run(f"mkdir -p /run/state{node}")
        self.fabric.start(node, *FLAGS, f"--path.state=/run/state{node}", environment=NO_THREAD_CACHE)

    def taken_out(self) -> set[int]:
        self.done["gates"] += len(self.fabric.nodes)
        return {number for number, node in self.fabric.nodes.items() if subprocess.run(
            [RDMAWATCH, "check", "--gate", "--url", node.address], capture_output=True).returncode == 1}

    def watch(self, seconds: float, until: Callable[[Any], object], at_fault: int | None = None) -> bool:
        """Asks the fleet and every gate, until the condition holds of the fleet's report."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for process in self.lasting:
                process.measure()
            self.wrongly_out += [f"node{number}" for number in self.taken_out() - {at_fault}]
            self.done["fleet status"] += 1
            if until(json.loads(self.fabric.fleet_status("--json").stdout)):
                return True
            time.sleep(3)
        return False

    def expect(self, fault: str, shows: Callable[[Any], object], at_fault: int | None = None) -> None:
        print(f"{self.lasting[0].now():6.0f} s  {fault}", flush=True)
        if not self.watch(150, shows, at_fault):
            self.unnoticed.append(fault)

    def other_node(self) -> int:
        return self.dice.choice(list(self.fabric.nodes)[1:])

    def lossy_link(self) -> None:
        link = self.fabric.link(self.dice.choice(self.fabric.leaves), self.dice.choice(self.fabric.spines),
                                up=self.dice.random() < 0.5)
        self.fabric.damage(link, "loss 10%")
        self.expect(f"loss from {link.name}", lambda report: any(map(link.is_named_by, report["suspects"])))
        self.fabric.repair(link)

    def port_fault(self, node: int, breaks: str, mends: str) -> None:
        self.guest.run(breaks, 70)
        self.expect(breaks, lambda _: node in self.taken_out(), node)
        self.guest.run(mends)
        if not self.watch(60, lambda _: node not in self.taken_out(), node):
            self.wrongly_out.append(f"node{node} after its repair")

    def pulled_cable(self) -> None:
        node = self.dice.choice(list(self.fabric.nodes))
        [(leaf, port)] = self.fabric.cable(node).ports
        self.port_fault(node, f"ip -n {leaf} link set {port} down", f"ip -n {leaf} link set {port} up")

    def removed_device(self) -> None:
        node = self.dice.choice(list(self.fabric.nodes))
        self.port_fault(node, f"rdma link delete node{node}", f"rdma link add node{node} type rxe netdev rail{node}")

    def killed_exporter(self) -> None:
        node = self.other_node()
        with self.exporters[node].silenced():
            self.guest.kill(self.fabric.pids[node])
            self.expect(f"node{node} is killed", lambda report: any(
                each["cause"] == "peer_unreachable" and each["peer"] == f"node{node}" for each in report["findings"]))
            self.start(node)
            self.fabric.nodes[node].wait_until_ready()

    def fleet_test(self) -> None:
        print(f"{self.lasting[0].now():6.0f} s  fleet test", flush=True)
        self.guest.run(f"rm {INHIBIT_FILE}")
        _, report = self.fabric.fleet_test("--probe.duration=20ms", "--size=16KiB")
        self.guest.run(f"touch {INHIBIT_FILE}")
        self.done["figures of fleet test"] += sum(pair["result"] == "success" for pair in report["pairs"])

    def steps(self) -> Iterator[Callable[[], None]]:
        kinds = [self.lossy_link, self.pulled_cable, self.removed_device, self.killed_exporter, self.fleet_test]
        while True:
            yield from self.dice.sample(kinds, len(kinds))

    def at_rest(self, process: Watched, goal: Usage | None = None) -> Usage:
        """The least of each figure, since path probes never stop."""
        taken: list[Usage] = []
        for _ in range(120):
            taken += filter(None, [process.measure()])
            if len(taken) >= 12 and all(not goal or getattr(floor(taken), figure) <= getattr(goal, figure)
                                        for figure in COUNTS):
                break
        return floor(taken)

    def run(self, minutes: float) -> list[Check]:
        def faults(report: Any) -> list[str]:
            # Several faults on one port are flapping, which rightly stays for ten minutes.
            return [f"{each['cause']} on {each['node']}" for each in report["findings"]
                    if each["severity"] != "info" and each["cause"] != "link_flapping"]

        with scraping(self.exporters.values(), 5):
            # For five minutes after a boot, the gate takes no node out.
            self.watch(330, lambda _: float(self.guest.run("cut -d' ' -f1 /proc/uptime")) > 300)
            before = [self.at_rest(process) for process in self.lasting]
            end = time.monotonic() + 60 * minutes
            for count, step in enumerate(self.steps()):
                if count >= 5 and time.monotonic() > end:
                    break
                step()
                self.done[step.__name__] += 1
                timeline = json.loads(self.fabric.fleet_status("--since=1h", "--json").stdout)
                self.done["events in the timeline"] = len(timeline["events"])
            self.watch(300, lambda report: not faults(report))
            left = faults(json.loads(self.fabric.fleet_status("--json").stdout))
            after = [self.at_rest(process, goal) for process, goal in zip(self.lasting, before)]
        exporter, gatherer = (
            NodeRecord(process.name, process.scrapes, process.usage, before[index], after[index], left,
                       (self.fabric.folder / f"{process.name}.log").read_text(), self.guest.console.read_text())
            for index, process in enumerate(self.lasting))
        scrapes = [scrape for each in self.exporters.values() for scrape in each.scrapes]
        failed = [scrape for scrape in scrapes if scrape.problem]
        return [Check(self.done["figures of fleet test"] > 0 and self.done["events in the timeline"] > 0,
                      f"done: {dict(self.done)}"),
                Check(not self.unnoticed, f"faults that went unnamed: {', '.join(self.unnoticed) or 'none'}"),
                Check(not self.wrongly_out, f"wrongly taken out: {', '.join(self.wrongly_out) or 'none'}"),
                Check(not failed, f"{len(failed)} of {len(scrapes)} scrapes of all nodes failed"),
                *(Check(check.passed, f"{exporter.name}: {check.text}") for check in judge_node(exporter)),
                *(Check(check.passed, f"{record.name}: {check.text}")
                  for record in (exporter, gatherer) for check in [judge_memory(record)]),
                Check(after[1].files <= before[1].files and after[1].threads <= before[1].threads,
                      f"gatherer: {before[1]} before, {after[1]} after")]


def soak_fabric(kernel: str, minutes: float, seed: int, folder: Path) -> list[Check]:
    with Fabric(machine=Machine(kernel=kernel)) as fabric, (folder / "samples.jsonl").open("w", buffering=1) as samples:
        def note(subject: str, fields: dict[str, Any]) -> None:
            with contextlib.suppress(ValueError):  # a last scrape may end after the file has been closed
                samples.write(json.dumps({"of": subject, **fields}) + "\n")

        try:
            return FabricSoak(fabric, seed, note).run(minutes)
        finally:
            for log in fabric.folder.glob("*.log"):
                shutil.copy(log, folder)
