"""Modelled EFA devices under the real efa driver and libefa. Card N belongs to node N+1."""
import json

import pytest

from harness import RDMAWATCH, wait_for
from lab import image, released
from lab.cards import MACHINE
from lab.load import LOAD, SECRET
from lab.nodes import Nodes
from lab.probing import BULK, QUICK

pytestmark = pytest.mark.full
PARAMETERS = "/sys/module/efa_model/parameters"


class EfaLab(Nodes):
    def wire(self):
        modules = image.build_efa()
        self.guest.run(f"insmod {modules}/efa.ko; insmod {modules}/efa_model.ko cards=2", 120)

    def devices_of(self, node):
        return [f"efa_{node - 1}"]

    def set(self, **parameters):
        self.guest.run("\n".join(f"echo {value} >{PARAMETERS}/{name}" for name, value in parameters.items()))

    def rebind(self, **parameters):
        self.set(**parameters)
        self.guest.run("""cd /sys/bus/pci/drivers/efa; cards=$(echo 0001:*)
            for card in $cards; do echo $card >unbind; done; for card in $cards; do echo $card >bind; done""")

    def start_both(self, *flags, programs=(RDMAWATCH, RDMAWATCH)):
        """The first probes the second, which listens by then and only answers."""
        for node in (2, 1):
            self.start(node, f"--probe.interval={'4s' if node == 1 else '1h'}", "--scrape.deadline=20s", *flags,
                       program=programs[node - 1], peers=node == 1, config=QUICK)
            self.nodes[node].wait_until_ready()

    def round_of_probes(self):
        """What each of the first node's probes came to, by peer and probe."""
        def outcomes():
            metrics = self.nodes[1].metrics()
            found = {(labels["peer"], labels["probe"]): "success" for labels, _ in metrics.select("probe_success")}
            found |= {(labels["peer"], labels["probe"]): labels["reason"]
                      for labels, _ in metrics.select("probe_problem_info")}
            # The model copies with the guest's only CPU.
            return len(found) == 12 and not {"cpu_busy", "port_busy", "disturbed"} & set(found.values()) and found

        return wait_for(outcomes, "a whole round", 90, 1)

    def serve(self, program=LOAD):
        for node in self.nodes:
            log = self.folder / f"node{node}.log"
            self.pids[node] = self.guest.start(f"{program} serve {SECRET} --device=efa_{node - 1} "
                                               f"--peer.listen-address=127.0.0.{node}:14793 --expect-rate=1Mb/s",
                                               f"/run/out/{log.name}")
            wait_for(lambda: "listening" in log.read_text(), "serve to listen")

    def load(self, flags, program=LOAD):
        return self.guest.attempt(f"{program} run {SECRET} --device=efa_0 --duration=100ms {flags}")


@pytest.fixture(scope="module")
def booted_efa():
    with EfaLab(2, MACHINE) as lab:
        yield lab


@pytest.fixture
def efa(booted_efa):
    yield booted_efa
    for node in booted_efa.pids:
        print(f"--- node{node}\n{booted_efa.log_of(node)[-3000:]}")
        (booted_efa.folder / f"node{node}.log").unlink()
    booted_efa.pids.clear()
    for pid in list(booted_efa.guest.started):
        booted_efa.guest.kill(pid)
    booted_efa.set(blocked=0, far_away=0)
    print(booted_efa.guest.run("dmesg | tail -20"))


def all_succeed_but(*unsupported):
    return {(peer, probe): "unsupported" if probe in unsupported else "success"
            for peer in ("loopback", "node2") for probe in ("latency", *BULK)}


def fleet_test(efa):
    nodes = " ".join(f"127.0.0.{node}:14792" for node in efa.nodes)
    code, output = efa.guest.attempt(f"{RDMAWATCH} fleet test {nodes} {SECRET} --json 2>/dev/null", 120)
    return code, json.loads(output)


def test_its_counters_are_read_and_its_drops_are_found(efa):
    efa.start(1, "--no-probes", "--scrape.deadline=20s", peers=False)
    node = efa.nodes[1]
    node.wait_until_ready()
    before = node.metrics().value("port_receive_bytes_total")
    efa.set(rx_bytes=4711)
    wait_for(lambda: node.metrics().value("port_receive_bytes_total") == before + 4711, "the bytes", every=0.5)
    assert node.metrics().value("port_up") == 1 and node.status()["status"] == "ok"
    efa.guest.start(f"sh -c 'for n in $(seq 100 100 60000); do echo $n >{PARAMETERS}/rx_drops; sleep 0.1; done'")
    status = json.loads(efa.guest.attempt(f"{RDMAWATCH} check --no-probes --json --device.include=efa_0")[1])
    assert [finding["cause"] for finding in status["findings"]] == ["receive_discards"]


