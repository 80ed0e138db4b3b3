"""A made-up day of eight nodes with eight 400G rails and three peers each. Times are minutes before its end.

The names and labels are those of the real exporter on fake verbs. The values and findings are written here:

    gpu0001-4   run the Slurm job 4711 for the last 14 hours; the others are idle
    gpu0001     has a PCIe link of half its lanes on mlx5_2, and so is a slow receiver that holds up that rail
    gpu0002-3   lose packets on mlx5_5, over one link between switches
    gpu0003     has optics that fade on mlx5_6
    gpu0005-7   lose mlx5_7, with the switch that gpu0008 shares
    gpu0007     has a small MTU on mlx5_0
"""
import math
from collections.abc import Iterator
from pathlib import Path

from dashboards.scenario import DAY, GBPS, HOUR, Value, at
from dashboards.store import Point, Series, with_ends
from fleets import Fleet
from harness import wait_for
from hosts.make_host import Spec, load

NODES = [f"gpu{number:04}" for number in range(1, 9)]
BUSY, IDLE = "gpu0004", "gpu0008"  # the healthy nodes
JOB, LINK = "4711", "198.18.11.2"
RAILS = [f"mlx5_{rail}" for rail in range(8)]
LINE_RATE, CEILING = 400 * GBPS, 392 * GBPS
STARTED, FADING, NARROW, LOSSY, SWITCH_DOWN = -14 * HOUR, -9 * HOUR, -5 * HOUR, -2 * HOUR, -25
# The exporter's samples are a minute apart, and at the end half a minute, as the chart scrapes.
TIMES = [*range(-DAY, -HOUR), *(half / 2 for half in range(-2 * HOUR, 1))]

Labels = dict[str, str]
Sample = tuple[str, Labels, float]


def spec(node: int) -> Spec:
    host = load("healthy-eight-rail")
    for rail, card in enumerate(host["cards"]):
        card.update(gpu=True, celsius=60, interrupts=[[0, 100]])
        card["devices"][0]["ports"][0].update(network=f"rail{rail}", addresses=[f"198.19.{rail}.{node + 1}/24"],
                                              gbps=2, counters={}, settings={"pfc_mask": 8})
    host["answers"] = {"modules.gathered": [f"{rail + 1}/{line}" for rail in range(8) for line in (
        f"cage: rail{rail}", "Vendor Name: ACME OPTICS", f"Vendor Serial Number: AO260001{rail}",
        "Temperature [C]: 41 [-5..75]", "Rx Power Current [dBm]: -1.2,-0.9,-1.1,-1.0 [-10..4]")]}
    return host


def exporters_series(folder: Path) -> list[Sample]:
    """Of a node that has probed its one peer, node1, on every rail."""
    (folder / "exporters").mkdir()
    with Fleet(folder / "exporters", [spec(0), spec(1)]) as fleet:
        exporter = fleet.nodes[0].exporter

        def has_probed() -> bool:
            metrics = exporter.metrics()
            return len(metrics.select("probe_success")) == 2 * 6 * 8 and len(metrics.select("path_probes_total")) == 8

        wait_for(has_probed, "every probe of every rail", 180, 1)
        return [sample for sample in exporter.metrics().samples if not sample[0].startswith("rdmawatch_finding")]


def since(start: int, value: Value = 1, before: Value = None) -> Value:
    return lambda time: at(value if time >= start else before, time)


def wobble(time: float, *seeds: str) -> float:
    """About 1, and different for each seed."""
    phase = sum(index * ord(letter) for index, letter in enumerate("".join(seeds)))
    return 1 + 0.008 * math.sin(time / 37 + phase) + 0.004 * math.sin(time / 7 + 2 * phase)


def peers_of(node: str) -> list[str]:
    """The healthy nodes do not probe gpu0001, so that their copies show nothing of it."""
    ring = [*NODES[:4], IDLE, *NODES[4:7]]
    return [ring[(ring.index(node) + step) % len(ring)] for step in (1, 2, 3)]


