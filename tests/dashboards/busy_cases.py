"""Scenarios for what shows on a busy node, and for what drifts over days or across the fleet."""
from dashboards.scenario import CARD, DAY, HOUR, PORT, Node, Scenario, Value, between, rising, until


def with_settings(node: Node, board: str = "MT_1", **settings: str) -> Node:
    for setting, value in {"mtu": "4096", "pfc": "3", "firmware": "28.39.1002", **settings}.items():
        node.port("port_setting_info", 1, setting=setting, value=value)
    return node.card("device_info", 1, board_id=board)


def case_findings_of_a_busy_node() -> Scenario:
    fleet = Scenario(40)
    failing = fleet.node("failing").finding("transport_errors", until(38, None, 1))
    failing.port("port_retries_exceeded_total", rising(1)).port("port_timeouts_total", rising(8)).fires(
        "RdmaTransportErrors", "Queue pairs on @ mlx5_0:1 fail or stall. In 10 minutes, 10 ran out of retries, "
        "and there were 80 timeouts.", **PORT)
    fleet.node("own-probes").port("port_retries_exceeded_total", rising(1)).spares("RdmaTransportErrors")

    light = fleet.node("light").finding("rail_imbalance", severity="info")
    light.port("port_utilization_ratio", 0.25, direction="receive").fires(
        "RdmaRailImbalance", "@ mlx5_0:1 is 25% used, far less than the node's like ports.", **PORT)
    fleet.node("checkpoint").finding("rail_imbalance", until(20, None, 1), "info").spares("RdmaRailImbalance")

    starved = fleet.node("starved").finding("rail_imbalance", until(20, None, 1))
    starved.port("port_utilization_ratio", 0.25).port("port_workload_queue_pairs", 8, kind="slurm", name="4711").fires(
        "RdmaJobRailImbalance", "@ mlx5_0:1 is 25% used, far less than the other rails of 4711.", **PORT)
    light.spares("RdmaJobRailImbalance")

    for alert, cause, summary in (
            ("RdmaGpuDirectBlocked", "gpudirect_blocked", "@ mlx5_0 has no direct way to the GPU at 0000:1b:00.0: "
                                                          "ACS redirects it, or its memory cannot be registered."),
            ("RdmaGpuPathSlow", "gpu_path_slow",
             "A PCIe link between @ mlx5_0 and the GPU at 0000:1b:00.0 trained with too few lanes.")):
        node = fleet.node(cause).port("port_gpu_info", 1, gpu="0000:1b:00.0", distance="PIX")
        node.card("finding", 1, cause=cause, severity="warning").fires(alert, summary, **CARD)
        fleet.node(f"{cause}-at-boot").card("finding", until(35, None, 1), cause=cause).spares(alert)

    for alert, cause, summary in (
            ("RdmaLossyPriority", "lossy_priority", "carries RDMA on a priority without PFC, which is on for 3."),
            ("RdmaSettingsDiffer", "settings_differ", "is set up unlike its like ports, its peers or its "
                                                      "configuration: MTU 4096, PFC 3, firmware 28.39.1002."),
            ("RdmaGidUnusable", "gid_unusable",
             "has no GID that works, or shares a subnet with another port that answers ARP for it."),
            ("RdmaSignalDegraded", "signal_degraded",
             "has a poor signal, or its transceiver is outside its limits. Its error rate before FEC is 3e-04.")):
        node = with_settings(fleet.node(cause)).port("port_raw_error_ratio", 3e-4)
        node.finding(cause).fires(alert, f"@ mlx5_0:1 {summary}", **PORT)
        fleet.node(f"{cause}-at-boot").finding(cause, until(35, None, 1)).spares(alert)
    fleet.node("upgrading").finding("settings_differ", severity="info")

    for alert, severity, summary in (
            ("RdmaDriverFault", "warning", "The kernel log, devlink or a temperature shows a fault of @ mlx5_0."),
            ("RdmaDriverFatal", "critical", "The kernel log or devlink shows a fatal fault of @ mlx5_0.")):
        fleet.node(severity).card("finding", 1, cause="driver_fault", severity=severity).fires(alert, summary, **CARD)
    fleet.node("minor").card("finding", 1, cause="driver_fault", severity="info").spares(
        "RdmaDriverFault", "RdmaDriverFatal")
    return fleet


def case_an_odd_node() -> Scenario:
    fleet = Scenario(2 * HOUR, step=10)
    # The firmware is halfway through an upgrade.
    for number in range(19):
        with_settings(fleet.node(f"usual{number}"), firmware=f"28.{39 + number % 2}.1002").spares("RdmaOddNode")
    with_settings(fleet.node("odd"), mtu="1024").fires(
        "RdmaOddNode", "@ mlx5_0:1 has mtu 1024, as only 5% of its namesakes do.", **PORT, setting="mtu", value="1024")
    with_settings(fleet.node("storage"), "MT_2", pfc="off")
    return fleet


def case_light_that_falls_over_days() -> Scenario:
    fleet = Scenario(5 * DAY, step=HOUR)

    def lit(name: str, watts: Value, swapped: int = 9 * DAY) -> Node:
        node = fleet.node(name).port("module_receive_power_watts", watts, lane="2")
        node.port("module_receive_power_watts", 1e-3, lane="0")
        node.port("module_info", until(swapped, None, 1), serial="new")
        return node.port("module_info", until(swapped, 1), serial="old")

    lit("fading", lambda time: 1e-3 * min(1, max(0.5, 1.5 - time / DAY / 3))).fires(
        "RdmaLightFalling", "A lane of @ mlx5_0:1 receives 50% of the light that it had within 7d.", **PORT)
    lit("warmer", until(3 * DAY, 1e-3, 8e-4)).spares("RdmaLightFalling")
    lit("swapped", until(4 * DAY, 1e-3, 5e-4), 4 * DAY)
    lit("lane-unused", until(3 * DAY, 1e-3, 1e-7))
    lit("cleaned", between(2 * DAY, 4 * DAY, 4e-4, 1e-3))
    return fleet