def test_healthy_cards_are_probed_and_a_silent_peer_points_to_the_security_group(efa):
    efa.start_both()
    node = efa.nodes[1]
    assert efa.round_of_probes() == all_succeed_but("write")
    assert node.findings() == [] and efa.nodes[2].findings() == []
    assert node.metrics().total("probe_runs_total", result="failed") == 0

    efa.set(blocked=2)
    [finding] = wait_for(node.findings, "a finding", 60, 1)
    assert finding["cause"] == "peer_unreachable"
    assert finding["advice"].startswith("On EFA, first check that the security group")


@pytest.mark.release
def test_a_card_can_be_removed_while_it_is_probed_and_the_oldest_kind_is_probed_with_sends(efa):
    efa.start_both()
    efa.round_of_probes()
    try:
        efa.rebind(reads=0, writes=0)
        wanted = all_succeed_but("read_small", "write", "read")
        wait_for(lambda: efa.round_of_probes() == wanted, "a round on the new cards", 90, 1)
    finally:
        efa.rebind(reads=1, writes=1)


@pytest.mark.release
def test_check_passes_a_card_that_cannot_write_and_takes_no_ceiling_from_sysfs(efa):
    status = json.loads(efa.guest.attempt(f"{RDMAWATCH} check --json --device.include=efa_0", 120)[1])
    assert (status["status"], status["findings"]) == ("ok", [])
    status = json.loads(efa.guest.attempt(f"{RDMAWATCH} check --json --device.include=efa_0 --no-probes "
                                          "--expect-rate=400Gb/s")[1])
    assert status["findings"] == []


@pytest.mark.release
def test_a_newer_libefa_writes_too(efa, with_new_rdma_core):
    efa.start_both(programs=[f"{with_new_rdma_core} {RDMAWATCH}"] * 2)
    assert efa.round_of_probes() == all_succeed_but()
    assert efa.nodes[1].findings() == []


@pytest.mark.release
@pytest.mark.parametrize("writes", [False, True])
def test_fleet_test_passes_healthy_cards_in_both_directions(efa, request, writes):
    program = f"{request.getfixturevalue('with_new_rdma_core')} {RDMAWATCH}" if writes else RDMAWATCH
    for node in efa.nodes:
        efa.start(node, "--probe.interval=1h", "--expect-rate=10Mb/s", program=program, peers=False, config=QUICK)
    for node in efa.nodes.values():
        node.wait_until_ready()
    sent = "cat /sys/class/infiniband/efa_?/ports/1/hw_counters/tx_bytes"
    before = efa.guest.run(sent).split()
    wait_for(lambda: fleet_test(efa)[0] == 0, "a pass, once the cards have been quiet", 60, 2)
    assert all(int(now) - int(then) > 4 << 20 for now, then in zip(efa.guest.run(sent).split(), before))


@pytest.mark.release
def test_load_verifies_every_operation_although_messages_arrive_out_of_order(efa, with_new_rdma_core):
    program = f"{with_new_rdma_core} {LOAD}"
    efa.serve(program)
    for peer in ("", "127.0.0.2 --peer.device=efa_1"):
        for flags in ("--op=write", "--op=read", "--op=write --size=32", "--op=send --size=32",
                      "--op=send --size=1KiB --duplex", "--latency"):
            code, output = efa.load(f"{peer} {flags} --json", program)
            assert code == 0 and json.loads(output)["verified"] and json.loads(output)["messages"] > 0, output


@pytest.mark.release
@pytest.mark.parametrize("flags, advice", [
    ("--op=write", "can read and send, but not write"),
    ("--op=send --size=64KiB", "the adapter allows 8928"),
    ("--op=read --size=32 --signal-every=16", "leave out --signal-every"),
    ("--op=read --post-with=post_send", "cannot post this with ibv_post_send")])
def test_load_refuses_what_srd_cannot_do(efa, flags, advice):
    code, output = efa.load(flags)
    assert code == 2 and advice in output, output


@pytest.mark.release
def test_a_peer_in_another_zone_is_skipped_and_not_blamed(efa):
    efa.set(far_away=2)
    efa.start_both()
    outcomes = efa.round_of_probes()
    assert (outcomes["loopback", "read"], outcomes["node2", "read"]) == ("success", "declined")
    assert efa.nodes[1].findings() == []


@pytest.mark.release
def test_a_released_peer_declines_and_raises_nothing(efa):
    efa.start_both(programs=[RDMAWATCH, released.build() / "rdmawatch"])
    outcomes = efa.round_of_probes()
    assert {outcomes["node2", probe] for probe in ("latency", "message_rate", "read")} == {"declined"}
    assert efa.nodes[1].findings() == [] and efa.nodes[2].findings() == []