class Port:
    def __init__(self, node: str, device: str) -> None:
        self.node, self.device = node, device
        self.in_job = node <= BUSY
        self.is_root = (node, device) == ("gpu0001", "mlx5_2")
        self.is_victim = node in NODES[1:3] and device == "mlx5_2"
        self.is_lossy = node in NODES[1:3] and device == "mlx5_5"
        self.is_fading = (node, device) == ("gpu0003", "mlx5_6")
        self.probes_root = node in NODES[4:7] and device == "mlx5_2"
        self.is_cut = node in NODES[4:7] and device == "mlx5_7"

    def use(self, time: float) -> float:
        if not self.in_job or time < STARTED:
            return 0
        held = {"mlx5_2": 0.62 if time >= NARROW else 1, "mlx5_5": 0.85 if time >= LOSSY else 1}.get(self.device, 1)
        checkpoint = time % (4 * HOUR) // 10 == 9
        return 0.74 * held * (0.2 if checkpoint else 1) * wobble(time, self.node, self.device)

    def speed(self, time: float, peer: str) -> float:
        lossy = self.is_lossy and time >= LOSSY and peer not in ("loopback", BUSY)
        narrow = time >= NARROW and (self.is_root or (peer, self.device) == ("gpu0001", "mlx5_2"))
        return (0.7 if lossy else 0.55 if narrow else 0.975) * wobble(time, self.node, self.device, peer)

    def fade(self, time: float) -> float:
        """From 0 to 1."""
        return max(0, 1 - time / FADING) if self.is_fading else 0

    def rates(self) -> dict[str, Value]:
        """A second, by a part of the counter's name."""
        def traffic(each: float) -> Value:
            return lambda time: LINE_RATE * self.use(time) / each

        sends_pauses, is_paused = (since(NARROW, 0.3 * flag, 0) for flag in (self.is_root, self.is_victim))
        return {
            "bytes_total": traffic(1), "receive_packets": traffic(4096), "transmit_packets": traffic(4096),
            "ecn_marked": traffic(4e7), "cnp_": traffic(8e7), "interrupts_total": traffic(2e7),
            "transmit_pause_seconds": sends_pauses, "tx_prio_pause_seconds": sends_pauses,
            "receive_pause_seconds": is_paused, "rx_prio_pause_seconds": is_paused,
            "transmit_pause_frames": since(NARROW, 9e3 * self.is_root, 0),
            "receive_pause_frames": since(NARROW, 9e3 * self.is_victim, 0),
            "receive_discards": since(NARROW, 0.3 * self.is_root, 0),
            "prio_discards": since(NARROW, 0.3 * self.is_root, 0),
            "loss_events": since(LOSSY, 40 * self.is_lossy, 0), "sequence_errors": since(LOSSY, 40 * self.is_lossy, 0),
            "path_probes_total": 20, "path_probes_lost": since(LOSSY, 0.2 * self.is_lossy, 0),
            "physical_errors": since(-HOUR, 0.05 * self.is_fading, 0), "probe_runs": 1 / 300}

    def gauge(self, name: str, labels: Labels, usual: float) -> Value:
        peer = labels.get("peer", "")
        figures: dict[str, Value] = {
            "port_up": since(SWITCH_DOWN, not self.is_cut, 1),
            "probe_success": since(SWITCH_DOWN, (self.node, self.device, peer) != ("gpu0003", "mlx5_7", "gpu0005"), 1),
            "port_utilization_ratio": self.use,
            "card_pcie_utilization_ratio": lambda time: self.use(time) * (1.8 if self.is_root and time >= NARROW
                                                                          else 0.9),
            "pcie_link_lanes": since(NARROW, 8 if self.is_root and labels.get("link") == "0" else usual, usual),
            "port_raw_error_ratio": lambda time: 10 ** (4.5 * self.fade(time) - 9 * wobble(time, self.device)),
            "module_receive_power_watts": lambda time: usual * (1 - 0.8 * self.fade(time)),
            "module_temperature_celsius": lambda time: usual + 12 * self.use(time),
            "card_temperature_celsius": lambda time: usual + 20 * self.use(time),
            "probe_expected_ratio": lambda time: self.speed(time, peer),
            "probe_bandwidth_bytes_per_second": lambda time: CEILING * self.speed(time, peer),
            "probe_messages_per_second": lambda time: 2e7 * wobble(time, self.node, self.device),
            "probe_median_round_trip_seconds": lambda time: (2e-6 if peer == "loopback" else 5e-6) * wobble(time, peer)}
        return figures.get(name.removeprefix("rdmawatch_"), usual)

    def findings(self) -> Iterator[tuple[int, str, str, str]]:
        """Since when, the cause, the severity and the blame."""
        if self.probes_root:
            yield NARROW, "below_ceiling", "warning", "peer"
        if self.is_root:
            yield from ((NARROW, cause, "warning", "host") for cause in ("pcie_link_degraded", "congestion"))
        if self.is_victim:
            yield NARROW, "congestion", "warning", "fabric"
        if self.is_lossy:
            yield LOSSY, "path_loss", "warning", "fabric"
        if self.is_fading:
            yield -HOUR, "signal_degraded", "warning", "link"
        if self.is_cut:
            yield SWITCH_DOWN, "port_down", "critical", "link"

    def further_series(self) -> Iterator[tuple[str, Labels, Value]]:
        leaf = "001" if self.in_job else "002"
        yield "port_neighbor_info", {"switch": f"leaf{leaf}-r{self.device[-1]}", "switch_port": "7"}, 1
        if self.in_job:
            yield "port_workload_queue_pairs", {"kind": "slurm", "name": JOB}, since(STARTED, 64)
            for direction in ("receive", "transmit"):
                yield "port_peak_bytes_per_second", {"direction": direction}, since(STARTED, 0.95 * CEILING)
        if self.is_lossy:
            yield "path_suspect_link", {"link": LINK, "symptom": "loss"}, since(LOSSY)
        if (self.node, self.device) == ("gpu0003", "mlx5_7"):
            failure = {"probe": "latency", "peer": "gpu0005", "result": "failed", "reason": "timeout"}
            yield "probe_problem_info", failure, since(SWITCH_DOWN)
        peers = {"path_loss": BUSY, "below_ceiling": "gpu0001"}
        for start, cause, severity, blame in self.findings():
            labels = {"cause": cause, "severity": severity, "peer": peers.get(cause, "")}
            yield "finding", labels, since(start)
            yield "finding_blame", {**labels, "blame": blame}, since(start)


