"""explain says no more than the paste shows."""
import pytest

from harness.explain import explain
from harness.printed import devinfo, ethtool, ibstat, nccl_tests, perftest

ON_GPU = "$ ib_write_bw --use_cuda=0 -a node2\n"
RAILS = "".join(ibstat(f"mlx5_{rail}", guid=rail + 1) for rail in range(3))


def severities(report):
    return {(finding["cause"], finding["device"]): finding["severity"] for finding in report["findings"]}


@pytest.mark.parametrize("counters, words", [
    ({"rx_packets": 5, "rx_crc_errors": 0}, "no errors"),
    ({"rx_packets": 5, "tx_packets": 7}, "none of them counts errors"),
    ({"rx_errors": 2, "rx_crc_errors": 0}, "rx_errors is 2"),
])
def test_no_errors_needs_error_counters_that_are_all_zero(counters, words):
    report = explain(paste=ethtool(**counters))
    assert report.says(words) and report.says("no errors") == (words == "no errors")


def test_priorities_that_differ_by_direction_are_named():
    paste = ethtool(rx_prio0_bytes=0, tx_prio4_bytes=0) + ethtool(rx_prio0_bytes=10**9, tx_prio4_bytes=10**9)
    report = explain(paste=paste)
    assert report.says("sends mostly on priority 4 and receives mostly on priority 0") and not report.says("a fault")


def test_link_lines_of_an_unknown_device_are_not_the_cards():
    report = explain("--link HDR", "LnkCap: Port #2, Speed 16GT/s, Width x8\nLnkSta: Speed 8GT/s, Width x8\n")
    assert report["pcie"] is None and report.says("below the Gen4 x8")


def test_gpu_and_host_memory_stay_apart():
    host = perftest([(65536, 380)], mtu=4096)
    slow = explain(paste=host + ON_GPU + perftest([(65536, 120), (1 << 20, 121)], mtu=4096))
    assert slow.causes == {"gpu_path_slow"} and slow.says("host memory gets 380.00 Gb/s")
    assert explain(paste=host + ON_GPU + perftest([(1 << 20, 370)], mtu=4096)).causes == set()
    both_slow = perftest([(65536, 122)], mtu=4096) + ON_GPU + perftest([(65536, 120)], mtu=4096)
    assert explain("--link 400GbE", both_slow).causes == {"below_ceiling"}


def test_a_series_is_judged_by_its_middle_and_its_spread():
    def series(*rates):
        return explain("--link 100GbE", perftest([(65536, rate) for rate in rates], mtu=4096))

    swinging, steady = series(97, 20, 23, 5, 40), series(97, 96, 95, 97, 91)
    assert (swinging.gbps("measured"), swinging.causes) == (pytest.approx(23), {"rate_unsteady"})
    assert (steady.gbps("measured"), steady.causes) == (pytest.approx(96), set())


def test_runs_on_two_devices_may_be_the_halves_of_one_port():
    def two(rate):
        return explain("--link 200GbE", perftest([(65536, 96)], mtu=4096)
                       + perftest([(65536, rate)], mtu=4096, device="mlx5_2"))

    assert (two(98)["verdict"], two(98).causes) == (None, set()) and two(98).says("194.00 Gb/s")
    assert two(30)["verdict"] == "below_ceiling" and two(30).says("their sum is 126.00 Gb/s")


def test_a_total_of_one_direction_asks_for_both_ends():
    def both_ways(rate):
        return explain("--link 100GbE", perftest([(65536, rate)], title="RDMA_Write Bidirectional BW Test", mtu=4096))

    assert both_ways(98).says("-b to both ends") and not both_ways(120).says("-b to both ends")


def test_an_assumed_mtu_does_not_pass_a_bad_result():
    flags = "--link 400GbE --pcie 5x16 --measured "
    assert explain(flags + "300Gb/s")["verdict"] == "below_ceiling"
    assert explain(flags + "300Gb/s").says("hangs on the MTU")
    assert explain(flags + "300Gb/s --mtu 1024")["verdict"] == "at_ceiling"
    assert not explain(flags + "360Gb/s").says("hangs on")


