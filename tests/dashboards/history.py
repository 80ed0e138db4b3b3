"""Fills a store with the day of incident.py and what the shipped rules make of it, for its 8 nodes or for more."""
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from dashboards import BOARDS, RULES, USED_METRICS, Store, api, panels, read_yaml
from dashboards.incident import BUSY, IDLE, NODES, exporters_series, node_series, peers_of
from dashboards.store import TAKES_HISTORY, Series, encode, send, with_ends, write
from harness.prometheus import Prometheus

MINUTE, HOUR, DAY = 60, 3600, 86400
STEP = 2 * MINUTE
NODES_A_LEAF = 32
FLEET_WIDE = [target for name, board in BOARDS.items() if name != "port"
              for panel in panels(board) for target in panel["targets"]]
# These depend on the size of the fleet, so they cannot be copied.
OF_THE_MESH = ("device:rdmawatch_place:info", "switch:rdmawatch_expected_ratio:mean")


def seconds(duration: str) -> int:
    return int(duration[:-1]) * {"m": MINUTE, "h": HOUR}[duration[-1]]


def rules_in_order() -> list[tuple[Any, int]]:
    """Each with its step. The hourly group comes between what it reads and what reads it."""
    rules = [(rule, max(STEP, seconds(group["interval"]))) for group in read_yaml(RULES)["groups"]
             for rule in group["rules"]]
    return sorted(rules, key=lambda each: 0 if each[0].get("record", "").endswith((":best", ":now"))
                  else 1 if each[1] == HOUR else 2)


def mesh_rules() -> list[Any]:
    return [rule for rule, _ in rules_in_order() if rule.get("record") in OF_THE_MESH]


def results_of(store: Store, rule: Any, times: range) -> Iterator[Series]:
    """One range query stands for all evaluations, so a rule that reads its own past finds none."""
    rows = api(store, "query_range", query=rule["expr"], start=times[0], end=times[-1], step=times.step)["result"]
    for row in rows:
        values = {time: float(value) for time, value in row["values"]}
        if "record" in rule:
            yield Series(rule["record"], row["metric"], with_ends((time, values.get(time)) for time in times))
            continue
        wait = range(0, seconds(rule["for"]) + times.step, times.step)
        firing = [(time, 1 if all(time - before in values for before in wait) else None) for time in times]
        labels = {**row["metric"], **rule["labels"], "alertname": rule["alert"], "alertstate": "firing"}
        yield Series("ALERTS", labels, with_ends(firing))


class History:
    def __init__(self, folder: Path, end: int) -> None:
        """The day ends at `end`, or up to a minute before, so that steps fall on the same times in every store."""
        self.end = end = end - end % MINUTE
        samples = exporters_series(folder)
        used = [sample for sample in samples if re.fullmatch(USED_METRICS, sample[0])]
        self.exported, self.used = (sum(3 if labels.get("peer") == "node1" else 1 for _, labels, _ in some)
                                    for some in (samples, used))
        self.series = [series for node in NODES for series in node_series(node, used, end)]
        (folder / "replay").mkdir()
        with Prometheus(folder / "replay", {}, flags=TAKES_HISTORY) as prometheus:
            write(prometheus.url, self.series)
            for rule, step in rules_in_order():
                made = [each for each in results_of(prometheus, rule, range(end - DAY, end + 1, step)) if each.points]
                write(prometheus.url, made)
                self.series += made

    def fill(self, store: Store, nodes: int, ahead: int = 0, flush: Callable[[], object] = list,
             only_drawn: bool = False) -> None:
        """Further nodes are copies of the healthy ones. Scraped series go on for `ahead` seconds past the end."""
        write(store.url, (self.continued(series, ahead) for series in self.series if series.name not in OF_THE_MESH))
        numbers = range(len(NODES) + 1, nodes + 1)
        ring = random.Random(0).sample(numbers, len(numbers))
        drawn = "".join([*(target["expr"] for target in FLEET_WIDE), *(rule["expr"] for rule in mesh_rules())])
        wanted = set(re.findall(r"[\w:]+", drawn))
        templates = [b"".join(encode(self.continued(series, ahead)) for series in self.copies(node)
                              if series.name in wanted or not only_drawn) for node in (BUSY, IDLE) if ring]
        for place, number in enumerate(ring):
            leaf = b"leaf%03d" % (3 + number // NODES_A_LEAF)
            message = templates[2 * number > nodes].replace(b"leaf###", leaf)
            for step in range(4):
                message = message.replace(b"#%d#####" % step, name_of(ring[(place + step) % len(ring)]).encode())
            send(store.url, message)
        for rule in mesh_rules():
            flush()
            write(store.url, results_of(store, rule, range(self.end, self.end + 1)))
        flush()

    def continued(self, series: Series, ahead: int) -> Series:
        last, value = series.points[-1]
        if not ahead or ":" in series.name or series.name == "ALERTS" or value is None:
            return series
        rise = value - (series.points[-2][1] or 0) if series.name.endswith("_total") else 0
        more = [(last + 30 * step, value + rise * step) for step in range(1, ahead // 30 + 1)]
        return series._replace(points=[*series.points, *more])

    def copies(self, node: str) -> Iterator[Series]:
        """With marks for the names of the node, its peers and its switches, and only the past that is read."""
        marks = {name: f"#{step}#####" for step, name in enumerate([node, *peers_of(node)])}
        graphed = " ".join(target["expr"] for target in FLEET_WIDE
                           if not target.get("instant") or "$__range" in target["expr"])
        for series in self.series:
            if series.labels.get("instance") != node or series.name in ("ALERTS", *OF_THE_MESH):
                continue
            labels = {name: marks.get(text, re.sub(r"^leaf\d+", "leaf###", text))
                      for name, text in series.labels.items()}
            # A long enough past that a query has to read through a chunk, as it would in a real server.
            points = series.points[-48:] if f"{series.name}{{" not in graphed else series.points
            if re.search("_(link_downs_total|up|receive_power_watts)$", series.name):
                points = series.points[-180:]
            if series.name.endswith((":hourly", ":sampled")):
                first, value = series.points[0]
                points = [*((time, value) for time in range(first - 13 * DAY, first, HOUR)), *series.points]
            yield Series(series.name, labels, points)


def name_of(number: int) -> str:
    """Seven letters, for up to 99,999 nodes."""
    return f"gpu{number:04}" if number < 10**4 else f"gp{number}"
