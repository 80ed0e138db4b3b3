"""Scenarios for the rules that compare a port with its history or with the fleet."""
import random

from dashboards.scenario import DAY, GBPS, HOUR, PORT, Node, Scenario, Value, at, between, seconds, until

WEEK = 7 * DAY
BANDWIDTH, MESSAGES, LATENCY = "RdmaBandwidthRegression", "RdmaMessageRateRegression", "RdmaLatencyRegression"
UNCHANGED = "No known version has changed since its last good result."
DROP = until(WEEK, 96, 72)


def regressed(node: Node, times: tuple[int, ...] = (), gbps: int = 72, changed: str = UNCHANGED) -> None:
    node.fires(BANDWIDTH, f"@ mlx5_0:1: write in loopback is {gbps}Gb/s; its baseline is 96Gb/s. {changed}", times,
               **PORT, probe="write", path="loopback")


def slow_with_peers(node: Node) -> None:
    node.fires(BANDWIDTH, f"@ mlx5_0:1: read with its best peer is 72Gb/s; its baseline is 96Gb/s. {UNCHANGED}",
               **PORT, probe="read", path="peers")


def in_gaps(node: Node, probe: str, value: Value, gaps: list[int], peer: str = "loopback") -> Node:
    """Probed all the time until the first gap, and then only in the gaps."""
    def ran(time: float) -> float:
        return max((gap for gap in gaps if gap <= time), default=time)

    node.port("probe_problem_info", 1, probe=probe, peer=peer, result="skipped", reason="port_busy")
    return node.probe(probe, lambda time: at(value, ran(time)), peer, lambda time: seconds(ran(time)))


