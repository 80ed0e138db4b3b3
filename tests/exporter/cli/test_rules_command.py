"""`rdmawatch rules`. tests/deploy/test_alert_values.py compares it with the chart."""
import subprocess

import pytest
import yaml

from dashboards import RULES, read_yaml
from harness import RDMAWATCH


def rules(*flags):
    return subprocess.run([RDMAWATCH, "rules", *flags], capture_output=True, text=True)


def alerts_of(*flags):
    groups = yaml.load(rules(*flags).stdout, yaml.CSafeLoader)["groups"]
    return {rule["alert"]: rule for group in groups for rule in group["rules"] if "alert" in rule}


def test_with_no_flag_it_prints_the_shipped_rules():
    assert yaml.load(rules().stdout, yaml.CSafeLoader) == read_yaml(RULES)


def test_a_threshold_changes_only_its_alert():
    before, after = alerts_of(), alerts_of("--threshold", "RdmaEcnMarks = 25 %")
    assert [name for name in before if before[name] != after[name]] == ["RdmaEcnMarks"]
    assert ">= 0.25" in after["RdmaEcnMarks"]["expr"]


def test_a_nodes_file_serves_on_a_host_without_its_secret(tmp_path):
    (tmp_path / "node.yml").write_text("{peer: {secret_file: /absent, hosts: [a]}, thresholds: {marked_share: 0.3}}")
    assert ">= 0.3" in alerts_of(f"--config.file={tmp_path}/node.yml")["RdmaCnpThrottling"]["expr"]


def test_links_lead_where_they_are_told():
    alerts = alerts_of("--grafana-url=https://example.org/g/", "--docs-url=http://[::1]:80/d")
    links = alerts["RdmaPaused"]["annotations"]
    assert links["dashboard_url"].startswith("https://example.org/g/d/rdmawatch-port?")
    assert links["runbook_url"] == "http://[::1]:80/d/diagnosis.md#congestion"


@pytest.mark.parametrize("flag, fix", [
    ("--threshold=RdmaPortDown=1", "is no alert with a threshold; those are RdmaBandwidthRegression, "),
    ("--threshold=RdmaPaused", "write it like RdmaPaused=20"), ("--threshold=RdmaPaused=-1", "write it like"),
    ("--threshold=RdmaPaused=0,1", "write it like"), ("--threshold==", "is no alert"),
    ("--grafana-url=example.org", "write it like https://"), ("--docs-url=http://a/{{.}}", "write it like https://"),
    ("--config.file=/absent.yml", "/absent.yml")])
def test_bad_input_prints_no_rules_and_names_the_fix(flag, fix):
    done = rules(flag)
    assert (done.returncode, done.stdout) == (2, "") and fix in done.stderr
