"""The rules and panels give on VictoriaMetrics what they give on Prometheus."""
import json
import time

import pytest

from dashboards import BOARDS, RULES, api, panels, read_yaml
from dashboards.grafana import answered
from dashboards.history import DAY, HOUR, rules_in_order
from dashboards.store import TAKES_HISTORY
from harness import wait_for
from harness.exporter import get
from harness.prometheus import Prometheus
from harness.victoria import VictoriaMetrics

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def stores(history, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stores")
    with Prometheus(folder, {}, flags=TAKES_HISTORY) as prometheus, VictoriaMetrics(folder) as victoria:
        history.fill(prometheus, 8)
        history.fill(victoria, 8, ahead=HOUR, flush=victoria.flush)
        yield prometheus, victoria


def last_values(rows):
    return {frozenset(label for label in row["metric"].items() if label[0] != "__name__"):
            float(row.get("values", [row.get("value")])[-1][1]) for row in rows}


def test_every_rule_gives_the_same(history, stores):
    for rule, _ in rules_in_order():
        expected, got = (last_values(api(store, "query", query=rule["expr"], time=history.end)["result"])
                         for store in stores)
        # The two extrapolate a rate differently.
        assert got == pytest.approx(expected, rel=0.03), rule.get("record", rule.get("alert"))


@pytest.mark.parametrize("name", BOARDS)
def test_every_panel_shows_the_same(history, stores, name):
    boards = (panels(answered(store, name, (history.end - DAY, history.end))) for store in stores)
    for both in zip(*boards):
        # Each breaks the ties of a topk in its own way, so only the values are compared.
        expected, got = (sorted(value for target in panel["targets"] for value in last_values(target["rows"]).values())
                         for panel in both)
        assert got == pytest.approx(expected, rel=0.03), both[0]["title"]


def test_vmalert_raises_the_incidents_alerts_with_their_summaries(stores, tmp_path):
    rules = read_yaml(RULES)
    for group in rules["groups"]:
        group["interval"] = "2s"
    (tmp_path / "rules.yml").write_text(json.dumps(rules))
    wanted = {"RdmaSwitchDown": "3 ports on the switch leaf002-r7 are down.",
              "RdmaLinkSuspect": "The link into 198.18.11.2 is the likeliest cause of loss for 2 ports.",
              "RdmaPcieLinkDegraded": "gpu0001 mlx5_2: a PCIe link trained at 100% of the speed and 50% of the lanes",
              "RdmaCongestion": "gpu0001 mlx5_2:1 is a slow receiver, and holds up the fabric. "
                                "Other ports that suffer: 2."}
    with stores[1].evaluating(tmp_path / "rules.yml") as vmalert:
        def summaries():
            alerts = json.loads(get(f"{vmalert}/api/v1/alerts"))["data"]["alerts"] or []
            found = {alert["name"]: alert["annotations"] for alert in alerts}
            return wanted.keys() <= found.keys() and found

        found = wait_for(summaries, "the alerts", 120, 1)
        states = json.loads(get(f"{vmalert}/api/v1/rules"))["data"]["groups"]
    assert [rule["lastError"] for group in states for rule in group["rules"] if rule["lastError"]] == []
    assert {name: found[name]["summary"][:len(start)] for name, start in wanted.items()} == wanted
    assert time.time() - int(found["RdmaSwitchDown"]["dashboard_url"].split("&to=")[1]) / 1000 < 300
