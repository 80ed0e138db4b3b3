"""Our readings of a running kernel, beside those of the usual tools."""
import re

from harness import RDMAWATCH, ROOT, wait_for
from harness.exporter import Metrics

ALL_ETHTOOL = "--collector.ethtool.include=."


def raw_counters(metrics, source):
    prefix = f"rdmawatch_{source}_"
    return {labels.get("name", name.removeprefix(prefix).removesuffix("_total")): int(value)
            for name, labels, value in metrics.samples if name.startswith(prefix) and name.endswith("_total")}


def send_some_traffic(lab):
    """A few RoCE packets each way, with the peer probes of a short-lived exporter."""
    lab.each(lambda guest: guest.start_exporter(*guest.peer_flags()))
    for guest in lab:
        wait_for(lambda: guest.counters()["rcvd_pkts"] > 0, "traffic", 120)
    lab.each(lambda guest: guest.kill(guest.exporter_pid, "TERM"))


def test_counters_equal_those_of_ethtool_and_rdma_statistic(lab):
    send_some_traffic(lab)
    guest = lab.guests[0]
    guest.start_exporter("--no-probes", ALL_ETHTOOL)
    seen = {}

    def agree():
        # Neighbour discovery may move a counter between the two looks.
        metrics = guest.metrics()
        ethtool = {name: int(value) for name, value in re.findall(r"(\S+): (\d+)", guest.run("ethtool -S wire"))}
        wire_bytes = int(guest.run("cat /sys/class/net/wire/statistics/rx_bytes"))
        seen["theirs"] = ethtool, guest.counters(), wire_bytes
        seen["ours"] = (raw_counters(metrics, "ethtool"), raw_counters(metrics, "hw"),
                        metrics.value("port_wire_receive_bytes_total"))
        return seen["ours"] == seen["theirs"]

    try:
        wait_for(agree, "the counters to agree", 30)
    finally:
        print(seen)
    ethtool, rdma, wire_bytes = seen["ours"]
    assert any(ethtool.values()) and rdma["sent_pkts"] > 0 and wire_bytes > 0


def test_the_pcie_path_agrees_with_lspci(lab):
    guest = lab.guests[0]
    guest.start_exporter("--no-probes")
    metrics = guest.metrics()
    [(link, _)] = metrics.select("pcie_link_info")
    printed = {end: guest.run(f"lspci -vv -s {link[end]} 2>/dev/null") for end in ("lower", "upper")}
    assert "Root Port" in printed["upper"] and "Ethernet" in printed["lower"]

    def speed_and_width(register, end):
        speed, width = re.search(rf"{register}:.*Speed ([\d.]+)GT/s.*Width x(\d+)", printed[end]).groups()
        return float(speed), int(width)

    for end in printed:
        speed, width = speed_and_width("LnkCap", end)
        assert link[f"{end}_capable"] == f"{[2.5, 5, 8, 16, 32].index(speed) + 1}x{width}"
    assert speed_and_width("LnkSta", "lower") == (metrics.value("pcie_link_transfers_per_second") / 1e9,
                                                  metrics.value("pcie_link_lanes"))
    control = re.search(r"DevCtl:.*?RlxdOrd(.).*?MaxPayload (\d+) bytes, MaxReadReq (\d+)", printed["lower"], re.DOTALL)
    assert metrics.value("pcie_relaxed_ordering") == (control[1] == "+")
    assert metrics.value("pcie_max_payload_bytes") == int(control[2])
    assert metrics.value("pcie_max_read_request_bytes") == int(control[3])
    assert metrics.value("pcie_acs_redirect") == bool(re.search(r"ACSCtl:.*ReqRedir\+", printed["upper"]))
    assert metrics.value("pcie_errors_total", type="correctable") == 0


def test_a_capture_replays_the_same_outside_the_guest(lab, start_exporter):
    guest = lab.guests[0]
    guest.start_exporter("--no-probes", ALL_ETHTOOL)
    attempts = iter(range(100))

    def readings(metrics: Metrics):
        return [line for line in metrics.text.splitlines() if 'device="' in line and "utilization" not in line]

    def replays_the_same():
        name = f"capture{next(attempts)}"
        guest.run(f"{RDMAWATCH} capture /run/out/{name}")
        live = readings(guest.metrics())
        folder = lab.folder / name
        paths = f"--path.sysfs={folder}/sys", f"--path.procfs={folder}/proc", f"--path.ethtool={folder}/ethtool"
        replayed = readings(start_exporter("--no-probes", ALL_ETHTOOL, *paths).metrics())
        print(set(live) ^ set(replayed))
        return live == replayed and "\n".join(live)

    text = wait_for(replays_the_same, "a capture that no packet disturbed", 30)
    assert all(family in text for family in ("ethtool_other", "pcie_max_payload", "hw_sent_pkts", "netdev_moderation"))


