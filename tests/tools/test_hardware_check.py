"""The hardware check's refusals and its arithmetic, with stand-ins for both tools. tests/lab runs the real ones."""
import json
import shutil
import subprocess
import sys

import pytest

from harness import RDMAWATCH, ROOT

SCRIPT = ROOT / "tools/hardware_check/hardware_check.py"
# 0.3 M/s of 128 KiB.
PERFTEST_BYTES = 0.3e6 * 131072
PERFTEST = """echo "$0 $*" >>calls
case "$*" in
  --version) echo Version: 6.06 ;;
  *"-s 8 "*127.0.0.1) echo " 8       500          1.90           9.10         2.00    	       2.10 	0.1 	2.5 	9.1" ;;
  *"-s 32 "*127.0.0.1) echo " 32         9000000          0.00               274.66 		   9.000000" ;;
  *127.0.0.1) echo " 131072     600000           0.00               37500.00		   0.300000" ;;
esac"""


@pytest.fixture
def check(tmp_path):
    def install(name, script):
        (tmp_path / name).unlink(missing_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    def run(*flags, share=1.0, reason=None, rdmawatch=None, perftest=PERFTEST):
        figures = {"reason": reason, "detail": "node7 at 192.0.2.7"} if reason else {
            "bytes_per_second": PERFTEST_BYTES * share, "messages_per_second": 18e6, "round_trip_seconds": 3e-6}
        probes = [{"probe": probe, "peer": "loopback", **figures}
                  for probe in ("latency", "message_rate", "write", "read")]
        (tmp_path / "status").write_text(json.dumps({
            "node": "node7",
            "findings": [{"device": "", "cause": "congestion", "severity": "info", "summary": "node7"}],
            "ports": [{"device": "mlx5_0", "port": 1, "up": True, "software": False, "netdev": "node7-eth",
                       "firmware": "28.39", "gpus": [{"distance": "PIX"}], "probes": probes}]}))
        install("rdmawatch", rdmawatch or '[ "$1" = --version ] || cat status')
        install("ssh", "echo No route to host >&2; exit 255")
        for name in ("ib_write_bw", "ib_read_bw", "ib_read_lat") if perftest else ():
            install(name, perftest)
        return subprocess.run([sys.executable, SCRIPT, "--output=report", *flags],
                              cwd=tmp_path, env={"PATH": str(tmp_path)}, stdin=subprocess.DEVNULL, capture_output=True,
                              text=True, timeout=60)

    for name in ("sh", "cat"):
        (tmp_path / name).symlink_to(shutil.which(name))
    return run


@pytest.mark.parametrize(("given", "code", "verdicts", "ratios"), [
    ({"share": 0.95}, 0, ["agrees", "agrees", "measured", "measured"], [0.95, 0.95, 2, 1.5]),
    ({"share": 0.85}, 1, ["differs", "differs", "measured", "measured"], [0.85, 0.85, 2, 1.5]),
    ({"share": 1.15}, 1, ["differs", "differs", "measured", "measured"], [1.15, 1.15, 2, 1.5]),
    ({"perftest": "exit 1"}, 1, ["perftest_failed"] * 4, [None] * 4),
    ({"reason": "timeout"}, 1, ["timeout"] * 4, [None] * 4),
])
def test_the_report_has_the_verdicts_and_names_no_host(check, tmp_path, given, code, verdicts, ratios):
    done = check("--yes", **given)
    assert done.returncode == code, done.stderr
    text = (tmp_path / "report").read_text()
    rows = json.loads(text)["comparisons"]
    assert [row["verdict"] for row in rows] == verdicts and verdicts[0] in done.stdout
    assert [row["median_ratio"] for row in rows] == pytest.approx(ratios)
    assert "28.39" in text and "node7" not in text and "192.0.2" not in text
    assert [what.partition(",")[0] for what in json.loads(text)["not_checked"]] == ["cables and switches", "GPU memory"]
    assert "Not checked: GPU memory" in done.stdout


def test_perftest_stays_off_a_busy_port(check, tmp_path):
    done = check("--yes", reason="port_busy")
    assert done.returncode == 1 and "port_busy" in done.stdout
    assert "mlx5_0" not in (tmp_path / "calls").read_text()


def test_it_says_what_it_would_send_and_waits_for_a_yes(check, tmp_path):
    done = check()
    assert done.returncode == 2 and "at full speed for 18 s" in done.stdout and "--yes" in done.stderr
    assert not (tmp_path / "calls").exists()


@pytest.mark.parametrize(("flags", "given", "words"), [
    ([], {"perftest": None}, "install the package perftest"),
    ([], {"rdmawatch": f'exec {RDMAWATCH} "$@" --path.sysfs="$PWD"'}, "no active RDMA port"),
    ([], {"rdmawatch": "printf 'it \\033broke' >&2"}, "rdmawatch check failed: it ?broke"),
    (["--device=mlx5_9"], {}, "no active RDMA port on mlx5_9"),
    (["--peer=node8"], {}, "cannot run a command on node8: No route to host"),
    (["--peer=-v"], {}, "not a host name"),
    (["--peer=node8", "--remote-shell=absent"], {}, "cannot run 'absent'"),
    (["--peer-device=mlx5_1"], {}, "exactly one --device"),
    (["--seconds=0"], {}, "from 1 to 60"),
    (["--output=absent/report"], {}, "cannot write"),
])
def test_what_is_wrong_is_named(check, tmp_path, flags, given, words):
    done = check("--yes", *flags, **given)
    assert done.returncode == 2 and words in done.stderr and "Traceback" not in done.stderr
    assert not (tmp_path / "calls").exists()
