"""What the chart renders, and what it refuses."""
import json
import re

import pytest
import yaml

from dashboards import USED_METRICS
from deploy import DEPLOY, attempt, need, run
from deploy.chart import CHART, EXTRAS, MODES, PRODUCTION, RESOURCE, only, pod_of, render, values
from harness import ROOT

pytestmark = pytest.mark.full


@pytest.mark.parametrize("mode", MODES)
def test_every_mode_passes_lint_and_keeps_to_its_privileges(mode, tmp_path):
    (tmp_path / "values.json").write_text(json.dumps(values(mode, **EXTRAS)))
    run("helm", "lint", "--strict", CHART, f"--values={tmp_path}/values.json")
    objects = render(values(mode))
    assert {item["kind"] for item in objects} == {"ConfigMap", "DaemonSet", *["Service"] * (mode != "passive")}
    pod = pod_of(objects)
    container, = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"] and not pod["automountServiceAccountToken"]
    assert "initContainers" not in pod
    assert container["securityContext"] == {"readOnlyRootFilesystem": True} | {
        "passive": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        "devicePlugin": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"], "add": ["IPC_LOCK"]}},
        "privileged": {"privileged": True}}[mode]
    assert container["resources"]["limits"] == {"memory": "256Mi"} | ({RESOURCE: 1} if mode == "devicePlugin" else {})
    writable = [mount["mountPath"] for mount in container["volumeMounts"] if not mount.get("readOnly")]
    assert writable == ["/var/lib/rdmawatch"] + ["/dev"] * (mode == "privileged")
    assert ("--no-probes" if mode == "passive" else "--no-peer.bulk") in container["args"]


@pytest.mark.parametrize("source, capability, without", [
    ("transceivers", "NET_ADMIN", "--no-collector.kernel-log"), ("kernelLog", "SYSLOG", "--no-collector.modules"),
    ("lldp", "NET_RAW", "--no-collector.workloads")])
def test_the_gatherer_gets_only_the_capability_of_its_source_and_the_exporter_none(source, capability, without):
    exporter, gatherer = pod_of(render(values("passive", gather={source: True})))["containers"]
    assert gatherer["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": [capability]}
    assert without in gatherer["args"] and "ports" not in gatherer
    assert exporter["securityContext"] == pod_of(render(values("passive")))["containers"][0]["securityContext"]
    assert all(mount.get("readOnly") for mount in exporter["volumeMounts"] if mount["name"] != "state")


@pytest.mark.parametrize("given, folder", [
    ({}, None), ({"nodeCondition": {"enabled": True}}, "/var/lib/rdmawatch-pod"),
    ({"state": {"hostPath": "/data/watch"}}, "/data/watch")])
def test_the_memory_outlasts_the_pod_where_the_chart_can_take_a_node_out(given, folder):
    pod = pod_of(render(values("passive", **given)))
    [volume] = [each for each in pod["volumes"] if each["name"] == "state"]
    assert volume.get("hostPath", {}).get("path") == folder
    assert [each["securityContext"]["capabilities"] for each in pod.get("initContainers", [])] == [
        {"drop": ["ALL"]}] * bool(folder)


def test_only_workloads_show_the_hosts_processes_and_only_the_sidecar_may_ask_switches():
    plain = pod_of(render(values("passive", gather={"kernelLog": True})))
    pod = pod_of(render(values("passive", gather={"workloads": True})))
    assert pod["hostPID"] and "hostPID" not in plain
    assert pod["containers"][1]["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": []}
    assert ["/var/log/pods" in str(each["volumeMounts"]) for each in pod["containers"]] == [False, True]
    exporter, gatherer = pod_of(render(values("passive", gather={"ibSwitch": True})))["containers"]
    assert exporter["securityContext"] == plain["containers"][0]["securityContext"]
    assert gatherer["securityContext"]["privileged"] and "/dev" not in str(exporter["volumeMounts"])
    assert {"--collector.ib-switch", "--path.wanted-routes=/run/wanted/routes"} <= (
        set(exporter["args"]) & set(gatherer["args"]))


