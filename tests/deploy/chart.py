"""Renders the Helm chart."""
import json
from typing import Any

import yaml

from deploy import DEPLOY, run

CHART = DEPLOY / "helm/rdmawatch"
PRODUCTION = yaml.safe_load((CHART / "values-production.yaml").read_text())
RESOURCE = "rdma/rdma_shared_device_a"
MODES = ("passive", "devicePlugin", "privileged")
EXTRAS = {name: {"enabled": True} for name in ("pcieSettings", "podMonitor", "prometheusRule", "dashboards")}


def values(mode: str, **others: Any) -> dict[str, Any]:
    """The least that renders without a cluster, and the others."""
    peers = {"existingSecret": "mine"} | others.pop("peers", {})
    return {"mode": mode, "devicePlugin": {"resources": [RESOURCE]}, "peers": peers, **others}


def render(given: dict[str, Any], release: str = "rdmawatch") -> list[Any]:
    text = run("helm", "template", release, CHART, "--namespace=watch", "--values=-", input=json.dumps(given))
    return [item for item in yaml.load_all(text, yaml.CSafeLoader) if item]


def only(objects: list[Any], kind: str) -> Any:
    found, = (item for item in objects if item["kind"] == kind)
    return found


def pod_of(objects: list[Any]) -> Any:
    return only(objects, "DaemonSet")["spec"]["template"]["spec"]
