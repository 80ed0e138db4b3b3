"""Runs every query of the dashboards against a Prometheus that scraped the lab and three replayed hosts."""
import itertools
import json
import re
import time
from pathlib import Path

import pytest

from dashboards import BOARDS, KEEP_ONLY_USED, api, hurried_rules, interpolate, panels, read_yaml
from harness import wait_for
from harness.prometheus import Prometheus
from hosts.make_host import load, make_host
from lab.probing import start_pair

pytestmark = pytest.mark.full
INTERVALS = {"rate_interval": "10s", "interval": "2s", "range": "5m"}
# test_drawn.py has a root of congestion, an unknown node and lost path probes.
ONLY_IN_THE_INCIDENT = r"rdmawatch_congestion:info|rdmawatch_status\S+ \S+ == 3|probes_lost"


def problems_of(board, series_of, values_of):
    for variable in board["templating"]["list"][1:]:
        selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", interpolate(variable["query"])).groups()
        if not values_of(selector, label):
            yield f"the variable {label} has no values"
    for panel in panels(board):
        steps = {step["id"]: step["options"] for step in panel.get("transformations", [])}
        columns = set(steps.get("filterFieldsByName", {}).get("include", {}).get("names", [])) - {"Value"}
        for target in panel["targets"]:
            # A count that falls back to zero would always have data.
            query = target["expr"].split(" or 0 * count(")[0]
            series = series_of(query)
            shown = columns | set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", "")))
            if not series and re.search(ONLY_IN_THE_INCIDENT, query):
                continue
            if not series:
                yield f"{panel['title']} has no data: {query}"
            elif missing := shown - set().union(*series):
                yield f"{panel['title']} shows {missing}, which its query does not give"
            elif '"$instance"' in query and series_of(query, instance="another-node"):
                yield f"{panel['title']} ignores the chosen instance"


def test_every_query_returns_data(lab, start_exporter, tmp_path):
    troubled = Path(__file__).with_name("troubled-host.json").read_text()
    hosts = {"troubled": json.loads(troubled), "twin": json.loads(troubled), "dual-port": load("dual-port-gen3-x8")}
    hosts["twin"]["cards"][0]["firmware"] = "16.35.3006"
    (tmp_path / "retired.yml").write_text("ports: [{device: mlx4_0, port: 2, up: false}, {device: gone, up: false}]")
    exporters = {name: start_exporter(*make_host(spec, tmp_path / name), "--no-probes", f"--node.name={name}",
                                      f"--config.file={tmp_path}/retired.yml") for name, spec in hosts.items()}
    first, second = start_pair(lab, "--probe.inhibit-file=/run/dashboards-job", first_probes=False)
    targets = {name: exporter.address for name, exporter in {**exporters, "guest1": first, "guest2": second}.items()}
    # The lab has two like ports, not ten.
    rules = hurried_rules(tmp_path, 1, (") >= 10\"}", ") >= 2\"}"))
    # Two guests have no switch between them. lab/test_fabric.py has the real series.
    link = {"job": "rdmawatch", "device": "mlx5_0", "link": "198.18.0.1", "symptom": "loss"}
    (tmp_path / "link.yml").write_text(json.dumps({"groups": [{"name": "link", "interval": "1s", "rules": [
        {"record": "rdmawatch_path_suspect_link", "expr": "vector(1)", "labels": {**link, "instance": node}}
        for node in ("twin", "troubled")]}]}))
    ticks, start = itertools.count(1), time.time()

    # What the relabelling drops, no panel may miss.
    with Prometheus(tmp_path, targets, relabelling=read_yaml(KEEP_ONLY_USED)["metric_relabel_configs"],
                    rule_files=[str(rules), f"{tmp_path}/link.yml"]) as prometheus:
        def wait_until(query):
            def move_counters_and_ask():
                make_host(hosts["troubled"], tmp_path / "troubled", next(ticks))
                return prometheus.query(query)
            wait_for(move_counters_and_ask, query, 90, 1)

        wait_until('count(rdmawatch_probe_bandwidth_bytes_per_second{peer="guest1"}) == 3')
        # Latency is judged on idle ports only, and rounds that are a second apart keep this one busy.
        second.run("touch /run/dashboards-job")
        for figure in ("bandwidth", "message_rate", "latency"):
            wait_until(f"port:rdmawatch_{figure}:baseline")
        unused = prometheus.query('rdmawatch_port_unused{instance="dual-port"}')
        assert {(labels["device"], labels["port"]) for labels, _ in unused} == {("mlx4_0", "2"), ("gone", "1")}

        # Some panels list only trouble, so there has to be some.
        hosts["troubled"]["cards"][1]["firmware"] = "20.43.1014"
        hosts["troubled"]["cards"][1]["devices"][0]["ports"][0]["state"] = "polling"
        first.kill(first.exporter_pid)
        for trouble in ('rdmawatch_device_info{firmware="20.43.1014"} offset 4s', "rdmawatch_peer_reachable == 0",
                        'ALERTS{alertname="RdmaPortDown", alertstate="firing"}',
                        'rdmawatch_probe_success{probe="latency", peer="guest1"} == 0'):
            wait_until(trouble)

        def series_of(query, **variables):
            found = api(prometheus, "query_range", query=interpolate(query, **INTERVALS, **variables),
                        start=start, end=time.time() + 1, step=1)["result"]
            return [row["metric"] for row in found if any(value != "NaN" for _, value in row["values"])]

        def values_of(selector, label):
            return api(prometheus, f"label/{label}/values", **{"match[]": selector})

        assert len(BOARDS) == 5
        problems = [f"{name}: {problem}" for name, board in BOARDS.items()
                    for problem in problems_of(board, series_of, values_of)]
        assert not problems, "\n".join(problems)
        [its_nodes] = [panel["targets"][1]["expr"] for panel in panels(BOARDS["job"]) if panel["title"] == "Its nodes"]
        assert {row["instance"] for row in series_of(its_nodes, workload="Slurm job 4711")} == {"troubled", "twin"}
        assert series_of(its_nodes, workload="Slurm job 4712") == []
        marks, = BOARDS["port"]["annotations"]["list"]
        assert series_of(marks["expr"]) == [{"instance": "troubled", "device": "mlx5_1", "firmware": "20.43.1014"}]
        assert "level=warn" not in "".join(line for line in (tmp_path / "prometheus.log").open() if "rule" in line)
        summaries = [alert["annotations"]["summary"] for alert in api(prometheus, "alerts")["alerts"]]
        assert summaries and not [summary for summary in summaries if "error expanding" in summary]
