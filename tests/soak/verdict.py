"""Judges what a soak recorded."""
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import NamedTuple

SCRAPE_SECONDS = 10  # Prometheus's default time-out
LONGEST_GAP_SECONDS = 90
PROBES_PER_MINUTE = 100
MEMORY_SLACK_KIB = 512  # a median may or may not include a probe's 256 KiB of buffers
COUNTS = ("files", "threads", "rdma_objects")


class Scrape(NamedTuple):
    at: float
    seconds: float
    problem: str
    findings: list[str]


class Usage(NamedTuple):
    at: float
    pid: int
    memory_kib: int  # anonymous and resident
    files: int
    threads: int
    rdma_objects: int


class Check(NamedTuple):
    passed: bool
    text: str


@dataclass
class NodeRecord:
    name: str
    scrapes: Sequence[Scrape]
    usage: Sequence[Usage]
    rest_before: Usage  # with bulk probes inhibited, before the first fault
    rest_after: Usage
    unsettled: Sequence[str]  # after the last repair: findings that stayed, and probes that did not succeed
    log: str
    console: str


@dataclass
class Record:
    minutes: float
    nodes: Sequence[NodeRecord]  # the first one's exporter runs from start to end
    unnoticed: Sequence[str]  # faults that raised no finding


def floor(samples: Sequence[Usage]) -> Usage:
    """The least of each figure. A probe in flight adds to a sample, but only a leak adds to all of them."""
    return Usage._make(map(min, zip(*samples)))


def probes_run(log: str) -> int:
    """Skipped ones are left out."""
    return len(re.findall(r" debug: probe \w+ from .*: (?:success|failed)\b", log))


def judge_scrapes(node: NodeRecord) -> Check:
    bad = [scrape for scrape in node.scrapes if scrape.problem or scrape.seconds > SCRAPE_SECONDS]
    times = [node.rest_before.at, *(scrape.at for scrape in node.scrapes), node.rest_after.at]
    gap = max(later - earlier for earlier, later in zip(times, times[1:]))
    slowest = max((scrape.seconds for scrape in node.scrapes), default=0)
    return Check(not bad and gap <= LONGEST_GAP_SECONDS,
                 f"{len(bad)} of {len(node.scrapes)} scrapes failed; the slowest took {slowest:.1f} s, and the "
                 f"longest gap was {gap:.0f} s" + (f"; first failure: {bad[0]}" if bad else ""))


def judge_memory(node: NodeRecord) -> Check:
    """The first quarter is left out: thread stacks are still filling."""
    quarter = len(node.usage) // 4
    if quarter < 3 or len({sample.pid for sample in node.usage}) != 1:
        return Check(False, "memory cannot be judged: too few samples, or not all of one process")
    early, late = (median_low(sample.memory_kib for sample in part)
                   for part in (node.usage[quarter:2 * quarter], node.usage[-quarter:]))
    return Check(late - early <= MEMORY_SLACK_KIB,
                 f"median memory: {early} KiB in the second quarter, {late} KiB in the last "
                 f"({MEMORY_SLACK_KIB} more allowed)")


def judge_node(node: NodeRecord) -> Iterator[Check]:
    yield judge_scrapes(node)
    for figure in COUNTS:
        before, after = getattr(node.rest_before, figure), getattr(node.rest_after, figure)
        yield Check(after <= before, f"{figure.replace('_', ' ')} at rest: {before} before, {after} after")
    yield Check(not node.unsettled, "after the last repair: "
                + (", ".join(node.unsettled) or "every probe succeeds, and no finding is left"))
    errors = [line for line in node.log.splitlines()
              if "data_mismatch" in line or (" error: " in line and "no_such_key" not in line)]
    yield Check(not errors, f"{len(errors)} errors or wrong data in the log" + (f": {errors[0]}" if errors else ""))
    crash = re.search(r"(BUG:|Oops|Kernel panic).*", node.console)
    yield Check(not crash, f"the kernel crashed: {crash[0]}" if crash else "the kernel did not crash")


def judge(record: Record) -> list[Check]:
    probes, goal = sum(probes_run(node.log) for node in record.nodes), round(PROBES_PER_MINUTE * record.minutes)
    checks = [Check(probes >= goal, f"{probes} probes ran, of at least {goal}"),
              Check(not record.unnoticed, f"faults that raised no finding: {', '.join(record.unnoticed) or 'none'}")]
    for node in record.nodes:
        own = [*judge_node(node), *([judge_memory(node)] if node is record.nodes[0] else [])]
        checks += [Check(check.passed, f"{node.name}: {check.text}") for check in own]
    return checks
