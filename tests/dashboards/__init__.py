"""What the tests of dashboards/ share."""
import json
import re
import urllib.error
import urllib.parse
from pathlib import Path
from typing import Any, Protocol

import yaml

from harness import ROOT
from harness.exporter import get

FOLDER = ROOT / "dashboards"
RULES = FOLDER / "prometheus/rules.yml"
ALERTMANAGER = FOLDER / "alertmanager/alertmanager.yml"
BOARDS = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("grafana/dashboards/*.json"))}


def read_yaml(path: Path) -> Any:
    return yaml.load(path.read_text(), yaml.CSafeLoader)


ALERTS = {rule["alert"]: rule for group in read_yaml(RULES)["groups"] for rule in group["rules"] if "alert" in rule}
KEEP_ONLY_USED = FOLDER / "prometheus/keep-only-used.yml"
USED_METRICS = read_yaml(KEEP_ONLY_USED)["metric_relabel_configs"][0]["regex"]


def hurried_rules(folder: Path, history_seconds: int = 120, *edits: tuple[str, str]) -> Path:
    """The shipped rules, with every window and `for` a thirtieth as long, evaluated each second."""
    def shorter(time: re.Match[str]) -> str:
        return f"{int(time[1]) * {'m': 2, 'h': 120, 'd': 2880}[time[2]]}s"

    rules = read_yaml(RULES)
    for group in rules["groups"]:
        group["interval"] = f"{history_seconds}s" if group["interval"] == "1h" else "1s"
        for rule in group["rules"]:
            for field in rule.keys() & {"expr", "for"}:
                rule[field] = re.sub(r"\b(\d+)([mhd])\b", shorter, rule[field])
                rule[field] = re.sub(r"\b(\d+) \* 60\b", r"\1 * 2", rule[field])
    text = json.dumps(rules)
    for old, new in edits:
        assert text.count(old) == 1, old
        text = text.replace(old, new)
    (folder / "rules.yml").write_text(text)
    return folder / "rules.yml"


def panels(board: Any) -> list[Any]:
    return [panel for panel in board["panels"] if panel["type"] != "row"]


def interpolate(query: str, **variables: str) -> str:
    """As Grafana would. A variable that is not given is set to All."""
    return re.sub(r"\$(?:__)?([a-z]\w*)", lambda name: variables.get(name[1], ".+"), query)


class Store(Protocol):
    url: str


def api(store: Store, path: str, **parameters: object) -> Any:
    try:
        return json.loads(get(f"{store.url}/api/v1/{path}?{urllib.parse.urlencode(parameters)}", 150))["data"]
    except urllib.error.HTTPError as refusal:
        raise AssertionError(f"{parameters}: {refusal.read().decode()}") from refusal