def test_a_bond_is_read_through_to_its_members_and_up_to_its_vlans(lab):
    guest = lab.guests[0]
    try:
        guest.run("""ip link add team0 type bond mode active-backup fail_over_mac active
            for member in left right; do ip link add $member type ifb; ip link set $member master team0; done
            ip link set team0 up
            ip link add tagged link team0 up type vlan id 7
            ip addr add 203.0.113.1/25 dev team0; ip addr add 203.0.113.129/25 dev tagged
            rdma link add rxe1 type rxe netdev team0""")
        guest.start_exporter("--no-probes", ALL_ETHTOOL)
        members = {labels["netdev"] for labels, _ in guest.metrics().select("ethtool_other_total", device="rxe1")}
        assert members == {"left", "right"}
        guest.run(f"{RDMAWATCH} capture /run/out/bond")
        addresses = (lab.folder / "bond/ethtool/team0.addresses").read_text().splitlines()[0].split()
        assert sorted(addresses) == ["203.0.113.1/25", "203.0.113.129/25", "addresses:"]
        # The exporter has this device's counter files open.
        guest.run("rdma link delete rxe1", 20)
        wait_for(lambda: not guest.metrics().select("device_info", device="rxe1"), "it to go")
    finally:
        guest.attempt("rdma link delete rxe1; for link in team0 left right; do ip link delete $link; done; true")


def test_a_held_rtnl_lock_is_no_stalled_device(lab):
    """Soft-RoCE, like bnxt_re and irdma, takes that lock whenever a port's state is read."""
    guest = lab.guests[0]
    guest.start_exporter("--no-probes", config={"thresholds": {"stall": "2s"}})
    guest.start(f"python3 {ROOT}/tests/lab/hold_rtnl.py 12")
    wait_for(lambda: guest.metrics().total("device_blocked_seconds") > 4, "a read to wait for the lock")
    status = guest.status()
    assert (status["status"], [finding["cause"] for finding in status["findings"]]) == ("unknown", ["not_watched"])
    wait_for(lambda: guest.status()["status"] == "ok", "the lock to be free")
    assert "RTNL lock" in guest.exporter_log() and "device_stalled" not in guest.exporter_log()


def test_a_renamed_device_keeps_its_history_and_is_probed(lab):
    guest = lab.guests[0]
    guest.start_exporter("--probe.interval=1s")
    wait_for(lambda: guest.metrics().select("probe_success"), "libibverbs to have seen the old name")
    try:
        guest.run("rdma dev set rxe0 name rail0")
        wait_for(lambda: guest.metrics().value("probe_success", device="rail0", probe="latency") == 1, "the new name")
        assert guest.findings() == []
        guest.run("ip link set wire down")
        [down] = wait_for(guest.findings, "port_down")
        assert down["summary"] == "rail0:1 is down, although it was up before."
    finally:
        guest.attempt("rdma dev set rail0 name rxe0")


def test_without_root_it_reads_all_but_the_pcie_registers_and_says_so(lab):
    guest = lab.guests[0]
    guest.run(f"cp {RDMAWATCH} /run/rdmawatch")
    guest.start("setpriv --reuid=65534 --regid=65534 --clear-groups /run/rdmawatch --no-probes " + ALL_ETHTOOL,
                f"/run/out/{guest.name}.log")
    guest.wait_until_ready()
    metrics = guest.metrics()
    assert {value for _, value in metrics.select("collector_success")} == {1}
    assert metrics.select("ethtool_other_total") and metrics.select("pcie_link_lanes")
    assert metrics.value("pcie_config_denied") == 1 and not metrics.select("pcie_max_payload_bytes")
    assert guest.exporter_log().count("CAP_SYS_ADMIN") == 1


def test_the_hosts_sysfs_in_another_network_namespace_is_not_mixed_with_that_namespace(lab):
    guest = lab.guests[0]
    guest.run(f"unshare --net sh -c 'ip link add wire type ifb; ip addr add 203.0.113.9/24 dev wire; "
              f"{RDMAWATCH} capture /run/out/apart'")
    stored = [path.name for path in (lab.folder / "apart/ethtool").iterdir()]
    assert [name for name in stored if name.startswith("wire")] == []


def test_the_gid_table_is_the_kernels_and_two_ports_on_one_subnet_need_their_arp_settings(lab):
    guest = lab.guests[0]
    try:
        guest.run("""ip link add second mtu 4200 up type dummy; ip addr add 192.0.2.77/24 dev second metric 9
            rdma link add rxe1 type rxe netdev second""")
        guest.start_exporter("--no-probes")
        assert [each["cause"] for each in wait_for(guest.findings, "gid_unusable")] == ["gid_unusable"] * 2
        port = guest.status()["ports"][0]
        index = port["settings"]["gid_index"]
        assert {"index": int(index), "address": guest.ip, "roce_version": 2, "netdev": "wire"} in port["gids"]
        assert guest.run(f"cat /sys/class/infiniband/rxe0/ports/1/gids/{index}").strip().endswith(":ffff:c000:0201")
        guest.run("echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore")
        wait_for(lambda: not guest.findings(), "the finding to end")
    finally:
        guest.attempt("rdma link delete rxe1; ip link delete second; echo 0 >/proc/sys/net/ipv4/conf/all/arp_ignore")
