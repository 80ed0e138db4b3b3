"""Scenarios for what an operator already knows of: silenced faults, and planned reboots."""
from dashboards.scenario import CARD, DAY, GBPS, PORT, Node, Scenario, Value, between, rising, selector, until

DOWN = "@ mlx5_0:1 is down or missing. Ports up on the node: 0."
ERRORS = "@ mlx5_0:1 counts 600 symbol, CRC and uncorrected FEC errors a minute."


def silence(node: Node, cause: str, minutes: int = DAY, /, **subject: str) -> Node:
    return node.set("silence_end_timestamp_seconds", until(minutes, 60 * minutes), cause=cause, reason="why", **subject)


def case_silences() -> Scenario:
    fleet = Scenario(25, 50)

    def noisy(name: str, alive: Value = 1) -> Node:
        return fleet.node(name, alive).port("port_physical_errors_total", rising(600))

    silence(noisy("port"), "physical_errors", **PORT)
    silence(noisy("card"), "physical_errors", **CARD)
    silence(noisy("node"), "physical_errors")
    silence(noisy("other-port"), "physical_errors", device="mlx5_0", port="2").fires(
        "RdmaPhysicalErrors", ERRORS, **PORT)
    silence(noisy("other-card"), "physical_errors", device="mlx5_1").fires("RdmaPhysicalErrors", ERRORS, **PORT)
    silence(noisy("other-cause"), "port_down", **PORT).fires("RdmaPhysicalErrors", ERRORS, **PORT)
    silence(noisy("ended"), "physical_errors", 30, **PORT).fires("RdmaPhysicalErrors", ERRORS, (50,), **PORT)
    # The rules remember that it was up, so the exporter's word alone would not be enough.
    silence(fleet.node("down").port("port_up", until(10, 1, 0)), "port_down", **PORT)
    silence(fleet.node("slot").card("pcie_errors_total", rising(1), link="0", type="fatal"), "pcie_errors", **PORT)
    # Its own alert would have inhibited what its peers say of it.
    silence(fleet.node("storm"), "pause_storm", **PORT).finding("pause_storm", severity="info")
    for name in ("near", "far"):
        fleet.node(name).set("peer_reachable", 1, peer="storm").finding("peer_unreachable", peer="storm")
    return fleet


def case_a_planned_reboot() -> Scenario:
    fleet = Scenario(*range(10, 62, 2))
    away = between(10, 24, 0, 1)

    def reboots(name: str, cordoned: Value, port_back: int = 28) -> Node:
        fleet.series[selector("kube_node_spec_unschedulable", {"node": name, "instance": "metrics"})] = cordoned
        node = fleet.node(name, away).started(until(24, -DAY, 24)).port("port_up", between(24, port_back, 0, 1))
        for number in range(3):
            prober = fleet.node(f"{name}-peer{number}").set("peer_reachable", away, peer=name)
            prober.set("finding", between(10, 26, 1), cause="peer_unreachable", severity="warning", peer=name)
        return node.port("port_rate_bytes_per_second", 100 * GBPS)

    reboots("planned", between(5, 32, 1, 0))
    reboots("comes-back-broken", until(5, 0, 1), DAY).fires("RdmaPortDown", DOWN, tuple(range(44, 62, 2)), **PORT)
    crashed = fleet.node("crashed", away)
    fleet.series[selector("kube_node_spec_unschedulable", {"node": "crashed"})] = 0
    crashed.fires("RdmaExporterDown", "rdmawatch on @ has not answered a scrape for 3m or more.", (14, 16, 18, 20, 22))
    # A tool that cordons for the fault must not end the page about it.
    fleet.series[selector("kube_node_spec_unschedulable", {"node": "faulty"})] = until(8, 0, 1)
    fleet.node("faulty").port("port_up", until(5, 1, 0)).fires("RdmaPortDown", DOWN, **PORT)
    return fleet


def case_a_restart_clears_no_alert_whichever_group_runs_first() -> Scenario:
    fleet = Scenario(24, 25, 26, 27, order=-1)
    node = fleet.node("restarted", between(25, 26, 0, 1)).started(until(26, -DAY, 26))
    node.card("finding", 1, cause="gpu_path_slow", severity="warning").port("port_gpu_info", 1, gpu="0000:14:00.0")
    node.finding("probe_failed", until(25, 1), "critical").fires(
        "RdmaDataCorruption", "A probe of @ mlx5_0:1 delivered wrong data.", **PORT)
    slow = "A PCIe link between @ mlx5_0 and the GPU at {} trained with too few lanes."
    node.fires("RdmaGpuPathSlow", slow.format("0000:14:00.0"), (24, 26, 27), **CARD)
    node.fires("RdmaGpuPathSlow", slow.format("?"), (25,), **CARD)
    return fleet