@pytest.mark.parametrize("flags, paste, verdict, words", [
    ("", nccl_tests([(1024, 370)]), "at_ceiling", ""),
    ("", nccl_tests([(1024, 480)]), "at_ceiling", "up to twice"),
    ("", nccl_tests([(1024, 190)]), "below_ceiling", "hangs on each of a node's 8 GPUs"),
    ("--ports 4", nccl_tests([(1024, 190)]), "at_ceiling", ""),
    ("", nccl_tests([(1024, 140)]) + RAILS, "at_ceiling", ""),
    ("", nccl_tests([(16, 90)]), None, "256 MiB"),
    ("", nccl_tests([(1024, 48)], nodes=0), None, "give --ports"),
    ("", nccl_tests([(1024, 30)], nodes=1), None, "says nothing about RDMA"),
], ids=lambda value: str(value)[:12])
def test_bus_bandwidth_is_judged_against_the_cards_of_a_node(flags, paste, verdict, words):
    report = explain("--link NDR " + flags, paste)
    assert report["verdict"] == verdict and report.says(words)
    assert report.causes == ({"below_ceiling"} if verdict == "below_ceiling" else set())


def test_json_has_the_rates_of_the_whole_node():
    report = explain("--link NDR", nccl_tests([(1024, 370)]))
    assert (report.gbps("measured"), report.gbps("expected")) == pytest.approx((370 * 8, 393.2 * 8), rel=0.001)


def test_every_port_that_is_not_up_is_named():
    spare = ibstat("mlx5_9", 40, "Down", "Ethernet", model="MT4119")
    report = explain(paste=RAILS + ibstat("mlx5_3", state="Initializing") + ibstat("mlx5_4", 10, "Down") + spare)
    assert severities(report) == {("port_down", "mlx5_3"): "critical", ("port_down", "mlx5_4"): "info"}
    assert report.says("mlx5_9:1")
    assert len(explain(paste=ibstat("mlx5_0", state="Down") + ibstat("mlx5_1", state="Down"))["findings"]) == 2


def test_the_main_fabric_leads_and_a_single_slow_rail_is_named():
    management = ibstat("mlx5_9", 25, layer="Ethernet", model="MT4119")
    report = explain("--measured 23Gb/s", management + RAILS)
    assert (report.inputs["link"], report["verdict"]) == ("NDR", "below_ceiling")
    assert severities(explain(paste=RAILS + ibstat("mlx5_3", 200))) == {("link_below_expected", "mlx5_3"): "warning"}
    assert explain(paste=RAILS + ibstat("mlx5_3", 200) + ibstat("mlx5_4", 200)).causes == set()


def test_two_hosts_are_compared():
    def hosts(mtu):
        return explain(paste="root@gpu1:~# ibv_devinfo -v\n" + devinfo("mlx5_0", "25.0 Gbps (32)")
                       + "root@gpu2:~# ibv_devinfo -v\n" + devinfo("mlx5_0", "25.0 Gbps (32)", mtu=mtu))

    assert "settings_differ" in hosts(1024).causes and hosts(1024).says("gpu2 has an RDMA MTU of 1024")
    assert hosts(4096).causes == set()
    assert explain(paste=ibstat("mlx5_0") + ibstat("mlx5_0", 200, guid=2)).causes == {"link_below_expected"}


@pytest.mark.parametrize("gid, causes", [
    ("00:" * 15 + "00", {"gid_unusable"}),
    ("254:128:" + "00:" * 13 + "07", {"gid_unusable"}),
    ("00:" * 10 + "255:255:198:51:100:07", {"peer_unreachable"}),
])
def test_a_run_that_could_not_connect_is_blamed_on_its_gid_only_if_that_is_bad(gid, causes):
    banner = perftest([], more=f" GID index : 0\n local address: LID 0000 PSN 0x1\n GID: {gid}").split(" #bytes")[0]
    assert explain(paste=banner + "Failed to modify QP 71 to RTR\n").causes == causes
