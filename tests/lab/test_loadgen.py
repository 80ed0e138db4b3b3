"""rdmawatch-load on real verbs."""
import json

import pytest

from harness import BUILD, wait_for
from lab.faults import FAULTS, LINK_RATE, heal
from lab.load import LOAD, SECRET, fleet_test, load, megabits_of, serve, served
from lab.probing import QUICK, next_run, runs, wait_for_reason


@pytest.fixture
def pair(lab):
    """A server and a client on the shaped link."""
    lab.each(heal)
    lab.guests[0].server_pid = serve(lab.guests[0])
    return lab.guests


def verified(client, words):
    result = load(client, f"run {words} --duration=200ms")
    assert result["verified"] and result["messages"] > 0, words
    return result


def test_write_read_and_send_reach_a_server_intact(pair):
    server, client = pair
    for operation in ("write", "read", "send"):
        result = verified(client, f"{server.ip} --op={operation} --expect-rate={LINK_RATE}")
        assert 0 < result["ceiling_share"] < 1.2 and result["errors"] == []
    assert len(served(server, "finished")) == 3
    assert server.user_resources() == []


@pytest.mark.full
def test_servers_take_a_fleet_test_and_half_the_rate_is_not_enough(lab):
    lab.each(heal)
    for guest in lab.guests:
        serve(guest, flags=f"--expect-rate={LINK_RATE}")
    result = fleet_test(lab.guests, "--require=60%")
    assert (result["status"], result["notes"]) == ("ok", []), result
    server, client = lab.guests
    FAULTS["slow-link"].apply(client)
    code, output = client.attempt(f"{LOAD} run {server.ip} {SECRET} --op=read --duration=200ms --require=90%")
    assert code == 1 and "under the 90% that is required" in output


@pytest.mark.full
def test_every_other_mode_delivers_its_data(pair):
    server, client = pair
    for words in ("--size=32", "--op=send --size=150 --threads=2 --queue-pairs=2 --depth=16", "--duplex --size=8k",
                  "--op=read --duplex --wait=hybrid", "--op=send --duplex --size=8k --cq=split --wait=events",
                  "--rate=2Mb/s --size=1k", f"{server.ip}:14793 --size=4k --poll-batch=1"):
        verified(client, f"{server.ip} {words}")
    verified(client, "--op=send --duplex --size=8k --depth=4")
    times = verified(client, f"{server.ip} --latency")
    assert 0 < times["round_trip_min_seconds"] <= times["round_trip_p50_seconds"] <= times["round_trip_max_seconds"]
    code, output = client.attempt(f"{LOAD} run --moderation=16,50us")
    assert code == 2 and "no CQ moderation" in output


@pytest.mark.full
def test_many_threads_do_not_add_up_to_more_than_the_link(pair):
    server, client = pair
    result = load(client, f"run {server.ip} --threads=64 --size=4KiB --depth=2 --duration=1s --expect-rate={LINK_RATE}")
    assert 0 < megabits_of(result) <= 20.4 and not result["above_bound"]


def test_a_run_too_big_for_memory_is_refused_and_not_killed(lab):
    code, output = lab.guests[0].attempt(f"{LOAD} run --size=256MiB --queue-pairs=8")
    assert code == 2 and "of memory" in output, output


@pytest.mark.full
def test_events_make_far_fewer_empty_polls_than_busy_polling(pair):
    server, client = pair
    polling, events = (load(client, f"run {server.ip} --duration=500ms --wait={wait}") for wait in ("poll", "events"))
    assert events["events"] > 0 == polling["events"]
    assert events["empty_polls"] * 3 < polling["empty_polls"]


@pytest.mark.full
def test_a_killed_server_gives_a_clear_error(pair):
    server, client = pair
    client.start(f"(code=0; {LOAD} run {server.ip} {SECRET} --duration=1m || code=$?; echo exit $code)",
                 "/run/out/client")
    wait_for(lambda: served(server, "now"), "traffic")
    server.kill(server.server_pid)
    output = client.folder / "client"
    wait_for(lambda: "exit" in output.read_text(), "the client to give up", 15)
    assert f"the server {server.ip}:14793 no longer answers" in output.read_text()
    assert "exit 1" in output.read_text()


@pytest.mark.full
def test_a_server_sums_its_clients_and_outlives_a_killed_one(pair):
    server, client = pair
    flags = f"{server.ip} {SECRET} --op=send --size=4k --duration=1m --wait=events --json"
    doomed = client.start(f"{LOAD} run {flags} --rate=2Mb/s")
    other = client.start(f"{LOAD} run {flags} --rate=3Mb/s", "/run/out/client")
    wait_for(lambda: any(line["clients"] == 2 and 4.5 < megabits_of(line) < 5.5 for line in served(server, "now")),
             "the sum of both")
    client.kill(doomed)
    client.kill(other, "TERM")
    partial = json.loads((client.folder / "client").read_text())
    assert partial["interrupted"] and partial["verified"] and partial["seconds"] < 60
    verified(client, f"{server.ip} --op=send")
    wait_for(lambda: served(server, "vanished") and not server.user_resources(), "its memory to be freed", 30, 0.5)


@pytest.mark.full
def test_a_sweep_names_the_collapse_of_large_reads(pair):
    server, client = pair
    FAULTS["shallow-buffer"].apply(client)
    sweep = load(client, f"sweep {server.ip} --op=read --from=8k --to=32k --depth=4 --duration=500ms")
    assert [cliff["size"] for cliff in sweep["cliffs"]] == [32768], sweep
    assert "began to rise" in sweep["cliffs"][0]["summary"]


@pytest.mark.full
def test_an_exporter_skips_its_bulk_probes_under_load_and_resumes(pair):
    server, client = pair
    server.start_exporter(SECRET, f"--expect-rate={LINK_RATE}", "--probe.interval=1s")
    next_run(server, "write")
    pid = client.start(f"{LOAD} run {server.ip} {SECRET} --duration=2m --rate=10Mb/s --wait=events")
    wait_for_reason(server, "write", "loopback", "port_busy")
    before = runs(server, "write")
    next_run(server, "write", result="skipped", count=2)
    assert runs(server, "write") == before
    client.kill(pid, "TERM")
    next_run(server, "write")


@pytest.mark.full
def test_an_exporter_takes_writes_but_not_sends(lab):
    exporter, client = lab
    lab.each(heal)
    exporter.start_exporter(SECRET, config=QUICK)
    code, output = client.attempt(f"{LOAD} run {exporter.ip} {SECRET} --op=send")
    assert code == 2 and "start `rdmawatch-load serve` there" in output
    run = f"{LOAD} run {exporter.ip} {SECRET} --duration=200ms"
    # It lends a port only once it has seen it idle.
    output = wait_for(lambda: (tried := client.attempt(run))[0] == 0 and tried[1], "the exporter to agree", every=0.5)
    assert f"to {exporter.ip}:14792 rxe0:1" in output and "verified" in output


def test_a_stand_in_gpus_memory_carries_real_verbs_or_is_refused_with_the_fix(lab):
    guest, cuda = lab.guests[0], f"LD_LIBRARY_PATH={BUILD}/tests/lib/cuda"
    result = load(guest, "run --memory=cuda:0 --duration=200ms", f"{cuda} STAND_IN_CUDA=peermem {LOAD}")
    assert result["verified"] and result["paths"][0]["gpu_registration"] == "peermem"
    code, said = guest.attempt(f"{cuda} {LOAD} run --memory=cuda:0 --duration=200ms")
    assert code == 2 and "ibv_reg_dmabuf_mr: Operation not supported" in said and "ibv_reg_mr: Bad address" in said
