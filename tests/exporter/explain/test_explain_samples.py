"""rdmawatch explain on published results and public samples."""
import csv
import json
import re

import pytest

from harness import SHARED
from harness.explain import explain, run


def test_published_results_get_their_verdicts(shared):
    rows = list(csv.DictReader((shared / "measurements.csv").read_text().splitlines()))
    assert rows
    for row in rows:
        flags = " ".join(f"--{name} {row[name]}" for name in ("link", "ports", "mtu", "pcie", "mps") if row[name])
        report = explain(f"{flags} --measured {row['measured_gbps']}Gb/s")
        assert report["verdict"] == row["verdict"], row
        if row["verdict"] == "at_ceiling":
            assert report.gbps("expected") == pytest.approx(float(row["measured_gbps"]), rel=0.07), row


def sample(shared, pattern):
    (path,) = (shared / "samples").glob(pattern)
    return path.read_text()


@pytest.mark.parametrize("pattern, flags, gbps, verdict, words", [
    ("aks-read_bw*", "--link HDR", 197.48, "at_ceiling", ""),
    ("aks-read_lat*", "--link HDR", None, None, "5.49 us"),
    ("doca*", "--link 25GbE", 18.70, "at_ceiling", ""),
    ("dranet*", "--link 400GbE", 381.41, "at_ceiling", "failed with status 10"),
    ("gillon*client*", "--link QDR --pcie 2x8", 24.62, "at_ceiling", ""),
    ("gillon*server*", "--link QDR --pcie 2x8", 22.71, "at_ceiling", ""),
    ("rocm*", "--link 200GbE", 102.30, "below_ceiling", "one queue pair"),
    ("superbench*", "--link HDR --pcie 4x16", 201.80, "at_ceiling", ""),
])
def test_public_perftest_samples(shared, pattern, flags, gbps, verdict, words):
    report = explain(flags, sample(shared, f"perftest/{pattern}"))
    assert (report["measured_bytes_per_second"] and report.gbps("measured")) == pytest.approx(gbps, abs=0.01)
    assert report["verdict"] == verdict and report.says(words) and "--op" not in report.missing


@pytest.mark.parametrize("pattern, flags, link, mrrs", [
    ("cx3pro*.txt", "--link 40GbE", "Gen3 x8", "512 B"),
    ("cx5ex*", "--link EDR", "Gen3 x16", "4096 B"),
    ("cx7*", "--link NDR", "Gen5 x16", "4096 B"),
    ("cx7*", "--link 100GbE --device 1b:00.1", "Gen4 x16", "4096 B"),
])
def test_public_lspci_samples(shared, pattern, flags, link, mrrs):
    report = explain(flags, sample(shared, f"lspci/{pattern}"))
    assert {"PCIe link": link, "max payload": "256 B", "max read request": mrrs}.items() <= report.inputs.items()
    assert report.causes == set() and report["not_understood"] == []


@pytest.mark.parametrize("pattern, counter, causes", [
    ("mlx5*", "rx_discards_phy", {"receive_discards"}),
    ("mlx4*", "rx_crc_errors", {"physical_errors"}),
    ("bnxt*", "rx_stat_discard", {"receive_discards"}),
    ("ice*", "rx_crc_errors.nic", {"physical_errors"}),
    ("ena*", "queue_0_tx_cnt", set()),
])
def test_public_ethtool_samples(shared, pattern, counter, causes):
    before = sample(shared, f"ethtool/{pattern}")
    once = explain(paste=before)
    assert once.causes == set() and once.says(f"({len(re.findall(r'(?m): [0-9]+$', before))} counters")
    after = re.sub(rf"(?m)^(\s*{counter}): (\d+)", lambda match: f"{match[1]}: {int(match[2]) + 5000}", before)
    twice = explain(paste=before + after)
    assert twice.causes == causes and twice.says("rose by 5000" if causes else "1 of")


@pytest.mark.parametrize("pattern, flags, verdict, words", [
    ("nccl/dranet*", "--link NDR", "below_ceiling", "8 GPUs"),
    ("nccl/superbench*", "--link HDR", None, "235.26 GB/s on one node"),
    ("topology/dranet*", "", None, "GPU7 (PIX to mlx5_6)"),
    ("infiniband/treydock*", "", None, "22 counters"),
])
def test_public_samples_of_gpu_nodes(shared, pattern, flags, verdict, words):
    report = explain(flags, sample(shared, pattern))
    assert report["verdict"] == verdict and report.says(words) and report["not_understood"] == []


@pytest.mark.parametrize("name", sorted(path.name for path in SHARED.glob("pastes/*.json")))
def test_pastes_from_public_reports(shared, name):
    path = shared / "pastes" / name
    case, paste = json.loads(path.read_text()), path.with_suffix(".txt").read_bytes()
    report = explain(" ".join(case["flags"]), paste)
    text = " ".join(run(case["flags"], paste).stdout.decode().split())
    assert report["verdict"] == case.get("verdict", report["verdict"])
    assert report.causes >= set(case.get("expect", [])) and not report.causes & set(case.get("forbid", []))
    assert all(re.search(words, text, re.I) for words in case.get("say", []))
    assert not any(re.search(words, text, re.I) for words in case.get("never_say", []))