@pytest.mark.parametrize("settings, message", [
    ("mode=privileged", "set peers.existingSecret=rdmawatch-peers"),
    ("mode=devicePlugin,peers.enabled=false", "needs devicePlugin.resources"),
    ("peers.bulk=true,probes.trafficClass=0", "mode=devicePlugin or mode=privileged"),
    ("mode=privileged,peers.existingSecret=mine,peers.port=14791", "must differ"),
    ("config.peer.bulk=true", "use peers.bulk"),
    (r"podLabels.app\.kubernetes\.io/name=other", "selects the pods"),
    ("prometheusRule.enabled=true,prometheusRule.alerts.PortDown.enabled=false", "is no alert; they are: Rdma"),
    ("prometheusRule.enabled=true,prometheusRule.alerts.RdmaPortDown.threshold=1", "has no threshold of its own"),
    ("prometheusRule.enabled=true,config.thresholds.flap_window=soon", "write it like 90s"),
    ("prometheusRule.alerts.RdmaPaused.for=5", "for"),
    ("silences[0].node=a,silences[0].cause=port_down,silences[0].reason=b", "until"),
    ("silences[0].node=a,silences[0].cause=down,silences[0].reason=b,silences[0].until=2027-01-05", "is not a cause"),
    ("silences[0].node=a,silences[0].cause=port_down,silences[0].reason=b,silences[0].until=2027-02-30", "calendar"),
    ("nodeCondition.type=Ready", "nodeCondition"),
    ("mode=active", "mode"),
    ("peer.bulk=true", "peer"),
    ("probes.trafficClass=256", "trafficClass"),
    ("probes.inhibitDirectory=/run", "inhibitDirectory"),
    ("devicePlugin.resources={rdma}", "resources"),
])
def test_bad_values_are_refused_with_the_fix(settings, message):
    done = attempt("helm", "template", "rdmawatch", CHART, "--set", settings)
    assert done.returncode != 0 and not done.stdout
    assert message in done.stderr.partition("Error:")[2]


def test_no_flag_silently_wins_over_the_users_configuration():
    table = re.findall(r"^\| `([\w.]+)` \| `(--[\w.-]+)`", (ROOT / "docs/configuration.md").read_text(), re.MULTILINE)
    keys, refused = {flag: key for key, flag in table}, (CHART / "templates/_validate.tpl").read_text()
    for given in (values("passive", web={"existingSecret": "web"}, **EXTRAS),
                  values("privileged", gather={"kernelLog": True}),
                  values("privileged", peers={"existingConfigMap": "list"})):
        for argument in pod_of(render(given))["containers"][0]["args"][1:]:
            assert f'"{keys[argument.partition("=")[0]]}"' in refused


def test_a_packaged_chart_carries_the_rules_and_dashboards(tmp_path):
    run("helm", "package", CHART, f"--destination={tmp_path}")
    text = run("helm", "template", "x", next(tmp_path.glob("*.tgz")), "--values=-", input=json.dumps(
        EXTRAS | {"prometheusRule": {"enabled": True, "docsUrl": "https://docs.example.org/"}}))
    objects = list(filter(None, yaml.load_all(text, yaml.CSafeLoader)))
    rules = (ROOT / "dashboards/prometheus/rules.yml").read_text()
    assert "https://docs.example.org/alerts.md" in text
    assert only(objects, "PrometheusRule")["spec"] == yaml.load(
        rules.replace("file:///usr/share/doc/rdmawatch/docs", "https://docs.example.org"), yaml.CSafeLoader)
    boards = {name: json.loads(content) for item in objects if "grafana_dashboard" in item["metadata"]["labels"]
              for name, content in item["data"].items()}
    assert boards == {f"rdmawatch-{file.name}": json.loads(file.read_text())
                      for file in (ROOT / "dashboards/grafana/dashboards").iterdir()}


def test_targets_are_named_by_node_whatever_the_release_is_called():
    objects = render(values("passive", fullnameOverride="fabric", podMonitor={
        "enabled": True, "endpoint": {"scheme": "https", "relabelings": [{"action": "labeldrop", "regex": "x"}]}}))
    endpoint, = only(objects, "PodMonitor")["spec"]["podMetricsEndpoints"]
    assert endpoint["scheme"] == "https" and endpoint["port"] == pod_of(objects)["containers"][0]["ports"][0]["name"]
    assert {rule.get("targetLabel") or rule["regex"]: rule.get("replacement") or rule.get("sourceLabels")
            for rule in endpoint["relabelings"]} == {
        "job": "rdmawatch", "instance": ["__meta_kubernetes_pod_node_name"], "pod": None, "x": None}


