"""The real rdmawatch-load process, on the do-nothing device: signals, terminals and what it prints."""
import csv
import json
import os
import pty
import re
import signal
import subprocess

import pytest

from bench.null_device import LOAD, NullDevice
from harness import RDMAWATCH, ROOT, wait_for


@pytest.fixture
def device(tmp_path):
    return NullDevice(tmp_path)


def command(device, words):
    return [LOAD, *words.split(), *device.flags, "--no-verify"]


def output_of(device, words):
    return subprocess.run(command(device, words), env=device.environment, stdout=subprocess.PIPE, text=True,
                          check=True, timeout=60).stdout


def test_it_reports_exactly_the_requests_that_the_device_counted(device):
    result = json.loads(output_of(device, "run --size=32 --duration=50ms --warmup=0 --json"))
    requests, payload, signaled = device.counts()
    # With no time for it, the warm-up fills the queue once.
    assert result["messages"] == requests - result["depth"]
    assert (payload, signaled) == (32 * requests, requests / result["signal_every"])
    assert result["messages_per_second"] == pytest.approx(result["messages"] / result["seconds"])
    assert result["bytes_per_second"] == pytest.approx(32 * result["messages_per_second"])
    assert "ceiling_bytes_per_second" not in result


def test_data_that_never_arrives_fails_the_run(device):
    done = subprocess.run([LOAD, "run", "--duration=1ms", *device.flags], env=device.environment, capture_output=True,
                          text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "not what was sent" in done.stderr


@pytest.mark.parametrize("words", ["run", "sweep", "tune"])
def test_ctrl_c_prints_what_was_measured_and_a_terminal_sees_progress(device, words):
    terminal, its_end = pty.openpty()
    duration = "1h" if words == "run" else "100ms"
    with subprocess.Popen(command(device, f"{words} --duration={duration} --json"), env=device.environment,
                          stdout=subprocess.PIPE, stderr=its_end) as process:
        os.close(its_end)
        try:
            seen = b""
            while not re.search(rb"write of 64 KiB: .* of 3600" if words == "run" else rb"\[(1[2-9]|2.)\] write", seen):
                seen += os.read(terminal, 4096)
            process.send_signal(signal.SIGINT)
            result = json.loads(process.communicate(timeout=30)[0])
        finally:
            process.kill()
            os.close(terminal)
    assert (process.returncode, result["interrupted"]) == (130, True)
    assert result[{"run": "messages", "sweep": "rows", "tune": "contenders"}[words]]


def test_a_sweep_as_csv_has_a_row_for_each_size(device):
    rows = list(csv.DictReader(output_of(device, "sweep --duration=2ms --csv").splitlines()))
    assert [int(row["size"]) for row in rows] == [2 ** power for power in range(1, 24)]
    assert all(float(row["bytes_per_second"]) > 0 and row["ceiling_share"] == "" for row in rows)


@pytest.mark.parametrize("size", ["32", "128KiB"])
def test_the_exporter_takes_the_yaml_and_run_takes_the_flags_that_tune_prints(device, tmp_path, size):
    text = output_of(device, f"tune --size={size} --duration=2ms")
    (tmp_path / "tuned.yml").write_text(text[text.index("# For the exporter"):])
    subprocess.run([RDMAWATCH, "--config.check", f"--config.file={tmp_path}/tuned.yml"], check=True)
    flags = re.search(r"^  (--op .*)$", text, re.MULTILINE)[1]
    result = json.loads(output_of(device, f"run {flags} --duration=1ms --json"))
    assert f"    post_list: {result['post_list']}\n" in text


def test_serve_needs_a_secret_and_ends_cleanly(device, tmp_path):
    serve = [LOAD, "serve", "--peer.listen-address=127.0.0.1:0", "--json", *device.flags]
    refused = subprocess.run(serve, env=device.environment, capture_output=True, text=True, timeout=30)
    assert refused.returncode == 2 and "needs --peer.secret-file" in refused.stderr

    (tmp_path / "secret").write_text("0123456789abcdef")
    secret, log = f"--peer.secret-file={tmp_path}/secret", tmp_path / "log"
    with log.open("w") as errors, subprocess.Popen([*serve, secret], env=device.environment, stdout=subprocess.PIPE,
                                                   stderr=errors) as server:
        try:
            address = wait_for(lambda: re.search(r"listening on (\S+)", log.read_text()), "serve to listen")[1]
            assert f"to {address} null0:1" in output_of(device, f"run {address} {secret} --duration=10ms")
        finally:
            server.terminate()
        assert json.loads(server.stdout.readlines()[-1])["event"] == "finished"
    assert server.returncode == 0


def test_the_manual_names_every_flag():
    manual = (ROOT / "docs/loadgen.md").read_text()
    for words in ("serve", "run", "sweep", "tune"):
        flags = re.findall(r"^  (--[\w.-]+)", subprocess.check_output([LOAD, words, "--help"], text=True), re.MULTILINE)
        assert flags and [flag for flag in flags if f"`{flag}" not in manual] == []
