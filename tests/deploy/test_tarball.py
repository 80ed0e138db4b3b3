"""The tarball, on glibc 2.28 with nothing else, and under systemd in the lab."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from deploy import DEPLOY, attempt, need, run
from deploy.roots import Root, pack
from harness import ROOT, certificates, wait_for
from lab.image import CACHE
from lab.probing import BULK, runs

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    need("micromamba")
    return Path(run(DEPLOY / "build-tarball", tmp_path_factory.mktemp("tarball"), timeout=3600).splitlines()[-1])


def old_glibc():
    return next(CACHE.parent.glob("tarball-*/prefix/x86_64-conda-linux-gnu/sysroot/lib64"))


@pytest.fixture
def old_root(tarball, host, tmp_path):
    """The made-up host's folder, with only glibc 2.28 and the tarball added. Returns how to run a program there."""
    if os.geteuid() != 0:
        pytest.skip("entering a root needs root")
    root = tmp_path / "host"
    (root / "opt").mkdir()
    (root / "lib64").mkdir()
    for name in ("ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0",
                 "libresolv.so.2"):
        shutil.copy(old_glibc() / name, root / "lib64")
    run("tar", "-C", root / "opt", "--strip-components=1", "-xf", tarball)
    assert "version 2.28" in run("chroot", root, "/lib64/libc.so.6")
    # The loader needs /proc to find the program's own folder.
    return ["unshare", "--mount", f"--root={root}", "--mount-proc"]


def test_without_libibverbs_it_watches_explains_and_says_why_it_cannot_probe(old_root, start_exporter, tmp_path):
    program = "/opt/bin/rdmawatch"
    assert "45.04 Gb/s" in run(*old_root, program, *"explain --link FDR --pcie 2x16 --mps 128".split(), input="")
    assert run(*old_root, f"{program}-load", "--version").startswith("rdmawatch-load")
    assert start_exporter("--no-probes", program=program, launcher=old_root).metrics().total("port_up") == 2
    probing = attempt(*old_root, program, "check", "--window=100ms")
    assert probing.returncode == 3 and "libibverbs.so.1 is missing" in " ".join(probing.stdout.split())

    root = tmp_path / "host"
    certificates.make(root, "ca").leaf("server")
    (root / "web.yml").write_text(json.dumps({
        "tls_server_config": {"cert_file": "server.crt", "key_file": "server.key"},
        "basic_auth_users": {"a": certificates.bcrypt("b")}}))
    (root / "http.yml").write_text("{tls_config: {ca_file: ca.crt}, basic_auth: {username: a, password: b}}")
    guarded = start_exporter("--no-probes", "--web.config.file=/web.yml", program=program, launcher=old_root,
                             ready=False)
    assert run(*old_root, program, "check", "--gate", f"--url={guarded.address}", "--http.config.file=/http.yml") == (
        "keep: 2 of 2 ports up\n")


def test_on_the_old_glibc_it_probes_too(tarball, lab):
    """With conda-forge's libibverbs, since Debian's needs a newer glibc."""
    guest, glibc = lab.guests[0], old_glibc()
    guest.run(f"mkdir /run/tarball; tar -C /run/tarball --strip-components=1 -xf {tarball}")
    status = json.loads(guest.run(f"{glibc}/ld-linux-x86-64.so.2 --library-path {glibc}:{glibc.parents[2]}/lib "
                                  "/run/tarball/bin/rdmawatch check --window=200ms --json; rm -r /run/tarball"))
    assert {probe["probe"]: probe["result"] for probe in status["ports"][0]["probes"]} == dict.fromkeys(
        ("latency", *BULK), "success")


def test_it_holds_the_units_rules_and_dashboards_but_no_libibverbs(tarball):
    names = {name.partition("/")[2] for name in run("tar", "-tf", tarball).splitlines()}
    print(f"It takes {tarball.stat().st_size / 1e6:.1f} MB")
    assert names >= {"lib/systemd/system/rdmawatch.service", "lib/systemd/system/rdmawatch-gather.service",
                     "share/rdmawatch/prometheus/rules.yml", "share/rdmawatch/grafana/dashboards/fleet.json",
                     "share/rdmawatch/slurm/health-check", "share/doc/rdmawatch/docs/alerts.md",
                     "share/doc/rdmawatch/licences/libmnl"}
    assert [name for name in names if re.search(r"^lib/.*(ibverbs|libc\.so|mlx)", name)] == []


def test_installed_as_the_manual_says_it_probes_through_the_hosts_providers(tarball, lab, make_node, tmp_path):
    [steps] = re.findall(r"```sh\n(sudo tar .*?)```", (ROOT / "docs/deploy.md").read_text(), re.DOTALL)
    bare = Root("bookworm", tmp_path / "root")
    bare.run("apt-get update -qq; apt-get install -y -qq --no-install-recommends systemd ibverbs-providers; "
             f"apt-get clean; rm -r /var/lib/apt/lists/*; cp /mnt/{tarball.name} /root", {tarball.parent: "/mnt"})
    guest = lab.guests[0]
    node = make_node(guest, pack(bare.folder, tmp_path / "root.tar"))
    shutil.rmtree(bare.folder)
    node.boot()
    node.run("machine", "until systemctl is-system-running 2>&1 | grep -Eq 'running|degraded'; do sleep 1; done", 180)
    node.run("machine", "cd /root; " + steps.replace("sudo ", ""), 180)
    node.run("machine", "echo 'ARGS=--probe.interval=2s' >/etc/default/rdmawatch; "
                        "systemctl restart rdmawatch rdmawatch-gather")
    guest.wait_until_ready()
    wait_for(lambda: all(runs(guest, probe) for probe in BULK), "a whole round", 120, 2)
    assert guest.metrics().value("collector_success", collector="kernel_log") == 1
    assert "/usr/lib/x86_64-linux-gnu/libibverbs/librxe" in node.run(
        "machine", "cat /proc/$(systemctl show --value -p MainPID rdmawatch)/maps")
