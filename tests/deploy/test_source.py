"""The committed source, as a user gets it."""
import os
import re
import shutil

import pytest

from deploy import run
from deploy.roots import Root
from harness import ROOT, end, spawn, wait_for
from harness.exporter import Endpoint, get
from lab.image import CACHE

pytestmark = pytest.mark.release


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", f"file://{ROOT}", tmp_path / "clone")
    yield tmp_path / "clone"
    shutil.rmtree(tmp_path)


def test_it_builds_without_a_warning_and_passes_its_unit_tests_on_debian_13(clone, tmp_path):
    root, cache = Root("trixie", tmp_path / "root"), CACHE.parent / "ccache-trixie"
    cache.mkdir(exist_ok=True)
    output = root.run("""
        grep -x 'VERSION_ID="13"' /etc/os-release
        cd /source
        ROOT=$PWD; source tools/packages.sh; install_packages ccache "${BUILD_PACKAGES[@]}"
        # File by file, since no other build notices a missing #include. Unoptimised, for speed.
        cmake -S . -B build -G Ninja -DCMAKE_UNITY_BUILD=OFF -DRDMAWATCH_WERROR=ON -DCMAKE_BUILD_TYPE=None \
            -DCMAKE_CXX_COMPILER_LAUNCHER=ccache
        ninja -C build -j "$(nproc)" -k 0 --quiet
        ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error""",
                      {clone: "/source", cache: "/root/.cache/ccache"}, timeout=3600)
    print(output[-1500:])
    assert "100% tests passed" in output


def test_the_readmes_first_commands_work_on_a_bare_debian_12(clone, tmp_path):
    first = re.search(r"```sh\n(.*?)```", (clone / "README.md").read_text(), re.DOTALL)[1]
    serve, _, test = (line.partition("#")[0].strip() for line in first.splitlines())
    # With no RDMA device, the first command is the second. Both go on until they are stopped.
    output = Root("bookworm", tmp_path / "root").run(f"""
        cd /source
        start=$SECONDS; {test}; echo "The tests took $((SECONDS - start)) s."
        {serve} >/demo.log 2>&1 &
        timeout 300 bash -c 'until grep -q Ctrl-C /demo.log; do sleep 1; done' || true
        cat /demo.log""", {clone: "/source"}, timeout=2400)
    print(output[-2500:])
    assert "100% tests passed" in output and "Ctrl-C stops everything" in output


def test_a_clone_installs_to_a_prefix_and_runs_from_there(clone, tmp_path):
    prefix, build = tmp_path / "prefix", clone / "build"
    # Paths relative to the clone let ccache reuse what the checkout's own build compiled.
    ccache = {"CMAKE_CXX_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": str(clone), "CCACHE_NOHASHDIR": "1"}
    environment = os.environ | (ccache if shutil.which("ccache") else {})
    run("cmake", "-S", clone, "-B", build, "-G", "Ninja", "-DBUILD_TESTING=OFF", "-DRDMAWATCH_WERROR=ON",
        env=environment)
    run("cmake", "--build", build, env=environment, timeout=1800)
    run("cmake", "--install", build, "--prefix", prefix)
    shutil.rmtree(clone)

    assert "45.04 Gb/s" in run(prefix / "bin/rdmawatch", *"explain --link FDR --pcie 2x16 --mps 128".split(), input="")
    assert run(prefix / "bin/rdmawatch-load", "--version").startswith("rdmawatch-load")
    assert (prefix / "share/doc/rdmawatch/docs/deploy.md").exists()
    log = tmp_path / "log"
    process = spawn([prefix / "bin/rdmawatch", "--web.listen-address=127.0.0.1:0"], log, cwd="/")
    try:
        exporter = Endpoint(wait_for(lambda: re.search(r"listening on (\S+)", log.read_text()), "it to listen")[1])
        exporter.wait_until_ready()
        assert exporter.metrics().value("build_info") == 1
        assert "<html" in get(exporter.url)
    finally:
        end(process)
