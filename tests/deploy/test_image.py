"""The image, built with buildah, as the chart runs it."""
import json

import pytest

from deploy import run
from deploy.chart import RESOURCE, pod_of, render, values
from deploy.roots import pack
from harness import wait_for
from lab.probing import BULK, QUICK, runs, wait_for_reason

pytestmark = pytest.mark.release
CONFIG = QUICK | {"probe": QUICK["probe"] | {"interval": "2s"}}
TOO_LITTLE = 64 << 10
IPC_LOCK = 1 << 14


@pytest.fixture(scope="module")
def archive(image, tmp_path_factory):
    packed = pack(image, tmp_path_factory.mktemp("image") / "root.tar")
    yield packed
    packed.unlink()


def test_it_is_small_and_has_the_providers_but_no_compiler(buildah, image):
    details = json.loads(buildah("inspect", "--type=image", "localhost/rdmawatch"))
    size = sum(layer["size"] for layer in json.loads(details["Manifest"])["layers"])
    print(f"The layers take {size / 1e6:.1f} MB, uncompressed")
    assert int(run("du", "-sb", image).split()[0]) * 0.9 < size < 150e6
    assert details["OCIv1"]["config"]["User"] == "65532:65532"
    assert {"mlx5", "mlx4", "bnxt_re", "irdma", "efa", "rxe"} <= {
        file.stem for file in (image / "etc/libibverbs.d").iterdir()}
    release = next(image.glob("usr/lib/*/libibverbs.so.1.*")).name.split(".")[4]
    assert int(release) >= 50, "the first that drives Broadcom's Thor 2"
    assert not {"cc", "gcc", "g++", "ld", "make", "cmake"} & {file.name for file in (image / "usr/bin").iterdir()}
    assert run("find", image, "-type", "f", "-perm", "/6000") == ""


def test_both_probing_modes_lock_memory_without_being_root(lab, make_node, archive):
    first, second = lab
    charts = {guest: render(values(mode, config=CONFIG, peers={"bulk": True}, probes={"trafficClass": 106},
                                   pcieSettings={"enabled": True}))
              for guest, mode in ((first, "devicePlugin"), (second, "privileged"))}
    nodes = lab.each(lambda guest: make_node(guest, archive))
    for node in nodes:
        node.start_pod(charts[node.guest], memlock=TOO_LITTLE)
    for node, other in zip(nodes, ("node-guest2", "node-guest1")):
        node.guest.wait_until_ready()
        wait_for(lambda: all(runs(node.guest, probe, peer) for probe in BULK for peer in ("loopback", other)),
                 "whole rounds", 180, 2)
        status = node.status()
        assert status["Uid"].split() == ["65532"] * 4 and int(status["CapPrm"], 16) == IPC_LOCK
        assert status["NoNewPrivs"] == str(int(node.guest is first))
        metrics = node.guest.metrics()
        assert metrics.select("pcie_max_payload_bytes") and metrics.select("process_open_fds")
    assert "rxe0:1" in nodes[0].run("rdmawatch", "rdmawatch check --url 127.0.0.1:14791 || true")

    # A driver reload takes /dev/infiniband away and makes it anew.
    second.run("rdma link delete rxe0; mv /dev/infiniband /dev/old; mkdir /dev/infiniband; "
               "mv /dev/old/* /dev/infiniband; rmdir /dev/old")
    second.repair()
    before = runs(second, "write")
    wait_for(lambda: runs(second, "write") > before + 1, "probes after the reload", 120, 2)


def test_passive_mode_needs_nothing_and_the_probing_modes_need_all_they_have(lab, make_node, archive):
    guest = lab.guests[0]
    node = make_node(guest, archive)

    def start(objects):
        node.stop()
        node.start_pod(objects, memlock=TOO_LITTLE)
        guest.wait_until_ready()

    start(render(values("passive")))
    assert int(node.status()["CapBnd"], 16) == 0 and guest.metrics().value("port_up") == 1

    without_file_capability = render(values("devicePlugin", config=CONFIG))
    pod_of(without_file_capability)["containers"][0]["command"] = ["/usr/bin/rdmawatch"]
    start(without_file_capability)
    wait_for_reason(guest, "write", "loopback", "memlock_limit")

    only_mounted = render(values("devicePlugin", config=CONFIG))
    pod = pod_of(only_mounted)
    del pod["containers"][0]["resources"]["limits"][RESOURCE]
    pod["volumes"].append({"name": "dev", "hostPath": {"path": "/dev/infiniband", "type": "Directory"}})
    pod["containers"][0]["volumeMounts"].append({"name": "dev", "mountPath": "/dev/infiniband"})
    start(only_mounted)
    wait_for_reason(guest, "latency", "loopback", "no_permission")