def test_only_used_metrics_are_kept_if_asked_and_alerts_link_to_the_given_grafana():
    own = {"action": "drop", "regex": "x"}
    objects = render(values("passive", podMonitor={"enabled": True, "keepOnlyUsed": True, "endpoint": {
        "metricRelabelings": [own]}}, prometheusRule={"enabled": True, "grafanaUrl": "https://example.org/g/"}))
    assert only(objects, "PodMonitor")["spec"]["podMetricsEndpoints"][0]["metricRelabelings"] == [
        {"action": "keep", "sourceLabels": ["__name__"], "regex": USED_METRICS}, own]
    assert "https://example.org/g/d/rdmawatch-port" in json.dumps(objects) and ":3000" not in json.dumps(objects)


def test_a_changed_configuration_replaces_the_pods():
    before, after = (only(render(values("passive", config=config)), "DaemonSet")["spec"]["template"]
                     for config in ({}, {"expect": {"ports": 8}}))
    assert before != after


def test_silences_reach_the_exporter_and_replace_no_pod(start_exporter, host, tmp_path):
    before, after = (render(values("passive", silences=silences)) for silences in (
        [], [{"node": "gpu[01-08]", "cause": "port_down", "reason": "a: #b", "until": "2100-01-05 14:00"}]))
    assert only(before, "DaemonSet") == only(after, "DaemonSet")
    for name, text in only(after, "ConfigMap")["data"].items():
        (tmp_path / name).write_text(text)
    exporter = start_exporter("--no-probes", *host, "--node.name=gpu07", f"--config.file={tmp_path}/rdmawatch.yml")
    assert [each["reason"] for each in exporter.status()["silences"]] == ["a: #b"]


def test_only_the_conditions_sidecar_has_a_token_and_only_if_asked():
    assert "token" not in json.dumps(pod_of(render(values("privileged"))))
    pod = pod_of(render(values("privileged", nodeCondition={"enabled": True}, gather={"workloads": True})))
    [sidecar] = [each for each in pod["containers"] if "token" in json.dumps(each)]
    assert sidecar["name"] == "node-condition" and "ports" not in sidecar and not pod["automountServiceAccountToken"]
    assert "needs Kubernetes 1.30" in attempt("helm", "template", "x", CHART, "--kube-version=1.29.9",
                                              "--set=nodeCondition.enabled=true").stderr


def test_the_plain_manifests_are_current_and_hold_no_secret(tmp_path):
    def content(folder):
        return {file.relative_to(folder): list(yaml.safe_load_all(file.read_text())) for file in folder.glob("*/*")}

    need("helm")
    run(DEPLOY / "generate-manifests", tmp_path)
    assert content(tmp_path) == content(DEPLOY / "kubernetes"), "run ./run manifests"
    assert not [item for items in content(tmp_path).values() for item in items if item["kind"] == "Secret"]


def test_the_manuals_examples_work(tmp_path):
    given, job, overlay = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/deploy.md").read_text(),
                                                         re.DOTALL))
    given = PRODUCTION | given | {"peers": PRODUCTION["peers"] | {"existingSecret": "mine"}}
    assert "--no-peer.bulk" not in pod_of(render(given))["containers"][0]["args"]
    given["probes"] = {"trafficClass": 106}
    assert "--probe.traffic-class=106" in pod_of(render(given))["containers"][0]["args"]
    # Debian builds Prometheus without Kubernetes discovery.
    del job[0]["kubernetes_sd_configs"]
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": job}))
    run("promtool", "check", "config", tmp_path / "prometheus.yml")
    (tmp_path / "rdmawatch").symlink_to(ROOT)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/kustomization.yaml").write_text(json.dumps(overlay))
    assert "image: YOUR-REGISTRY/rdmawatch:" in run("kubectl", "kustomize", tmp_path / "site")


def test_the_workflows_pass_actionlint_and_call_the_ci_script():
    workflow = ROOT / ".github/workflows/ci.yml"
    run("actionlint", *workflow.parent.iterdir())
    assert yaml.safe_load(workflow.read_text())["jobs"]["ci"]["strategy"]["matrix"]["command"][0] == ".ci/run"
