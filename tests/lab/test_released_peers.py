"""The released programs and these as peers, as in a fleet that is half upgraded."""
import json

import pytest

from harness import BIN, wait_for
from lab import released
from lab.faults import LINK_RATE, heal
from lab.load import SECRET, load, serve, served
from lab.probing import BULK, QUICK, runs

pytestmark = pytest.mark.release


@pytest.fixture(scope="session")
def versions():
    """The folder of each version's programs."""
    return {"released": released.build(), "new": BIN}


def test_exporters_probe_each_other_and_find_nothing(versions, lab, monkeypatch):
    def list_peers(*guests):
        (lab.folder / "next.json").write_text(json.dumps([{"targets": [guest.ip for guest in guests]}]))
        (lab.folder / "next.json").replace(lab.folder / "peers.json")

    lab.each(heal)
    # The second is listed only once it listens, or the first would rightly find it unreachable.
    list_peers(lab.guests[0])
    for guest, folder in zip(lab, versions.values()):
        monkeypatch.setattr(guest, "program", str(folder / "rdmawatch"))
        guest.start_exporter(f"--expect-rate={LINK_RATE}", "--probe.interval=1s", SECRET,
                             "--peer.file=/run/out/peers.json", config=QUICK)
    list_peers(*lab)

    for guest, peer in zip(lab, reversed(lab.guests)):
        wait_for(lambda: all(runs(guest, probe, peer.name) for probe in ("latency", *BULK)), "a whole round", 120, 1)
    for guest in lab:
        assert guest.metrics().total("probe_runs_total", result="failed") == 0
        assert guest.findings() == []


@pytest.mark.parametrize("serving, calling", [("released", "new"), ("new", "released")])
def test_load_reaches_a_server_intact(versions, lab, serving, calling):
    server, client = lab
    lab.each(heal)
    serve(server, versions[serving] / "rdmawatch-load")
    for mode in ("--op=write", "--op=send", "--duplex --size=8k"):
        result = load(client, f"run {server.ip} {mode} --duration=200ms", versions[calling] / "rdmawatch-load")
        assert result["verified"] and result["messages"] > 0 and result["errors"] == [], mode
    assert len(served(server, "finished")) == 3


@pytest.mark.parametrize("serving, calling", [("released", "new"), ("new", "released")])
def test_a_send_to_an_exporter_is_refused_with_advice(versions, lab, monkeypatch, serving, calling):
    exporter, client = lab
    monkeypatch.setattr(exporter, "program", str(versions[serving] / "rdmawatch"))
    exporter.start_exporter(SECRET, config=QUICK)
    code, output = client.attempt(f"{versions[calling]}/rdmawatch-load run {exporter.ip} {SECRET} --op=send")
    assert code == 2 and "start `rdmawatch-load serve` there" in output, output