def counted(rate: Value) -> Iterator[float]:
    total = 0.0
    for before, time in zip([TIMES[0], *TIMES], TIMES):
        total += 60 * (time - before) * (at(rate, time) or 0)
        yield total


def node_series(node: str, samples: list[Sample], end: int) -> Iterator[Series]:
    ports = {device: Port(node, device) for device in RAILS}
    clock = [end + int(60 * time) for time in TIMES]

    def series(name: str, labels: Labels, points: list[Point]) -> Series:
        return Series(name, {"job": "rdmawatch", "instance": node, **labels}, points)

    def gauge(value: Value) -> list[Point]:
        return with_ends(zip(clock, (at(value, time) for time in TIMES)))

    def points(name: str, labels: Labels, usual: float) -> list[Point]:
        if name.endswith("_timestamp_seconds"):
            return [(time, time - time % 300) for time in clock]
        if "device" not in labels:
            of_the_node: dict[str, Value] = {"process_start_time_seconds": end - 30 * 86400, "rdmawatch_status": status}
            return gauge(of_the_node.get(name, usual))
        port = ports[labels["device"]]
        if name.endswith("_total"):
            return list(zip(clock, counted(next((rate for part, rate in port.rates().items() if part in name), 0))))
        return gauge(port.gauge(name, labels, usual))

    def status(time: float) -> int:
        return max((1 + (severity == "critical") for port in ports.values()
                    for start, _, severity, _ in port.findings() if time >= start), default=0)

    own_labels = {"rdmawatch_node_info": {"name": node},
                  "rdmawatch_software_info": {"machine": "large", "kernel": "6.8.0", "verbs": "1.14", "bios": "2.1"}}
    up: Sample = ("up", {}, 1)
    for name, labels, usual in [up, *samples]:
        labels = labels | own_labels.get(name, {})
        if (node, labels.get("device"), labels.get("setting")) == ("gpu0007", "mlx5_0", "mtu"):
            labels["value"] = "1024"
        for own in [{**labels, "peer": peer} for peer in peers_of(node)] if labels.get("peer") == "node1" else [labels]:
            yield series(name, own, points(name, own, usual))
    for device, port in ports.items():
        for name, labels, value in port.further_series():
            yield series(f"rdmawatch_{name}", {"device": device, "port": "1", **labels}, gauge(value))