def noisy(mean: float) -> Value:
    """Within 10% of the mean, and one result in twelve is half of it."""
    return lambda time: mean * (0.5 if time // HOUR % 12 == 11 else random.Random(time).uniform(0.9, 1.1))


def case_a_week_of_history_and_then_a_drop_of_a_quarter() -> Scenario:
    after = (WEEK + 3 * HOUR,)
    fleet = Scenario(WEEK + 2 * HOUR, *after, step=HOUR)
    regressed(fleet.node("dropped").probe("write", DROP), after)
    regressed(fleet.node("by-an-eighth").probe("write", until(WEEK, 96, 84)), after, 84)
    fleet.node("noisy-and-an-eighth").probe("write", until(WEEK, noisy(96), 84))
    # A rise widens the spread of its history, and must not hide a later fall.
    regressed(fleet.node("once-faster").probe("write", until(5 * DAY, 80, until(WEEK, 96, 60))), after, 60)
    fleet.node("dipped").probe("write", until(WEEK, 96, 88)).spares(BANDWIDTH)
    fleet.node("noisy").probe("write", noisy(96)).probe("message_rate", noisy(2e7)).spares(BANDWIDTH, MESSAGES)
    fleet.node("young", until(WEEK - 4 * HOUR, None, 1)).probe("write", DROP).spares(BANDWIDTH)

    fleet.node("messages").probe("message_rate", until(WEEK, 2e7, 1.5e7)).fires(
        MESSAGES,
        f"@ mlx5_0:1: message_rate in loopback is 15M messages/s; its baseline is 20M messages/s. {UNCHANGED}",
        after, **PORT, probe="message_rate", path="loopback")
    fleet.node("messages-dipped").probe("message_rate", until(WEEK, 2e7, 1.85e7)).spares(MESSAGES)

    slower = until(WEEK, 4e-6, 12e-6)
    fleet.node("latency").probe("latency", slower, "a").fires(
        LATENCY, f"@ mlx5_0:1: latency with its best peer is 12us; its baseline is 4us. {UNCHANGED}",
        after, **PORT, probe="latency", path="peers")
    fleet.node("loopback-latency").probe("latency", until(WEEK, 2e-6, 4e-6)).fires(
        LATENCY, f"@ mlx5_0:1: latency in loopback is 4us; its baseline is 2us. {UNCHANGED}",
        after, **PORT, probe="latency", path="loopback")
    fleet.node("a-bit-later").probe("latency", until(WEEK, 20e-6, 29e-6), "a").spares(LATENCY)
    loaded = fleet.node("loaded").probe("latency", slower, "a").spares(LATENCY)
    loaded.port("port_utilization_ratio", until(WEEK, 0, 0.6), direction="receive")
    return fleet


def case_a_baseline_survives_change() -> Scenario:
    fleet = Scenario(WEEK + 3 * HOUR, step=HOUR)
    regressed(fleet.node("off-for-days", between(4 * DAY, WEEK, 0, 1)).started(until(WEEK, 0, WEEK))
              .probe("write", DROP))

    fleet.node("new-pod", until(WEEK, 1), pod="old").probe("write", 96)
    regressed(fleet.node("new-pod", until(WEEK, None, 1), pod="new").probe("write", 72))

    upgraded = fleet.node("new-firmware").probe("write", DROP)
    regressed(upgraded.card("device_info", until(WEEK, 1), firmware="1")
              .card("device_info", until(WEEK, None, 1), firmware="2"),
              changed="Changed since its last good result: firmware from 1 to 2.")

    def with_new_peer(name: str, probe: str, before: float, after: float) -> Node:
        node = fleet.node(name).ceilings(96, 110)
        return node.probe(probe, until(WEEK, before), "old").probe(probe, until(WEEK, None, after), "new")

    slow_with_peers(with_new_peer("new-peers", "read", 96, 72))
    with_new_peer("further-peers", "latency", 3e-6, 6e-6).spares(LATENCY)
    with_new_peer("slower-peers", "read", 96, 48).spares(BANDWIDTH).port(
        "probe_expected_bytes_per_second", until(WEEK, None, 48 * GBPS), probe="read", peer="new")
    fleet.node("one-slow-peer").probe("read", 96, "a").probe("read", DROP, "b").spares(BANDWIDTH)

    # Its last result before a long job was a bad one, and was never confirmed.
    fleet.node("in-a-job").probe("write", DROP, ran=until(WEEK, seconds, seconds(WEEK))).spares(BANDWIDTH)
    return fleet


def case_a_port_that_is_probed_only_between_jobs() -> Scenario:
    fleet = Scenario(40 * HOUR, step=HOUR)
    fall = 14 * HOUR
    drop, gaps = until(fall, 96, 72), [hour * HOUR for hour in (12, 16, 25, 34)]
    regressed(in_gaps(fleet.node("three-gaps"), "write", drop, gaps))
    in_gaps(fleet.node("two-gaps"), "write", drop, gaps[:3]).spares(BANDWIDTH)
    in_gaps(fleet.node("good-in-between"), "write", between(20 * HOUR, 21 * HOUR, 96, drop), [*gaps, 20 * HOUR])
    in_gaps(fleet.node("retired", until(36 * HOUR, 1)), "write", drop, gaps)
    regressed(in_gaps(fleet.node("away-for-hours", between(26 * HOUR, 30 * HOUR, None, 1)), "write", drop, gaps))

    upgraded = in_gaps(fleet.node("upgraded"), "write", drop, gaps)
    upgraded.versions(until(5 * HOUR, 1), bios="1.0").versions(between(5 * HOUR, fall, 1))
    upgraded.versions(until(fall, None, 1), kernel="6.8", driver="24.10")
    regressed(upgraded, changed="Changed since its last good result: driver from in-tree to 24.10, "
                                "kernel from 6.1 to 6.8.")
    regressed(in_gaps(fleet.node("new-exporter"), "write", drop, gaps).card(
        "software_info", until(fall, None, 1), kernel="6.8"))

    def with_peers(name: str, first: str, second: str, second_gaps: list[int]) -> Node:
        return in_gaps(in_gaps(fleet.node(name), "read", drop, gaps, first), "read", drop, second_gaps, second)

    slow_with_peers(with_peers("slow-with-both", "a", "b", gaps[:2]))
    with_peers("other-peer-is-busy", "a", "b", gaps[:1])
    with_peers("peers-have-fallen", "fallen0", "fallen1", gaps)
    for name in ("fallen0", "fallen1"):
        fleet.node(name).probe("read", drop).fires(
            BANDWIDTH, f"@ mlx5_0:1: read in loopback is 72Gb/s; its baseline is 96Gb/s. {UNCHANGED}",
            **PORT, probe="read", path="loopback")
    return fleet


def case_peaks_under_the_other_rails() -> Scenario:
    fleet = Scenario(35, step=5)

    def low(name: str, job: str, when: Value = 1) -> Node:
        node = fleet.node(name).runs(job).finding("below_ceiling", when, "info")
        return node.port("port_peak_bytes_per_second", 60 * GBPS, direction="transmit")

    for name in "ab":
        low(name, "1").fires(BANDWIDTH, "@ mlx5_0:1: traffic peaks at 60Gb/s, well under the other rails of its job.",
                             **PORT, probe="traffic")
    for name in "cde":
        low(name, "2").spares(BANDWIDTH)
    low("briefly", "3", until(15, None, 1))
    low("silenced", "4").port("silence_end_timestamp_seconds", 1e6, cause="below_ceiling")
    return fleet


def case_days_of_degradation_do_not_become_the_baseline() -> Scenario:
    fleet = Scenario(10 * DAY, step=HOUR)
    regressed(fleet.node("degraded").probe("write", until(2 * DAY, 96, 72)))
    regressed(fleet.node("in-two-steps").probe("write", until(4 * DAY, 96, until(9 * DAY, 88, 72))))
    return fleet


def case_only_a_good_result_clears_a_regression() -> Scenario:
    fleet = Scenario(104, 110, 116, 150, step=2)
    drop = until(60, 96, 72)
    restarted = fleet.node("restarted", between(102, 108, 0, 1)).started(until(108, -DAY, 108))
    for probe in ("write", "read"):
        restarted.probe(probe, between(102, 114, None, drop if probe == "write" else 96))
    regressed(restarted)
    job = until(100, seconds, seconds(100))
    regressed(fleet.node("in-a-job").probe("write", drop, ran=job).probe("read", 96, ran=job))
    regressed(fleet.node("repaired").probe("write", until(112, drop, 96)).probe("read", 96), (104, 110))
    regressed(fleet.node("barely-better").probe("write", until(100, drop, 87)), gbps=87)
    # One bad round, whose figure stands until the next.
    fleet.node("one-bad-round").probe("write", between(88, 106, 40, 96)).probe("read", 96).spares(BANDWIDTH)
    return fleet


def case_an_outlier_among_like_hardware() -> Scenario:
    fleet = Scenario(70, step=5)

    def node(name: str, gbps: float, board: str = "MT_1", slot: str = "4x16") -> Node:
        return (fleet.node(name).probe("write", gbps).port("port_info", 1, speed="EDR", lanes="4")
                .card("device_info", 1, board_id=board).card("pcie_link_info", 1, link="0", upper_capable=slot))

    for number in range(9):
        node(f"usual{number}", 96)
    node("outlier", 72).fires("RdmaFleetOutlier", "@ mlx5_0:1: write in loopback is 72Gb/s, 75% of the median of "
                              "like ports.", **PORT, probe="write", path="loopback")
    node("a-bit-slow", 78).spares("RdmaFleetOutlier")
    node("older-slot", 50, slot="3x8")
    for number, gbps in enumerate((96, 96, 50)):
        node(f"too-few-alike{number}", gbps, board="MT_2")
    for number in range(11):
        model, gbps = ("14e4:1760", 96) if number else ("14e4:1750", 50)
        node(f"no-board-id{number}", gbps, board="").card("device_model_info", 1, model=model)
    return fleet


def case_a_port_is_remembered_across_a_reboot() -> Scenario:
    back = 3 * DAY
    fleet = Scenario(back + 2 * HOUR, step=HOUR)

    def rebooted(name: str) -> Node:
        return fleet.node(name, between(2 * DAY + 22 * HOUR, back, 0, 1)).started(until(back, 0, back))

    def with_rate(name: str, gbps: float) -> Node:
        return rebooted(name).port("port_rate_bytes_per_second", until(back, 100 * GBPS, gbps * GBPS))

    def without_port(name: str) -> Node:
        return rebooted(name).port("port_up", until(back, 1)).port("port_rate_bytes_per_second", until(back, 1e10))

    down = "@ mlx5_0:1 is down or missing. Ports up on the node: 0."
    rebooted("down").port("port_up", until(back, 1, 0)).fires("RdmaPortDown", down, **PORT)
    without_port("gone").fires("RdmaPortDown", down, **PORT)
    rebooted("never-used").port("port_up", 0).spares("RdmaPortDown")
    rebooted("retired").port("port_up", until(back, 1, 0)).port("port_unused", until(back, None, 1))
    without_port("virtual").card("device_info", until(back, 1), function="virtual")
    renamed = without_port("renamed").port("port_up", until(back, None, 1), device="ibp1s0")
    renamed.port("port_rate_bytes_per_second", until(back, None, 1e10), device="ibp1s0")

    with_rate("slower", 50).fires("RdmaLinkSlow", "The link of @ mlx5_0:1 came up at 50Gb/s, below 100Gb/s.", **PORT)
    with_rate("faster", 200).spares("RdmaLinkSlow")
    with_rate("meant-to-be", 50).port("port_configured_rate_bytes_per_second", 50 * GBPS)
    return fleet
