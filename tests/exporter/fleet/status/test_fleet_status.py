"""`fleet status` against real exporters of made-up hosts, and against made-up answers."""
import json
import socket
from pathlib import Path

import pytest

from compatibility import fields
from harness import free_port
from harness.exporter import Endpoint
from harness.fleet import fleet
from hosts.make_host import load, make_host

MARKUP = "<img src=x>\x1b[2J"


@pytest.fixture
def start_node(start_exporter, tmp_path):
    def start(name, *flags, **card):
        spec = load("healthy-eight-rail")
        spec["cards"] = [spec["cards"][0] | card]
        return start_exporter("--no-probes", f"--node.name={name}", *make_host(spec, tmp_path / name), *flags).address
    return start


def test_it_ends_with_what_is_off_and_the_setting_that_mends_it(start_node):
    *_, off, verdict = fleet(start_node("gpu01"), start_node("gpu02")).stdout.split("\n\n")
    assert off.startswith("OFF OR BLIND\n  gpu[01-02]: Nothing is probed. Set `probe.enabled: true`")
    assert verdict.startswith("OK: 2 of 2 nodes")


def test_findings_and_odd_settings_are_grouped_with_host_lists(start_node):
    targets = [start_node("gpu01"), start_node("gpu02", "--expect-rate=800Gb/s"),
               start_node("gpu03", "--expect-rate=800Gb/s"), start_node("gpu04", firmware="28.36.1010")]
    done = fleet(*targets)
    assert done.returncode == 1
    assert "WARNING link_below_expected on gpu[02-03]\n" in done.stdout
    assert "gpu04: mlx5_0:1 has firmware 28.36.1010, where 3 others have 28.39.1002." in done.stdout
    assert "gpu[01-04]: none are probed" in done.stdout
    assert done.stdout.endswith("WARNING: 4 of 4 nodes answered, 2 with findings; no suspect\n")
    report = json.loads(fleet("--json", *targets).stdout)
    assert sorted((each["node"], each["cause"]) for each in report["findings"]) == [
        ("gpu02", "link_below_expected"), ("gpu03", "link_below_expected")]
    assert fleet(targets[0]).returncode == 0


def test_firmware_is_compared_only_between_cards_of_one_model(start_node):
    targets = [start_node("gpu01"), start_node("gpu02"),
               start_node("gpu03", board_id="MT_0000000999", firmware="32.41.1000")]
    assert json.loads(fleet("--json", *targets).stdout)["settings"] == []


def test_a_finding_keeps_every_field_that_its_node_gives(start_node, tmp_path):
    (tmp_path / "silences.yml").write_text(json.dumps([
        {"node": "gpu01", "cause": "link_below_expected", "reason": "on order", "until": "2100-01-01"}]))
    target = start_node("gpu01", "--expect-rate=800Gb/s", f"--path.silences={tmp_path}/silences.yml")
    [listed] = json.loads(fleet("--json", target).stdout)["findings"]
    [own] = Endpoint(target).status()["findings"]
    assert listed["silenced"] == own["silenced"] and listed["silenced"]["reason"] == "on order"
    assert set(listed) == {"node", *own}


def test_a_node_that_does_not_answer_is_listed_and_is_not_ok(start_node, serve):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        targets = [start_node("gpu01"), f"127.0.0.1:{silent.getsockname()[1]}", f"127.0.0.1:{free_port()}",
                   serve({}), serve({"/api/v1/status": []})]
        done = fleet("--timeout=2s", "--json", *targets)
    problems = {node["target"]: node["problem"] for node in json.loads(done.stdout)["nodes"]}
    assert done.returncode == 3 and problems[targets[0]] == ""
    for target, words in zip(targets[1:], ("no answer in time", "refused", "HTTP 404", "not rdmawatch's status")):
        assert words in problems[target]


@pytest.mark.parametrize("form", ["# rack 7\r\n\r\n{}  # first\r\n", "\ufeff{}", '[{{"targets": ["{}"]}}]',
                                  "- targets:\n  - {}\n"])
