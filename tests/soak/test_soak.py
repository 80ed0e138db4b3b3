"""The soak's checks fail on made-up records that should fail them, and its faults follow the seed."""
import dataclasses
import itertools
import subprocess
import sys

import pytest

from harness import ROOT
from soak.faults import KINDS, steps
from soak.verdict import NodeRecord, Record, Scrape, Usage, judge

REST = Usage(at=0, pid=7, memory_kib=5000, files=8, threads=130, rdma_objects=3)
SUCCESS = "2026-01-01T00:00:00Z debug: probe write from rxe0:1 to guest2: success\n"
SKIP = "2026-01-01T00:00:00Z debug: probe write from rxe0:1 to guest2: skipped (declined): a verb failed\n"


def usage(memory=lambda at: 0, pid=lambda at: 7):
    """One sample in five meets a probe, with its buffers."""
    return [REST._replace(at=at, pid=pid(at), memory_kib=5000 + 2048 * (at % 5 == 0) + memory(at))
            for at in range(1200)]


def scrapes(*odd):
    return sorted([*(Scrape(at, 0.1, "", []) for at in range(1200)), *odd])


def failures(unnoticed=(), **changes):
    healthy = NodeRecord("guest2", scrapes(), usage(), REST, REST._replace(at=1200), [], SUCCESS * 1000, "")
    record = Record(20, [dataclasses.replace(healthy, name="guest1", **changes), healthy], unnoticed)
    return [check.text for check in judge(record) if not check.passed]


@pytest.mark.parametrize("changes", [
    {},
    {"usage": usage(lambda at: 10 * min(at, 300))},
    {"log": SUCCESS * 1000 + "2026-01-01T00:00:00Z error: keeping the old configuration: no_such_key\n"},
], ids=["flat", "warming up", "a bad reload"])
def test_a_healthy_record_passes(changes):
    assert failures(**changes) == []


@pytest.mark.parametrize(("changes", "text"), [
    ({"usage": usage(lambda at: 2048 * (at > 800))}, "memory: 5000 KiB in the second quarter, 7048 KiB in the last"),
    ({"usage": usage(lambda at: at)}, "median memory"),
    ({"usage": usage(pid=lambda at: at // 600)}, "memory cannot be judged"),
    ({"usage": []}, "memory cannot be judged"),
    ({"rest_after": REST._replace(at=1200, files=9)}, "files at rest: 8 before, 9 after"),
    ({"rest_after": REST._replace(at=1200, threads=131)}, "threads at rest: 130 before, 131 after"),
    ({"rest_after": REST._replace(at=1200, rdma_objects=4)}, "rdma objects at rest: 3 before, 4 after"),
    ({"scrapes": scrapes(Scrape(5.5, 0.1, "refused", []))}, "1 of 1201 scrapes failed"),
    ({"scrapes": scrapes(Scrape(5.5, 10.5, "", []))}, "1 of 1201 scrapes failed"),
    ({"scrapes": scrapes()[:1000]}, "the longest gap was 201 s"),
    ({"scrapes": []}, "the longest gap was 1200 s"),
    ({"unsettled": ["finding port_down"]}, "after the last repair: finding port_down"),
    ({"log": SUCCESS * 999 + SKIP * 50}, "1999 probes ran, of at least 2000"),
    ({"log": SUCCESS * 1000 + "2026-01-01T00:00:00Z error: a thread ended\n"}, "a thread ended"),
    ({"log": SUCCESS * 1000 + SUCCESS.replace("success", "failed (data_mismatch)")}, "data_mismatch"),
    ({"console": "[ 9.1] BUG: kernel NULL pointer dereference"}, "the kernel crashed"),
    ({"unnoticed": ["loss"]}, "faults that raised no finding: loss"),
])
def test_each_fault_fails_its_own_check_alone(changes, text):
    [failure] = failures(**changes)
    assert text in failure


def test_faults_follow_the_seed_and_spare_the_first_exporter():
    plan = list(itertools.islice(steps(1), 500))
    assert plan == list(itertools.islice(steps(1), 500)) != list(itertools.islice(steps(2), 500))
    assert sorted(name for step in plan[:len(KINDS)] for name in step.faults.values()) == sorted(KINDS)
    assert any(len(step.faults) == 2 for step in plan)
    assert {step.faults[0] for step in plan if 0 in step.faults} == set(KINDS) - {"peer_kill"}


@pytest.mark.parametrize("minutes", ["0", "nan", "20m"])
def test_a_bad_length_is_refused_before_anything_boots(minutes):
    done = subprocess.run([sys.executable, "-B", "-m", "soak", "--minutes", minutes], cwd=ROOT / "tests",
                          capture_output=True, text=True, timeout=30)
    assert done.returncode == 2 and f"'{minutes}' is not a number above 0" in done.stderr
