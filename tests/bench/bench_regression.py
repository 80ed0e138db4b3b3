"""The shipped regression and history rules on a simulated busy fleet: 14 healthy days, and then a slow roll-out.

promtool holds at most 10,000 samples in a query, so this asks a Prometheus for each rule at each simulated hour, and
writes the result back. A gap between jobs thus gives one result. Each port has one series, write in loopback.
"""
import itertools
import json
import os
import random
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from dashboards import RULES, api, read_yaml, store
from dashboards.scenario import GBPS
from dashboards.store import TAKES_HISTORY
from harness.prometheus import Prometheus

NODES = int(os.environ.get("RDMAWATCH_BENCH_NODES", 1000))
SEED = int(os.environ.get("RDMAWATCH_BENCH_SEED", random.randrange(10**6)))
DEVICES = ("mlx5_0", "mlx5_1")
HEALTHY, HOURS = 14 * 24, 15 * 24
START = int(time.time()) - 3600 * HOURS
JOB_HOURS, GAP_HOURS = (2, 7), 0.5
SPREAD, NOISE, NOISY, NOISY_SHARE, DISTURBED = 0.025, 0.01, 0.05, 0.05, 0.01
SLOW_NODES, FALL, SLOW_FIRMWARE = 30, 0.12, "28.43.1014"
MACHINES = {"large": 370, "small": 310}

Labels = tuple[tuple[str, str], ...]
Series = tuple[str, dict[str, str], Iterable[float | None]]


def gaps(chance: random.Random) -> Iterator[int]:
    """The hours that follow a gap between jobs."""
    now = -chance.uniform(0, JOB_HOURS[1])
    while (now := now + chance.uniform(*JOB_HOURS) + GAP_HOURS) < HOURS:
        if now >= 0:
            yield int(now) + 1


def node_series(number: int, chance: random.Random) -> Iterator[Series]:
    hours, idle = range(HOURS + 1), list(gaps(chance))
    machine = "small" if number >= 0.8 * NODES else "large"

    def installed(after: int, share: float) -> int:
        """The first gap after that hour, on this share of the nodes."""
        return next((hour for hour in idle if hour > after), HOURS + 1) if chance.random() < share else HOURS + 1

    kernel, bios, firmware = installed(3 * 24, 1), installed(7 * 24, 0.3), installed(10 * 24, 0.5)
    slow = installed(HEALTHY, number < SLOW_NODES)
    load = {hour: chance.uniform(0.5, 0.9) if chance.random() < DISTURBED else 1 for hour in idle}

    def versions(name: str, labels: list[dict[str, str]]) -> Iterator[Series]:
        for each in {json.dumps(each): each for each in labels}.values():
            yield name, each, [1 if now == each else None for now in labels]

    yield "up", {}, [1] * len(hours)
    for device in DEVICES:
        port = {"device": device, "port": "1"}
        yield "rdmawatch_port_up", port, [1] * len(hours)
        yield "rdmawatch_port_info", {**port, "speed": "NDR", "lanes": "4"}, [1] * len(hours)
        yield from versions("rdmawatch_device_info", [
            {"device": device, "board_id": "MT_1",
             "firmware": SLOW_FIRMWARE if hour >= slow else "28.41.1000" if hour >= firmware else "28.39.1002"}
            for hour in hours])
        yield from versions("rdmawatch_software_info", [
            {"device": device, "machine": machine, "verbs": "1.14.50", "bios": "2.4" if hour >= bios else "2.1",
             "kernel": "6.8.0-52" if hour >= kernel else "6.8.0-45"} for hour in hours])

        usual = MACHINES[machine] * GBPS * chance.gauss(1, SPREAD)
        noise = NOISY if chance.random() < NOISY_SHARE else NOISE
        results = {hour: usual * chance.gauss(1, noise) * load[hour] * (1 - FALL * (hour >= slow)) for hour in idle}
        last = [max((gap for gap in idle if gap <= hour), default=None) for hour in hours]
        probe = {**port, "probe": "write", "peer": "loopback"}
        yield "rdmawatch_probe_bandwidth_bytes_per_second", probe, [gap and results[gap] for gap in last]
        yield "rdmawatch_probe_last_run_timestamp_seconds", probe, [gap and START + 3600 * gap for gap in last]


def write(prometheus: Prometheus, series: Iterable[tuple[dict[str, str], Iterable[tuple[int, float | None]]]]) -> None:
    store.write(prometheus.url, (
        store.Series(labels["__name__"], labels,
                     [(START + 3600 * hour, value) for hour, value in points if value is not None])
        for labels, points in series))


def first_firings(prometheus: Prometheus) -> dict[Labels, int]:
    """Evaluates the rules hour by hour. Each `for` is over by the next hour."""
    rules = [rule for group in read_yaml(RULES)["groups"] if re.search("regression|history", group["name"])
             for rule in group["rules"]]
    active: dict[tuple[int, str], set[Labels]] = {}
    fired: dict[Labels, int] = {}
    for hour, rule in itertools.product(range(HOURS + 1), rules):
        rows = api(prometheus, "query", query=rule["expr"], time=START + 3600 * hour)["result"]
        if "record" in rule:
            write(prometheus, (({**row["metric"], "__name__": rule["record"]}, [(hour, float(row["value"][1]))])
                               for row in rows))
            continue
        name = rule["alert"]
        now = active[hour, name] = {
            tuple({**row["metric"], "__name__": "ALERTS", "alertname": name}.items()) for row in rows}
        firing = now & active.get((hour - 1, name), set())
        write(prometheus, ((dict(alert, alertstate="firing" if alert in firing else "pending"), [(hour, 1)])
                           for alert in now))
        fired = dict.fromkeys(firing, hour) | fired
    return fired


def alerts_of_the_fleet(folder: Path) -> list[tuple[int, str]]:
    chance = random.Random(SEED)
    with Prometheus(folder, {}, flags=TAKES_HISTORY) as prometheus:
        for number in range(NODES):
            write(prometheus, (({"__name__": name, "job": "rdmawatch", "instance": f"node{number}", **labels},
                                enumerate(values)) for name, labels, values in node_series(number, chance)))
        return sorted((hour, " ".join(f"{name}={text}" for name, text in alert if name not in ("__name__", "job")))
                      for alert, hour in first_firings(prometheus).items())


def main() -> None:
    print(f"Seed {SEED}: {NODES:,} nodes of {len(DEVICES)} ports. After {HEALTHY // 24} healthy days, {SLOW_NODES} "
          f"get firmware that is {FALL:.0%} slower, each in its next gap between jobs.", flush=True)
    start = time.time()
    with tempfile.TemporaryDirectory(prefix="rdmawatch-bench-") as folder:
        alerts = alerts_of_the_fleet(Path(folder))
    false = [labels for hour, labels in alerts if hour <= HEALTHY]
    later = [labels for hour, labels in alerts if hour > HEALTHY]
    for hour, labels in alerts:
        print(f"{hour - HEALTHY:+5} h  {labels}")
    print(f"{len(false)} alerts in the healthy days, and {len(later)} in the day of the roll-out. "
          f"This took {time.time() - start:.0f} s.")
    assert not false, "a healthy fleet raised an alert"
    assert len(later) == 1 and SLOW_FIRMWARE in later[0], "the roll-out was not one alert that names its version"
