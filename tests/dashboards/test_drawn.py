"""Draws the dashboards with Grafana's components, from a Prometheus that holds the day of incident.py."""
import pytest

from dashboards import BOARDS, panels
from dashboards.grafana import answered, draw, empty_panels
from dashboards.history import DAY, HOUR
from dashboards.incident import LINK
from dashboards.store import TAKES_HISTORY, Series, write
from harness.prometheus import Prometheus

pytestmark = pytest.mark.release


@pytest.fixture(scope="module", params=[8, 1000])
def fleet(request, history, tmp_path_factory):
    """Gives a dashboard with its answers."""
    with Prometheus(tmp_path_factory.mktemp("fleet"), {}, flags=TAKES_HISTORY) as prometheus:
        history.fill(prometheus, request.param)
        yield lambda name, ago=0, **chosen: answered(prometheus, name, (history.end - DAY, history.end - ago), **chosen)


def panel_of(board, title):
    [panel] = [panel for panel in panels(board) if panel["title"].startswith(title)]
    return panel


def shown(board, title, *labels):
    return {tuple(row["metric"].get(label, "") for label in labels)
            for target in panel_of(board, title)["targets"] for row in target["rows"]}


def tiles(board):
    return {panel["title"]: [float(row["value"][1]) for row in panel["targets"][0]["rows"]]
            for panel in panels(board) if panel["type"] == "stat"}


def test_no_panel_throws_is_empty_or_hides_anything(fleet, tmp_path):
    boards = {name: fleet(name) for name in BOARDS}
    # Only InfiniBand waits for credit. test_queries.py has such a port.
    assert [title for board in boards.values() for title in empty_panels(board)] == ["Most waiting"]
    assert draw(boards, tmp_path) == []


@pytest.mark.parametrize("fleet", [8], indirect=True)
def test_the_drawing_finds_a_hidden_value_and_a_panel_that_throws(fleet, tmp_path):
    narrow, broken = fleet("job"), fleet("job")
    panel_of(narrow, "Roots")["gridPos"]["w"] = 1
    del panel_of(broken, "Roots")["options"]
    problems = "\n".join(draw({"narrow": narrow, "broken": broken}, tmp_path))
    assert "hours" in problems and "narrow at 1280: Roots of congestion cuts off" in problems
    assert "broken at 1280: throws" in problems


@pytest.mark.parametrize("chosen", [{}, {"instance": "gpu0008"}])
def test_alerts_without_a_node_are_listed(fleet, chosen):
    assert {("RdmaSwitchDown", "switch leaf002-r7"), ("RdmaLinkSuspect", f"link {LINK}")} <= shown(
        fleet("fleet", **chosen), "Alerts", "alertname", "where")


def test_the_tiles_say_whose_the_faults_are(fleet):
    assert {"Critical": [3], "Warning": [3], "Unknown": [0], "Host faults": [1], "Link faults": [4],
            "Fabric faults": [2]}.items() <= tiles(fleet("fleet")).items()


def test_a_job_is_shown_only_what_befell_its_nodes_in_that_time(fleet):
    job = fleet("job")
    assert shown(job, "Roots", "instance", "device", "root") == {("gpu0001", "mlx5_2", "slow receiver")}
    assert {cause for cause, in shown(job, "Findings and", "cause")} == {
        "", "pcie_link_degraded", "congestion", "path_loss", "signal_degraded"}
    earlier = fleet("job", ago=6 * HOUR)
    assert tiles(earlier)["Nodes with a fault"] == [0] and shown(earlier, "Findings and") == set()


def test_the_mesh_is_not_mostly_empty(fleet):
    cells = shown(fleet("mesh"), "Share of expected", "place", "peer_place")
    assert 3 * len(cells) >= len({place for place, _ in cells}) ** 2 >= 8 * 8


def test_a_tile_without_data_has_no_value_and_an_unknown_node_is_counted(tmp_path):
    with Prometheus(tmp_path, {}, flags=TAKES_HISTORY) as prometheus:
        span = (10**9, 10**9 + HOUR)
        assert not any(value for name in BOARDS for value in tiles(answered(prometheus, name, span)).values())
        write(prometheus.url, [Series("rdmawatch_status", {"job": "rdmawatch", "instance": "a"}, [(span[1], 3)])])
        assert {"Unknown": [1], "Critical": [0], "Fabric faults": []}.items() <= tiles(
            answered(prometheus, "fleet", span)).items()
