"""Describes a small fleet over time, and turns it into a file for `promtool test rules`. Times are minutes."""
import json
from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from dashboards import ALERTS, RULES, read_yaml

HOUR, DAY = 60, 24 * 60
GBPS = 1e9 / 8
PORT = {"device": "mlx5_0", "port": "1"}
CARD = {"device": "mlx5_0"}

# A constant, or a function of the time. None means that the series is absent.
Value = float | None | Callable[[float], float | None]


def at(value: Value, time: float) -> float | None:
    return value(time) if callable(value) else value


def until(end: int, before: Value, after: Value = None) -> Value:
    return lambda time: at(before if time < end else after, time)


def between(start: int, end: int, inside: Value, outside: Value = None) -> Value:
    return lambda time: at(inside if start <= time < end else outside, time)


def rising(per_minute: float, start: float = 0) -> Value:
    return lambda time: start + per_minute * time


def scaled(value: Value, factor: float) -> Value:
    return lambda time: None if (now := at(value, time)) is None else now * factor


def seconds(time: float) -> float:
    return 60.0 * time


def selector(name: str, labels: dict[str, str]) -> str:
    return name + "{" + ",".join(f"{label}={json.dumps(text)}" for label, text in sorted(labels.items())) + "}"


def dashboard_url(alert: str, labels: dict[str, str], time: int) -> str:
    board = ALERTS[alert]["annotations"]["dashboard_url"].split("?")[0]
    node = {"var-instance": labels["instance"]} if board.endswith("-port") else {}
    return f"{board}?" + urlencode({"from": 60_000 * (time - 6 * HOUR), "to": 60_000 * time, **node})


class Node:
    """A healthy node with one 100 Gb/s port, until told otherwise. `alive` is 1 while its exporter answers."""

    def __init__(self, scenario: "Scenario", name: str, alive: Value, labels: dict[str, str]) -> None:
        self.scenario, self.name, self.alive = scenario, name, alive
        self.target = {"job": "rdmawatch", "instance": f"{name}:14791"}
        self.labels = {**self.target, **labels}
        scenario.series[selector("up", self.labels)] = alive
        self.set("build_info", 1).set("node_info", 1, name=name).set("probes_enabled", 1).started(-DAY)
        self.port("port_up", 1).port("port_rate_bytes_per_second", 100 * GBPS)

    def raw(self, name: str, value: Value, labels: dict[str, str]) -> "Node":
        self.scenario.series[selector(name, {**self.labels, **labels})] = (
            lambda time: at(value, time) if at(self.alive, time) else None)
        return self

    def set(self, name: str, value: Value, /, **labels: str) -> "Node":
        return self.raw(f"rdmawatch_{name}", value, labels)

    def port(self, name: str, value: Value, /, **labels: str) -> "Node":
        return self.set(name, value, **{**PORT, **labels})

    def card(self, name: str, value: Value, /, **labels: str) -> "Node":
        return self.set(name, value, **{**CARD, **labels})

    def started(self, time: Value) -> "Node":
        return self.raw("process_start_time_seconds", scaled(time, 60), {})

    def finding(self, cause: str, value: Value = 1, severity: str = "warning", **labels: str) -> "Node":
        return self.port("finding", value, cause=cause, severity=severity, **labels)

    def blames(self, blame: str, when: Value = 1, /, cause: str = "congestion", severity: str = "warning",
               **labels: str) -> "Node":
        """A finding with its blame."""
        self.port("finding_blame", when, cause=cause, severity=severity, blame=blame, **labels)
        return self.finding(cause, when, severity, **labels)

    def runs(self, job: str, **labels: str) -> "Node":
        return self.port("port_workload_queue_pairs", 8, kind="slurm", name=job, **labels)

    def versions(self, when: Value = 1, firmware: str = "1", machine: str = "large", **software: str) -> "Node":
        """The card keeps its firmware throughout."""
        self.card("device_info", 1, firmware=firmware, board_id="MT_1")
        return self.card("software_info", when, **{"kernel": "6.1", "bios": "2.0", "machine": machine, **software})

    def probe(self, probe: str, value: Value, peer: str = "loopback", ran: Value = seconds, **labels: str) -> "Node":
        """Bandwidth is in Gb/s."""
        if probe == "latency":
            name = "median_round_trip_seconds"
        elif probe.startswith("message"):
            name = "messages_per_second"
        else:
            name, value = "bandwidth_bytes_per_second", scaled(value, GBPS)

        def while_there(other: Value) -> Value:
            return lambda time: None if at(value, time) is None else at(other, time)

        self.port("probe_last_run_timestamp_seconds", while_there(ran), probe=probe, peer=peer, **labels)
        self.port("probe_last_attempt_timestamp_seconds", while_there(seconds), peer=peer, **labels)
        return self.port(f"probe_{name}", value, probe=probe, peer=peer, **labels)

    def ceilings(self, wire: float, pcie: float, **labels: str) -> "Node":
        for limit, rate in (("wire", wire), ("pcie", pcie)):
            self.port("ceiling_bytes_per_second", rate * GBPS, limit=limit, **labels)
        return self

    def fires(self, alert: str, summary: str, times: tuple[int, ...] = (), /, **labels: str) -> "Node":
        """At these times, or at every time checked. `@` in the summary stands for the instance."""
        own = {**self.target, **labels}
        self.scenario.expect(alert, summary.replace("@", own["instance"]), own, times)
        return self

    def spares(self, *alerts: str) -> "Node":
        """Names the alerts that this node is a near miss for. No alert may fire unless it is expected."""
        self.scenario.near_misses.update(alerts)
        return self


class Scenario:
    def __init__(self, *checked: int, step: int = 1, order: int = 1) -> None:
        """With an `order` of -1 the groups run last to first, as they may in a server."""
        self.checked, self.step, self.order = checked, step, order
        self.series: dict[str, Value] = {}
        self.expected: dict[tuple[int, str], list[Any]] = {(time, name): [] for time in checked for name in ALERTS}
        self.near_misses: set[str] = set()

    def node(self, name: str, alive: Value = 1, **labels: str) -> Node:
        return Node(self, name, alive, labels)

    def expect(self, alert: str, summary: str, labels: dict[str, str], times: tuple[int, ...] = ()) -> None:
        for time in times or self.checked:
            self.expected[time, alert].append({
                "exp_labels": {**labels, **ALERTS[alert]["labels"]},
                "exp_annotations": {**ALERTS[alert]["annotations"], "summary": summary,
                                    "dashboard_url": dashboard_url(alert, labels, time)}})

    def samples(self, value: Value) -> str:
        values = [at(value, time) for time in range(0, max(self.checked) + 1, self.step)]
        return " ".join(f"{now:.15g}".replace("e+", "e") if now is not None else "_" if before is None else "stale"
                        for before, now in zip([None, *values], values))

    def promtool_file(self) -> str:
        # promtool runs every group at each step, so the history group's hour is one step long.
        return json.dumps({
            "rule_files": [str(RULES)],
            "evaluation_interval": f"{self.step}m",
            "group_eval_order": [group["name"] for group in read_yaml(RULES)["groups"][::self.order]],
            "tests": [{
                "interval": f"{self.step}m",
                "input_series": [{"series": name, "values": self.samples(value)}
                                 for name, value in self.series.items()],
                "alert_rule_test": [{"eval_time": f"{time}m", "alertname": name, "exp_alerts": alerts}
                                    for (time, name), alerts in self.expected.items()]}]})
