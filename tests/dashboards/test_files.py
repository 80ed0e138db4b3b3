"""The committed files: that they match their source, follow Grafana's lint conventions and fit together."""
import itertools
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from dashboards import ALERTMANAGER, ALERTS, BOARDS, FOLDER, KEEP_ONLY_USED, RULES, panels, read_yaml
from harness import RDMAWATCH, ROOT

each_board = pytest.mark.parametrize("board", BOARDS.values(), ids=list(BOARDS))
DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}


@pytest.mark.full
def test_committed_files_match_their_source(tmp_path):
    subprocess.run([FOLDER / "source/npm-run", "generate", tmp_path], check=True)
    generated = {path.relative_to(tmp_path): path.read_text() for path in tmp_path.rglob("*") if path.is_file()}
    committed = [RULES, KEEP_ONLY_USED, ALERTMANAGER, FOLDER / "helm/rules.yml", *FOLDER.glob("grafana/dashboards/*")]
    assert set(generated) == {path.relative_to(FOLDER) for path in committed}
    stale = [str(name) for name, text in generated.items() if (FOLDER / name).read_text() != text]
    assert not stale, "run ./run dashboards, and commit what it writes"


@pytest.mark.parametrize("package", ["dashboards/source", "tests/dashboards/draw"])
def test_the_lock_file_names_no_download_address(package):
    packages = json.loads((ROOT / package / "package-lock.json").read_text())["packages"]
    assert packages and not [name for name, package in packages.items() if "resolved" in package]


@each_board
def test_variables(board):
    source, *variables = board["templating"]["list"]
    assert (source["name"], source["type"], source["query"]) == ("datasource", "datasource", "prometheus")
    assert variables[0]["name"] == "job"
    for variable in variables:
        assert (variable["multi"], variable["allValue"], variable["datasource"]) == (True, ".+", DATASOURCE)
    known = {variable["name"] for variable in board["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]\w*)", json.dumps(board))) <= known


@each_board
def test_panels_are_described_and_do_not_overlap(board):
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])
    cells = [cell for place in (panel["gridPos"] for panel in board["panels"]) for cell in itertools.product(
        range(place["x"], place["x"] + place["w"]), range(place["y"], place["y"] + place["h"]))]
    assert len(cells) == len(set(cells)) == 24 * (1 + max(y for _, y in cells))
    for panel in panels(board):
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert panel["datasource"] == DATASOURCE and panel["targets"]


@each_board
def test_every_selector_obeys_job_and_instance(board):
    has_nodes = "instance" in [variable["name"] for variable in board["templating"]["list"]]
    for query in (target["expr"] for panel in panels(board) for target in panel["targets"]):
        selectors = re.findall(r"([\w:]*rdmawatch[_:][\w:]+|\bALERTS\b|\bup\b)(\{.*?\})?", query)
        assert selectors or re.fullmatch(r"vector\([\d.]+\)", query)
        for name, found in selectors:
            assert found.startswith('{job=~"$job"')
            assert "$instance" in found or not has_nodes or name.startswith("switch:")
        assert all(window == "$__rate_interval" for window in re.findall(r"\brate\(.*?\[(.*?)\]", query))
        assert len(re.findall(r"\brate\(", query)) == sum(name.endswith(("_total", "_bucket")) for name, _ in selectors)


@each_board
def test_each_dashboard_links_to_the_others(board):
    linked = {re.match(r"/d/([\w-]+)\?", link["url"])[1] for link in board["links"]}
    assert len(linked) == len(BOARDS) - 1 and linked | {board["uid"]} == {other["uid"] for other in BOARDS.values()}


@each_board
def test_a_tile_without_data_has_no_colour(board):
    for panel in (panel for panel in panels(board) if panel["type"] == "stat"):
        assert panel["fieldConfig"]["defaults"]["thresholds"]["steps"][0]["color"] == "text", panel["title"]


def test_every_alert_links_to_a_dashboard():
    linked = {re.search(r"/d/([\w-]+)\?", rule["annotations"]["dashboard_url"])[1] for rule in ALERTS.values()}
    assert linked <= {board["uid"] for board in BOARDS.values()}


def test_compose_mounts_what_the_provisioning_files_name():
    services = read_yaml(FOLDER / "compose.yml")["services"]

    def on_host(service, path):
        mounts = (volume.split(":") for volume in services[service]["volumes"])
        return next(FOLDER / host / Path(path).relative_to(inside)
                    for host, inside, *_ in mounts if Path(path).is_relative_to(inside))

    def serves(address):
        name, port = address.removeprefix("http://").split(":")
        return services[name]["ports"] == [f"127.0.0.1:{port}:{port}"]

    provisioning = on_host("grafana", "/etc/grafana/provisioning")
    provider, = read_yaml(provisioning / "dashboards/rdmawatch.yml")["providers"]
    assert {path.stem for path in on_host("grafana", provider["options"]["path"]).iterdir()} == set(BOARDS)
    assert on_host("grafana", services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]).is_file()
    assert on_host("alertmanager", "/etc/alertmanager/alertmanager.yml") == ALERTMANAGER

    configuration = on_host("prometheus", "/etc/prometheus/prometheus.yml")
    checked = subprocess.run(["promtool", "check", "config", configuration], check=True, capture_output=True, text=True)
    assert str(RULES) in checked.stdout and "WARNING" not in checked.stdout
    prometheus = read_yaml(configuration)
    source, = read_yaml(provisioning / "datasources/prometheus.yml")["datasources"]
    assert serves(source["url"]) and source["jsonData"]["timeInterval"] == prometheus["global"]["scrape_interval"]
    assert serves(prometheus["alerting"]["alertmanagers"][0]["static_configs"][0]["targets"][0])


def test_the_alerts_have_this_builds_causes_and_thresholds(tmp_path):
    subprocess.run([sys.executable, ROOT / "tools/diagnosis_ts.py", RDMAWATCH, tmp_path / "now.ts"], check=True)
    assert (FOLDER / "source/diagnosis.ts").read_text() == (tmp_path / "now.ts").read_text(), "run ./run dashboards"