def test_a_targets_file_is_a_list_or_file_sd(serve, tmp_path, form):
    target = serve({"/api/v1/status": {"status": "ok", "ports": [], "findings": []}})
    (tmp_path / "targets").write_text(form.format(target))
    assert "OK: 1 of 1 nodes" in fleet(f"--targets-file={tmp_path}/targets", target).stdout


@pytest.mark.parametrize("words, message", [
    ([], "no node to ask"), (["gpu[1-"], "gpu[1-"), (["--targets-file=/no/such"], "cannot read"),
    (["127.0.0.1", "--timeout=5"], "--timeout"), (["--nonsense"], "--help")])
def test_bad_input_is_named_and_is_unknown(words, message):
    done = fleet(*words)
    assert (done.returncode, done.stdout) == (3, "") and message in done.stderr


def test_the_json_has_the_listed_fields(serve):
    """tests/compatibility takes the released fields from that list, so the scene shows every one."""
    def node(name, mtu):
        lost = {"sent": 99, "lost": 20, "first_loss_seconds": 90, "last_loss_seconds": 0}
        flows = [{"out": {"hops": ["leaf", f"spine{n % 2}", "far"], **(lost if n % 2 else {"sent": 99})}}
                 for n in range(8)]
        port = {"device": "mlx5_0", "port": 1, "up": True, "settings": {"mtu": mtu},
                "paths": [{"flows": 8, "lost": 80, "problem": "none is traced"}], "workloads": [{"name": "job"}],
                "neighbors": [{"switch": "leaf", "switch_id": mtu}], "errors_per_second": 0, "receive_pause_share": 0,
                "receive_wire_share": 0}
        ports = [port, port | {"device": "mlx5_1", "neighbors": [{"switch": "leaf", "switch_id": name[0]}]},
                 port | {"device": "mlx5_2", "neighbors": [{"switch": "leaf", "switch_id": "same"}]}]
        down = {"cause": "port_down", "severity": "critical", "device": "mlx5_1", "port": 1, "evidence": ["A line."],
                "workloads": [{}], "cables": [{}]}
        return serve({"/api/v1/status": {"status": "critical", "node": name, "ports": ports,
                                         "findings": [down] * (mtu == "1024")},
                      "/api/v1/paths": {"paths": [{"peer": "other", "flows": flows}]}})

    report = json.loads(fleet("--json", "--workload=job", node("a1", "4096"), node("a2", "4096"),
                              node("a3", "1024")).stdout)
    assert sorted({f"{path}: {kinds[0]}" for path, kinds in fields("", report) if kinds}) == (
        Path(__file__).with_name("fleet-fields.txt").read_text().splitlines())


def test_what_nodes_say_stays_text_and_a_suspect_is_drawn(serve, tmp_path):
    def flow(label):
        spine, lost = f"{MARKUP}{label % 2}", label % 2 * 20
        return {"age_seconds": 0,
                "out": {"sent": 99, "lost": lost, "hops": ["leaf", spine, f"to{label % 2}"],
                        "first_loss_seconds": 90, "last_loss_seconds": 0}}

    finding = dict.fromkeys(("cause", "severity", "device", "summary", "advice"), MARKUP)
    target = serve({"/api/v1/status": {"status": "ok", "node": MARKUP, "findings": [finding],
                                       "ports": [{"paths": [{"flows": 8, "lost": 80, "problem": MARKUP}]}]},
                    "/api/v1/paths": {"paths": [{"peer": MARKUP + "2", "flows": [flow(n) for n in range(8)]}]}})
    done = fleet(target, f"--html={tmp_path}/page.html")
    page = (tmp_path / "page.html").read_text()
    assert done.returncode == 1 and "SUSPECT 2 link" in done.stdout and "\x1b" not in done.stdout + page
    assert '<line class="suspect"' in page and "<img" not in page and "http" not in page
