"""The rules and inhibitions that the chart makes from its values."""
import json

import pytest
import yaml

from dashboards import ALERTMANAGER, ALERTS, read_yaml
from dashboards.congestion_cases import SLOW_RECEIVER, pausing
from dashboards.regression_cases import regressed
from dashboards.scenario import HOUR, PORT, Scenario, rising, until
from deploy import run
from deploy.chart import only, render, values
from harness import RDMAWATCH

pytestmark = pytest.mark.full


def rules_for(config=None, **given):
    return only(render(values("passive", config=config or {}, prometheusRule={"enabled": True, **given})),
                "PrometheusRule")["spec"]


def alerts_in(rules):
    return {rule["alert"]: rule for group in rules["groups"] for rule in group["rules"] if "alert" in rule}


def holds(fleet, rules, folder):
    (folder / "rules.yml").write_text(json.dumps(rules))
    (folder / "test.yml").write_text(json.dumps(json.loads(fleet.promtool_file()) | {"rule_files": ["rules.yml"]}))
    run("promtool", "test", "rules", folder / "test.yml")


def test_one_alert_is_changed_or_turned_off_and_the_others_stay():
    alerts = alerts_in(rules_for(alertLabels={"team": "hpc"}, alerts={
        "RdmaOddNode": {"enabled": False},
        "RdmaExporterDown": {"severity": "warning", "for": "20m", "labels": {"team": "platform"}}}))
    changed = alerts.pop("RdmaExporterDown")
    assert (changed["for"], changed["labels"]) == ("20m", {"severity": "warning", "team": "platform"})
    assert "for 20m or more" in changed["annotations"]["summary"]
    assert alerts == {name: rule | {"labels": rule["labels"] | {"team": "hpc"}} for name, rule in ALERTS.items()
                      if name not in ("RdmaOddNode", "RdmaExporterDown")}


def test_the_exporters_thresholds_reach_the_rules_and_an_alerts_own_wins(tmp_path):
    config = {"thresholds": {"drops_per_minute": 1000, "physical_errors_per_minute": 2, "pause_share": "10%",
                             "flap_window": "0.5h 30s", "slow_flaps": 6}, "probe.interval": "10m", "peer": {"count": 5}}
    rules = rules_for(config, alerts={"RdmaTransmitDiscards": {"threshold": 100}})
    text = json.dumps(rules)
    assert "<<" not in text and all(piece in text for piece in ("[1830s]", "[5490s]", "(5 + 1) * 600", ">= 0.1,"))
    (tmp_path / "node.yml").write_text(json.dumps(config))
    assert rules == yaml.load(run(RDMAWATCH, "rules", f"--config.file={tmp_path}/node.yml",
                                  "--threshold=RdmaTransmitDiscards=100"), yaml.CSafeLoader)

    fleet = Scenario(30)
    node = fleet.node("a").port("port_receive_discards_total", rising(600))
    node.port("port_transmit_discards_total", rising(600)).port("port_physical_errors_total", rising(3))
    node.fires("RdmaTransmitDiscards", "@ mlx5_0:1 discards 600 outgoing packets a minute.", **PORT)
    node.fires("RdmaPhysicalErrors", "@ mlx5_0:1 counts 3 symbol, CRC and uncorrected FEC errors a minute.", **PORT)
    fleet.node("b").port("port_link_downs_total", lambda time: time // 14).fires(
        "RdmaLinkFlapping", "The link of @ mlx5_0:1 went down 2 times in 1830s.", **PORT)
    holds(fleet, rules, tmp_path)


def test_a_raised_pause_threshold_holds_for_incidents_too(tmp_path):
    fleet = Scenario(15)
    pausing(fleet.node("mild"), "transmit", 0.1).blames("host")
    pausing(fleet.node("behind"), "receive", 0.1).blames("fabric")
    heavy = pausing(fleet.node("heavy"), "transmit", 0.3).blames("host")
    heavy.fires("RdmaCongestion", SLOW_RECEIVER.format(0), **PORT, cause="slow_receiver")
    heavy.fires("RdmaPaused", "@ mlx5_0:1 pauses the switch 30% of the time.", **PORT, direction="transmit")
    holds(fleet, rules_for(alerts={"RdmaPaused": {"threshold": 0.2}}), tmp_path)


def test_a_regression_threshold_wins_over_the_ports_own_spread(tmp_path):
    fleet = Scenario(16 * HOUR, step=HOUR)
    fleet.node("by-a-third").probe("write", until(12 * HOUR, 96, 64))
    regressed(fleet.node("by-half").probe("write", until(12 * HOUR, 96, 48)), gbps=48)
    holds(fleet, rules_for(alerts={"RdmaBandwidthRegression": {"threshold": 0.6}}), tmp_path)


def test_the_inhibitions_are_the_shipped_ones_and_the_alerts_have_the_namespace_that_the_operator_asks_for():
    def matchers(listed):
        return [f'{each["name"]}{each["matchType"]}"{each["value"]}"' for each in listed]

    objects = render(values("passive", prometheusRule={"enabled": True}, alertmanagerConfig={"enabled": True}))
    assert [{"source_matchers": matchers(rule["sourceMatch"]), "target_matchers": matchers(rule["targetMatch"]),
             "equal": rule["equal"]} for rule in only(objects, "AlertmanagerConfig")["spec"]["inhibitRules"]
            ] == read_yaml(ALERTMANAGER)["inhibit_rules"]
    assert {rule["labels"]["namespace"] for rule in alerts_in(only(objects, "PrometheusRule")["spec"]).values()} == {
        "watch"}
