"""Probes through libmlx5 and the real driver."""
import json

import pytest

from harness import BUILD, RDMAWATCH, wait_for
from lab.cards import REACHABLE
from lab.probing import BULK

pytestmark = pytest.mark.full
EAGER = {"probe": {"quiet_period": "2s", "budget": 1}}


@pytest.fixture
def reachable(cards):
    cards.state_speeds(reachable=True)
    yield cards
    cards.state_speeds(reachable=False)


def contract(cards, card, program, environment="", but=""):
    return cards.guest.run(f"{environment} RDMAWATCH_CONTRACT_DEVICE={card.device} {BUILD}/tests/bin/{program} "
                           f"--gtest_filter='Contract.*-{but}'", 180)


@pytest.mark.parametrize("number", [0, 1], ids=["roce", "infiniband"])
def test_the_fakes_contract_holds_and_completions_are_stamped_right(cards, number):
    card = cards.cards[number]
    only_roce = "*RoceIgnoresAPartition" if card.kind == "infiniband" else ""
    assert "OK ] Contract.EveryWayOfPosting" in contract(cards, card, "traffic_test", but=only_roce)
    assert "OK ] Contract.ARoundTripIsTimed" in contract(cards, card, "paths_test", "RDMAWATCH_CONTRACT_STAMPS=1")


def test_path_probes_use_the_hosts_clock_on_a_card_that_keeps_only_real_time(cards):
    card = cards.cards[0]

    def rebind(only_real_time):
        card.keep_only_real_time(only_real_time)
        card.unbind()
        card.bind()
        cards.restore(card)

    rebind(True)
    try:
        assert "OK ] Contract.ARoundTripIsTimed" in contract(cards, card, "paths_test")
    finally:
        rebind(False)


def test_healthy_cards_reach_their_rate_with_a_peer_and_raise_nothing(reachable):
    for node in reachable.nodes:
        reachable.start(node, "--probe.interval=20s", "--scrape.deadline=20s", config=EAGER)
    for number, node in reachable.nodes.items():
        peer = f"node{3 - number}"
        wait_for(lambda: all(len(node.metrics().select("probe_success", probe=probe)) == 4 for probe in BULK),
                 "a whole round", 180, 2)
        wait_for(lambda: node.metrics().total("path_probes_total"), "a round of path probes", every=1)
        metrics = node.metrics()
        for card in reachable.cards_of(number):
            for probe in ("write", "read"):
                megabits = metrics.value("probe_bandwidth_bytes_per_second", device=card.device, probe=probe,
                                         peer=peer) * 8e-6
                assert 0 < megabits < REACHABLE[card.kind]
        assert metrics.total("probe_runs_total", result="failed") == metrics.total("path_probes_lost_total") == 0
        # The model copies with the guest's CPU, so a round is slow whenever the host takes that away.
        wait_for(lambda: not node.findings(), "a round at the stated rate", 120, 2)


def test_check_runs_every_bulk_probe_on_a_card_whose_first_reading_is_late(reachable):
    card = reachable.cards[0]
    card.stall(True)
    reachable.guest.start(f"sh -c 'until pidof rdmawatch; do sleep 0.1; done; sleep 3; echo stalled 0 >{card.control}'")
    status = json.loads(reachable.guest.attempt(f"{RDMAWATCH} check --json --device.include={card.device}", 120)[1])
    assert {(probe["probe"], probe["result"]) for probe in status["ports"][0]["probes"]} >= {
        (probe, "success") for probe in BULK}


def problem_with_peer(cards, card):
    found = cards.nodes[1].metrics().select("probe_problem_info", device=card.device, probe="latency", peer="node2",
                                            result="failed")
    return found and found[0][0]["reason"]


def test_a_peer_that_does_not_answer_arp_is_a_dead_path(cards):
    # Before the first probe, since a connection of the model needs no cable once it stands.
    cards.guest.run(f"ip -n leaf link set {cards.cards[2].cable} nomaster; ip neigh flush all")
    try:
        for node in (2, 1):
            cards.start(node, "--probe.interval=2s", "--probe.inhibit-file=/run/out/secret", peers=node == 1)
        assert wait_for(lambda: problem_with_peer(cards, cards.cards[0]), "a failure", every=1) == "timeout"
        wait_for(lambda: cards.nodes[1].metrics().select("probe_success", peer="node2", device=cards.cards[1].device),
                 "the other port")
    finally:
        cards.guest.run(f"ip -n leaf link set {cards.cards[2].cable} master bridge")


@pytest.mark.release
def test_firmware_that_times_out_while_it_connects_is_no_dead_path(cards):
    card = cards.cards[0]
    run = f"{BUILD}/bin/rdmawatch-load run --device={card.device} --duration=200ms"
    # The driver connects a queue pair of its own when memory is first registered.
    cards.guest.run(run, 120)
    card.stall_on("INIT2RTR_QP")
    try:
        said = cards.guest.attempt(run, 300)[1]
    finally:
        card.stall(False)
    assert "to RTR" in said and "firmware did not answer" in said and "ARP" not in said


@pytest.mark.release
def test_a_card_without_data_direct_refuses_it_and_gpu_memory_is_registered_another_way(cards, with_new_rdma_core):
    environment = f"{with_new_rdma_core}:{BUILD}/tests/lib/cuda STAND_IN_CUDA=peermem LD_DEBUG=bindings"
    run = f"{BUILD}/bin/rdmawatch-load run --device={cards.cards[0].device} --memory=cuda:0 --duration=200ms --json"
    said = cards.guest.run(f"{environment} {run} 2>/run/bindings", 180)
    assert '"peermem"' in said and '"verified": true' in said
    assert cards.guest.run("grep -c mlx5dv_reg_dmabuf_mr /run/bindings").strip() != "0"
