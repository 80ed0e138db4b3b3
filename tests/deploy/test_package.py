"""The Debian package in a bare Debian 12, and its service under systemd in the lab."""
import json
import re
import shutil

import pytest

from deploy import run
from deploy.roots import Root, pack
from harness import wait_for
from lab.probing import BULK, QUICK, runs, wait_for_reason

pytestmark = pytest.mark.release
CONFIG = "/etc/rdmawatch/rdmawatch.yml"


def collectors(guest):
    return sorted((labels["collector"], value) for labels, value in guest.metrics().select("collector_success"))


@pytest.fixture(scope="module")
def root(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    bare = Root("bookworm", folder / "root")
    bare.run(f"apt-get update -qq; apt-get install -y -qq --no-install-recommends /mnt/{package.name}; "
             "apt-get clean; rm -r /var/lib/apt/lists/*", {package.parent: "/mnt"})
    yield bare
    shutil.rmtree(folder)


def test_lintian_finds_no_error(package):
    print(run("lintian", "--fail-on=error", package))


def test_it_brings_everything_but_no_build_tool(root):
    for path in ("usr/bin/rdmawatch-load", "usr/share/rdmawatch/prometheus/rules.yml",
                 "usr/share/rdmawatch/grafana/dashboards/fleet.json", "usr/share/rdmawatch/slurm/inhibit",
                 "usr/share/doc/rdmawatch/docs/deploy.md", "usr/share/doc/rdmawatch/copyright.civetweb"):
        assert (root.folder / path).is_file()
    assert root.run("command -v cc g++ make cmake || true") == ""
    assert CONFIG in root.run("dpkg-query -W -f '${Conffiles}' rdmawatch")
    assert "libssl.so" in root.run("ldd /usr/bin/rdmawatch"), "built with TLS"


@pytest.mark.parametrize("program, command", [("rdmawatch", ""), ("rdmawatch", "explain"), ("rdmawatch-load", "run")])
def test_the_manual_pages_have_every_flag(root, program, command):
    page = run("zcat", root.folder / f"usr/share/man/man1/{program}.1.gz").replace("\\-", "-")
    flags = re.findall(r"^  (--[\w.-]+)", root.run(f"{program} {command} --help"), re.MULTILINE)
    assert len(flags) > 10 and not [flag for flag in flags if f"\n.B {flag}" not in page]


@pytest.mark.parametrize("unit, threshold", [("rdmawatch.service", 20), ("rdmawatch-gather.service", 30)])
def test_systemd_finds_the_unit_sound_and_confined(root, unit, threshold):
    assert root.run(f"systemd-analyze verify --man=no {unit} 2>&1") == ""
    print(root.run(f"systemd-analyze security --offline=yes --threshold={threshold} {unit}").splitlines()[-1])


@pytest.fixture
def nodes(lab, make_node, root):
    archive = pack(root.folder, root.folder.with_suffix(".tar"))

    def boot(guest):
        node = make_node(guest, archive)
        node.boot()
        return node

    booted = lab.each(boot)
    yield booted
    for node in booted:
        print(node.run("machine", "journalctl --no-pager --lines=40 --unit=rdmawatch"))


def test_the_service_starts_at_boot_and_probes_inside_its_sandbox(nodes):
    for each in nodes:
        wait_for(lambda: each.guest.attempt("grep -qx rdmawatch /proc/[0-9]*/comm")[0] == 0, "the service", 120, 2)
        each.guest.wait_until_ready()
    node, guest = nodes[0], nodes[0].guest
    wait_for(lambda: runs(guest, "latency"), "a probe with the packaged configuration", 60, 1)
    metrics, status = guest.metrics(), node.status()
    assert collectors(guest) == [("ethtool", 1), ("pcie", 1), ("sysfs", 1)]
    assert "CPU0" in node.read("/proc/interrupts")
    assert metrics.select("pcie_max_payload_bytes")
    assert status["Uid"].split()[0] != "0" and int(status["CapBnd"], 16) == 0 and status["Seccomp"] == "2"

    assert guest.status()["lacking"] == ["modules", "kernel_log", "workloads", "lldp"]
    node.run("machine", "systemctl enable --now rdmawatch-gather")
    working = [(name, 1) for name in ("ethtool", "kernel_log", "lldp", "modules", "pcie", "sysfs")]
    wait_for(lambda: collectors(guest) == working, "the gatherer")
    wait_for(lambda: guest.status()["lacking"] == ["workloads"], "all but what this machine's PID namespace hides")

    config = json.dumps(QUICK | {
        "probe": QUICK["probe"] | {"interval": "2s", "inhibit_file": "/run/rdmawatch/inhibit"},
        "peer": {"secret_file": "/etc/rdmawatch/secret", "hosts": [guest.ip, guest.peer_ip]}})
    for each in nodes:
        each.run("machine", f"echo '{config}' >{CONFIG}; echo a-secret-for-the-lab | "
                            "install -m 640 -g rdmawatch /dev/stdin /etc/rdmawatch/secret; systemctl restart rdmawatch")
    guest.wait_until_ready()
    wait_for(lambda: all(runs(guest, probe, peer) for probe in BULK for peer in ("loopback", "guest2")),
             "whole rounds", 90, 2)

    node.run("machine", "SLURM_SCRIPT_CONTEXT=prolog_slurmd SLURM_JOB_ID=7 /usr/share/rdmawatch/slurm/inhibit; "
                        "systemctl restart rdmawatch")
    wait_for_reason(guest, "write", "loopback", "inhibited")

    node.run("machine", f"echo 'probes: 1' >{CONFIG}; if systemctl reload rdmawatch; then exit 1; fi; "
                        f"echo '{config}' | sed s/inhibit\\\"/other\\\"/ >{CONFIG}; systemctl reload rdmawatch")
    wait_for(lambda: runs(guest, "write"), "the reloaded configuration to take effect", 60, 1)

    left = node.run("machine", "dpkg --purge rdmawatch >/dev/null 2>&1; ls /etc/rdmawatch; "
                               "systemctl is-active rdmawatch || true", 180)
    assert left.split() == ["secret", "inactive"]
