"""The packaged configuration, the versions, and the scripts for Slurm."""
import os
import re

import pytest
import yaml

from deploy import DEPLOY, run
from harness import BIN, RDMAWATCH, ROOT, wait_for


def test_the_packaged_configuration_is_valid_with_and_without_its_examples(tmp_path):
    text = (DEPLOY / "debian/rdmawatch.yml").read_text().replace("/etc/rdmawatch", str(tmp_path))
    examples = re.sub(r"^#(?=\w|  )", "", text, flags=re.MULTILINE)
    assert list(yaml.safe_load(text)) == ["probe"] and len(yaml.safe_load(examples)) > 4
    (tmp_path / "secret").write_text("a-secret-of-some-length")
    (tmp_path / "web.yml").write_text("{}")
    for content in (text, examples):
        (tmp_path / "config.yml").write_text(content)
        run(RDMAWATCH, "--config.check", f"--config.file={tmp_path}/config.yml")


def test_the_chart_and_the_package_have_the_programs_version():
    version = run(RDMAWATCH, "--version").split()[1]
    assert yaml.safe_load((DEPLOY / "helm/rdmawatch/Chart.yaml").read_text())["appVersion"] == version
    assert (DEPLOY / "debian/changelog").read_text().startswith(f"rdmawatch ({version})")


def test_the_package_asks_for_every_library_that_the_build_does():
    wanted = run("bash", "-c", 'source tools/packages.sh; echo "${BUILD_PACKAGES[@]}"', cwd=ROOT).split()
    unneeded = {"dpkg-dev", "libcivetweb-dev", "libgtest-dev", "libgmock-dev", "librapidcheck-dev"}
    assert {name for name in wanted if name.endswith("-dev")} - unneeded <= set(
        re.findall(r"[\w.+-]+-dev\b", (DEPLOY / "debian/control").read_text()))


def test_probes_are_inhibited_from_the_first_jobs_start_to_the_last_jobs_end(tmp_path):
    def inhibited_after(context, job, folder=tmp_path):
        run(DEPLOY / "slurm/inhibit", env={"RDMAWATCH_RUN_DIRECTORY": str(folder), "SLURM_JOB_ID": str(job),
                                           "SLURM_SCRIPT_CONTEXT": f"{context}_slurmd"})
        return os.path.exists(f"{folder}/inhibit")

    steps = [("prolog", 1), ("prolog", 2), ("epilog", 1), ("epilog", 9), ("epilog", 2)]
    assert [inhibited_after(*step) for step in steps] == [True, True, True, True, False]
    assert not inhibited_after("prolog", 1, "/dev/null/folder"), "and it still exits 0, or Slurm would drain the node"


@pytest.mark.parametrize("missing_ports, running, state, drained", [
    (True, True, "IDLE", True), (True, True, "IDLE+DRAIN", False), (False, True, "IDLE", False),
    (True, False, "IDLE", False)])
def test_the_health_check_drains_only_for_a_critical_finding(start_exporter, tmp_path, missing_ports, running, state,
                                                             drained):
    (tmp_path / "sys/class/infiniband").mkdir(parents=True)
    exporter = start_exporter(f"--path.sysfs={tmp_path}/sys", "--no-probes", *["--expect-ports=2"] * missing_ports)
    if not running:
        exporter.stop()
    drain = "update NodeName=node7 State=DRAIN Reason=rdmawatch: port_down\n"
    assert health_check(exporter, tmp_path, state) == drain * drained


def test_the_health_check_does_not_drain_for_the_fabrics_fault(start_exporter, host, tmp_path):
    exporter = start_exporter("--no-probes", *host)
    ports = tmp_path / "host/sys/class/infiniband/mlx4_0/ports"
    (ports / "1/state").write_text("2: INIT\n")
    assert [(each["severity"], each["blame"]) for each in wait_for(exporter.findings, "port_down")] == [
        ("critical", "fabric")]
    assert health_check(exporter, tmp_path) == ""
    (ports / "2/state").write_text("1: DOWN\n")
    wait_for(lambda: len(exporter.findings()) == 2, "the other port")
    assert "DRAIN" in health_check(exporter, tmp_path)


def health_check(exporter, folder, state="IDLE"):
    """What it asks scontrol to do."""
    scontrol, calls = folder / "scontrol", folder / "calls"
    scontrol.write_text(f'#!/bin/sh\nif [ "$1" = show ]; then echo "  State={state} "; else echo "$@" >{calls}; fi\n')
    scontrol.chmod(0o755)
    calls.touch()
    run(DEPLOY / "slurm/health-check",
        env={"PATH": f"{folder}:{BIN}", "RDMAWATCH_URL": exporter.address, "SLURMD_NODENAME": "node7"})
    return calls.read_text()
