"""Nothing that was released goes or changes. The files beside this one are as users have them: never edit them."""
import json
import re
import shutil

from compatibility import HERE, broken, current, output_of, released, unpack_capture
from harness import RDMAWATCH, free_port, peer


def test_every_released_name_is_still_there_with_its_type_and_labels(tmp_path):
    assert broken(released(), current(tmp_path)) == []


def test_a_removal_or_change_counts_and_an_addition_does_not():
    before = {"metric a": {"type=gauge", "port"}, "key b": set()}
    assert broken(before, {"metric a": {"type=gauge", "port", "lane"}, "key b": set(), "key c": set()}) == []
    assert broken(before, {"metric a": {"type=counter", "port"}}) == ["metric a has lost type=gauge", "key b is gone"]


def test_a_released_configuration_is_still_accepted(tmp_path):
    shutil.copytree(HERE / "etc", tmp_path, dirs_exist_ok=True)
    unpack_capture(tmp_path)
    (tmp_path / "secret").write_text("0123456789abcdef0123456789abcdef\n")
    (tmp_path / "secret").chmod(0o600)
    assert output_of(RDMAWATCH, "--config.check", "--config.file=rdmawatch.yml", cwd=tmp_path)


def test_a_released_capture_still_replays_with_the_released_types_and_labels(start_exporter, tmp_path):
    metrics = start_exporter("--no-probes", "--compat.node-exporter", *unpack_capture(tmp_path)).metrics()
    assert {value for _, value in metrics.select("collector_success")} == {1}
    assert metrics.value("port_receive_bytes_total", device="mlx5_0") == 1000
    assert metrics.value("port_receive_pause_seconds_total", device="mlx5_0") == 1.5
    assert metrics.value("netdev_settings_info", device="mlx5_0", pfc="3", fec="rs") == 1
    assert metrics.value("pcie_link_lanes", device="mlx5_0", link="1") == 8
    assert metrics.value("interrupts_total", device="mlx5_0") == 210
    assert metrics.value("port_rate_bytes_per_second", device="mlx4_0") == 4e9

    promised = released()
    types = dict(re.findall(r"^# TYPE (\S+) (\S+)", metrics.text, re.MULTILINE))
    for name, labels, _ in metrics.samples:
        required = {trait for trait in promised.get(f"metric {name}", ()) if not trait.endswith("?")}
        assert required <= {*labels, f"type={types[name]}"}, name


def test_a_released_peer_is_still_answered(start_exporter, host, tmp_path):
    secret, address = "0123456789abcdef", f"127.0.0.1:{free_port()}"
    (tmp_path / "secret").write_text(secret)
    start_exporter(*host, "--no-probes", "--node.name=node7", f"--peer.secret-file={tmp_path}/secret",
                   f"--peer.listen-address={address}")
    status, text = peer.ask(address, secret, "/v1/describe", "{}")
    assert (status, json.loads(text)["node"]) == (200, "node7")
    for path in ("/v1/open", "/v1/close"):
        status, text = peer.ask(address, secret, path, "{}")
        assert (status, json.loads(text)["reason"]) == (400, "protocol")
