"""How long Prometheus takes over each group of rules, and over each dashboard for a day, in a simulated fleet.

The fleet is that of dashboards/incident.py, with only the metrics that are used. The times of the rules are
Prometheus's own.
"""
import json
import os
import signal
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from dashboards import BOARDS, RULES, Store, api, incident, read_yaml
from dashboards.grafana import answered
from dashboards.history import DAY, MINUTE, History, seconds
from dashboards.store import TAKES_HISTORY
from harness import peak_megabytes, wait_for
from harness.prometheus import Prometheus

NODES = int(os.environ.get("RDMAWATCH_BENCH_NODES", 1000))
RUNS = 3


def time_group(prometheus: Prometheus, rules: Path, group: Any) -> tuple[float, list[Any]]:
    """Runs one group alone, again and again. Returns its median time and its rules' last state."""
    rules.write_text(json.dumps({"groups": [{**group, "interval": "3s"}]}))
    prometheus.process.send_signal(signal.SIGHUP)
    seen: dict[str, float] = {}

    def finished() -> Any:
        for state in api(prometheus, "rules")["groups"]:
            if state["name"] == group["name"] and state["evaluationTime"] > 0:
                seen[state["lastEvaluation"]] = state["evaluationTime"]
                return state["rules"] if len(seen) >= RUNS else None
        return None

    states: list[Any] = wait_for(finished, f"{RUNS} evaluations of {group['name']}", 600, 0.5)
    assert all(rule["health"] == "ok" for rule in states), [rule.get("lastError") for rule in states]
    return statistics.median(seen.values()), states


def time_rules(prometheus: Prometheus, rules: Path) -> None:
    print(f"\n{'group':26}{'every':>6}{'rules':>7}{'seconds':>9}   slowest rule", flush=True)
    a_minute, alerts = 0.0, []
    for group in read_yaml(RULES)["groups"]:
        took, states = time_group(prometheus, rules, group)
        slowest = max(states, key=lambda rule: float(rule["evaluationTime"]))
        print(f"{group['name']:26}{group['interval']:>6}{len(states):7}{took:9.2f}   "
              f"{slowest['name']}, {slowest['evaluationTime']:.2f} s", flush=True)
        a_minute += took * MINUTE / seconds(group["interval"])
        alerts += [alert["labels"] for rule in states for alert in rule.get("alerts", [])]
    print(f"Together, {a_minute:.1f} s a minute.")
    assert {"RdmaSwitchDown", "RdmaLinkSuspect", "RdmaCongestion"} <= {alert["alertname"] for alert in alerts}
    assert not [alert for alert in alerts if alert.get("instance", "") > incident.NODES[-1]], "a healthy node alerts"


def time_dashboards(store: Store, end: int, times: int) -> None:
    def once(name: str) -> float:
        start = time.monotonic()
        answered(store, name, (end - DAY, end))
        return time.monotonic() - start

    print("\nAll queries of a dashboard over a day, six at a time:")
    # In turn, so that one garbage collection does not slow every run of one dashboard.
    runs = [{name: once(name) for name in BOARDS} for _ in range(times)]
    for name in BOARDS:
        print(f"{name:12}{statistics.median(run[name] for run in runs):6.2f} s", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="rdmawatch-bench-") as name:
        folder = Path(name)
        history, rules = History(folder, int(time.time())), folder / "rules.yml"
        rules.write_text("groups: []")
        with Prometheus(folder, {}, flags=TAKES_HISTORY, rule_files=[str(rules)]) as prometheus:
            history.fill(prometheus, NODES, ahead=15 * MINUTE)
            total = api(prometheus, "status/tsdb")["headStats"]["numSeries"]
            print(f"{NODES:,} nodes of 8 ports and 3 peers. A node exports {history.exported:,} series, of which "
                  f"{history.used:,} are used. With those that the rules record, there are {total:,}.")
            time_dashboards(prometheus, history.end, 5)
            time_rules(prometheus, rules)
            print(f"Prometheus took {peak_megabytes(prometheus.process.pid) / 1024:.1f} GB at most.")
