// What real drivers show, as their source has it.
#include <gmock/gmock.h>
#include <linux/ethtool.h>

#include "probes/passive/host/catalog.h"
#include "probes/passive/host/memory_left.h"
#include "probes/passive/netdev/kernel_net.h"
#include "tests/probes/passive/made_up_host.h"

namespace rdmawatch::host {
namespace {

using test::MadeUpHost;

void add_ports(const MadeUpHost& host, const std::string& device, int count, const std::string& layer) {
  for (int number = 1; number <= count; ++number) {
    const std::string port = device + "ports/" + std::to_string(number);
    host.tree.write(port + "/state", "4: ACTIVE\n");
    host.tree.write(port + "/link_layer", layer);
  }
}

TEST(Drivers, AnEthernetRateIsTheNetdevsAndNotTheNearestInfinibandOne) {
  MadeUpHost host("bnxt_en");
  host.tree.write(MadeUpHost::kPort + "rate", "100 Gb/sec (4X EDR)\n");
  for (const auto& [mbps, gbps, speed] :
       {std::tuple{"50000", 50, ""}, {"200000", 200, ""}, {"100000", 100, "EDR"}, {"0", 100, "EDR"}}) {
    host.tree.write("ethtool/eth0.settings", std::string("speed_mbps: ") + mbps);
    const PortReading port = host.read(std::chrono::minutes(1)).ports.at(0);
    EXPECT_EQ(port.rate, Bandwidth::from_gbps(gbps));
    EXPECT_EQ(port.speed, speed);
    EXPECT_EQ(port.nominal_rate, Bandwidth::from_gbps(100));
  }
}

TEST(Drivers, ABondWhoseFirstMemberIsDownHasTheOthersRate) {
  MadeUpHost host;
  host.tree.write(MadeUpHost::kPort + "rate", "40 Gb/sec (4X QDR)\n");
  host.tree.write("sys/class/net/eth0/bonding/slaves", "eth1 eth2\n");
  host.tree.write("ethtool/eth2.settings", "speed_mbps: 25000\n");
  EXPECT_EQ(host.port().rate, Bandwidth::from_gbps(25));
}

// Puts dev0 on a bond of its own eth0 and of eth1, whose function is `other`. Only eth1's cable has errors.
void bond_with(const MadeUpHost& host, const std::string& other, const std::string& mode = "802.3ad 4") {
  host.tree.write(MadeUpHost::kPort + "gid_attrs/ndevs/0", "bond0\n");
  host.tree.write("sys/class/net/bond0/bonding/slaves", "eth0 eth1\n");
  host.tree.write("sys/class/net/bond0/bonding/mode", mode);
  host.tree.write(other + "vendor", "0x15b3\n");
  host.link("sys/class/net/eth0/device", MadeUpHost::kCard);
  host.link("sys/class/net/eth1/device", other);
  host.tree.write("ethtool/eth0.txt", "rx_crc_errors_phy: 0\n");
  host.tree.write("ethtool/eth1.txt", "rx_crc_errors_phy: 7\n");
}

TEST(Drivers, OnlyInARoceLagAreTheOtherMembersCablesThisPorts) {
  const std::string sibling = MadeUpHost::kRootPort + "0000:01:00.1/";
  const std::string other_card = "sys/devices/pci0000:00/0000:00:02.0/0000:02:00.0/";
  for (const auto& [function, has_device, mode, errors, role] :
       {std::tuple{sibling, false, "802.3ad 4", 7, BondRole::none},
        {sibling, true, "802.3ad 4", 0, BondRole::shared},
        {other_card, true, "802.3ad 4", 0, BondRole::shared},
        {other_card, false, "802.3ad 4", 0, BondRole::shared},
        {other_card, true, "active-backup 1", 0, BondRole::none}}) {
    MadeUpHost host;
    bond_with(host, function, mode);
    if (has_device) host.add_device(function, "dev1");
    const PortReading port = host.port();
    EXPECT_EQ(port.signals[Signal::physical_errors], errors) << function;
    EXPECT_EQ(port.netdev.value().bond_role, role) << function;
  }
}

TEST(Drivers, InformativeAndRoutineCountersFeedNoSignal) {
  MadeUpHost host;
  host.tree.write("ethtool/eth0.txt",
                  "tx_pause_storm_warning_events: 5\ncontinuous_pause_events: 5\n"
                  "tx_pause_storm_error_events: 1\n");
  host.set("hw_counters/retrans_pkts", 500);
  const PortReading port = host.port();
  EXPECT_EQ(port.signals[Signal::pause_storms], 1);
  EXPECT_FALSE(port.signals[Signal::loss]);
}

TEST(Drivers, OfIpoibsCountersOnlyThoseOfPcieAreSignals) {
  MadeUpHost host;
  host.tree.write(MadeUpHost::kPort + "link_layer", "InfiniBand\n");
  host.link(MadeUpHost::kCard + "net/eth0", "sys/class/net/eth0");
  host.tree.write("ethtool/eth0.txt", "rx_pci_signal_integrity: 5\nrx_crc_errors_phy: 7\n");
  const PortReading port = host.port();
  EXPECT_EQ(port.signals[Signal::pcie_signal_errors], 5);
  EXPECT_FALSE(port.signals[Signal::physical_errors]);
}

TEST(Drivers, ResettingOneViewOfLinkDownsMakesNoNewOnes) {
  MadeUpHost host;
  host.set("counters/link_downed", 9);
  host.tree.write("ethtool/eth0.txt", "link_down_events_phy: 6\n");
  const auto before = host.signal(Signal::link_downs);
  host.set("counters/link_downed", 0);
  EXPECT_EQ(host.signal(Signal::link_downs), before);
  EXPECT_EQ(host.signal(Signal::link_downs), before);
}

TEST(Drivers, AFunctionIsElsewhereOnlyWhileItKeepsItsFolderAndItsDriver) {
  MadeUpHost host;
  const auto add_function = [&host](const std::string& address, bool bound, bool has_folder) {
    const std::string function = MadeUpHost::kRootPort + address + '/';
    host.tree.write(function + "vendor", "0x15b3\n");
    host.link("sys/bus/pci/devices/" + address, function);
    if (bound) host.link(function + "driver", "sys/bus/pci/drivers/mlx5_core");
    if (has_folder) std::filesystem::create_directory(host.tree.path(function + "infiniband"));
    return MadeUpHost::kRootPort + address;
  };
  host.tree.write("sys/bus/pci/drivers/mlx5_core/bind", "");
  host.link("sys/bus/pci/devices/0000:01:00.0", MadeUpHost::kCard);
  add_function("0000:01:00.1", true, true);
  add_function("0000:01:00.2", true, false);  // its firmware has crashed
  host.link(MadeUpHost::kCard + "virtfn0", add_function("0000:01:01.0", true, false));
  host.link(MadeUpHost::kCard + "virtfn1", add_function("0000:01:01.1", false, false));
  EXPECT_THAT(host.read_whole().hidden, testing::ElementsAre(testing::FieldsAre("0000:01:00.1", false),
                                                             testing::FieldsAre("0000:01:01.0", true)));
}

TEST(MemoryLeft, IsTheLeastOfTheHostAndEachCgroup) {
  const test::Tree root{{"proc/meminfo", "MemTotal: 9000 kB\nMemAvailable:    8000 kB\n"},
                        {"proc/self/cgroup", "0::/job/step\n"},
                        {"sys/fs/cgroup/job/step/memory.max", "max\n"}};
  EXPECT_EQ(memory_left(root.path()), 8000 * 1024);
  root.write("sys/fs/cgroup/job/memory.max", "5000\n");
  root.write("sys/fs/cgroup/job/memory.current", "3000\n");
  root.write("sys/fs/cgroup/job/memory.stat", "active_file 7\ninactive_file 1000\n");
  EXPECT_EQ(memory_left(root.path()), 3000);
}

TEST(Drivers, InSwitchdevModeOnlyThePortWithTheCableIsRead) {
  MadeUpHost host;
  add_ports(host, MadeUpHost::kDevice, 10, "Ethernet");
  EXPECT_THAT(host.read().ports, testing::ElementsAre(testing::Field(&PortReading::number, 1)));

  // Another host, since a deleted file stays readable here while it is open, as one of sysfs does not.
  MadeUpHost upstream;
  add_ports(upstream, MadeUpHost::kDevice, 10, "Ethernet");
  std::filesystem::remove_all(upstream.tree.path(MadeUpHost::kPort + "gid_attrs"));
  upstream.tree.write(MadeUpHost::kCard + "net/a_guest/phys_port_name", "c1pf0vf0\n");
  upstream.tree.write(MadeUpHost::kCard + "net/eth0/phys_port_name", "p0\n");
  const DeviceReading without_roce = upstream.read();
  ASSERT_THAT(without_roce.ports, testing::ElementsAre(testing::Field(&PortReading::number, 10)));
  EXPECT_EQ(without_roce.ports[0].netdev.value().name, "eth0");

  MadeUpHost other("cxgb4");
  add_ports(other, MadeUpHost::kDevice, 4, "Ethernet");
  EXPECT_EQ(other.read().ports.size(), 4);
}

TEST(Drivers, TheManagementDeviceOfAMultiPlaneCardIsOnlyListed) {
  const MadeUpHost host;
  host.add_device(MadeUpHost::kCard, "smi0");
  add_ports(host, MadeUpHost::kDevice, 2, "InfiniBand");
  add_ports(host, MadeUpHost::kCard + "infiniband/smi0/", 4, "InfiniBand");
  EXPECT_FALSE(test::is_only_listed(host.options, "smi0"));
  host.set("hw_counters/out_of_buffer", 0);
  EXPECT_TRUE(test::is_only_listed(host.options, "smi0"));
  EXPECT_FALSE(test::is_only_listed(host.options, "dev0"));
}

TEST(Drivers, DevIdCountsOnlyWhereDevPortSaysNothing) {
  for (const auto& [dev_port, dev_id] : {std::pair{"1", "0x5"}, {"0", "0x1"}}) {
    MadeUpHost host("mlx4_core");
    add_ports(host, MadeUpHost::kDevice, 2, "InfiniBand");
    host.tree.write(MadeUpHost::kCard + "net/ib1/dev_port", dev_port);
    host.tree.write(MadeUpHost::kCard + "net/ib1/dev_id", dev_id);
    EXPECT_EQ(host.read().ports.at(1).netdev.value().name, "ib1");
  }
}

TEST(Drivers, EachNamesItsCompletionVectorsInItsOwnWay) {
  for (const std::string name :
       {"mlx5_comp3@pci:0000:01:00.0", "mlx4-3@0000:01:00.0", "bnxt_re-nq-3@pci:0000:01:00.0",
        "bnxt_qplib_nq-3", "irdma-0000:01:00.0-CEQ-3", "efa-comp-3@pci:0000:01:00.0", "hfi1_0 kctxt3"}) {
    EXPECT_EQ(test::interrupt_table("CPU0\n 41: 7 PCI-MSI " + name).vectors.size(), 1) << name;
  }
}

TEST(Drivers, AFecModeThatIsNotKnownIsNotOff) {
  const std::pair<std::uint32_t, std::string> cases[] = {{ETHTOOL_FEC_NONE, ""},
                                                         {ETHTOOL_FEC_AUTO, ""},
                                                         {ETHTOOL_FEC_OFF, "off"},
                                                         {ETHTOOL_FEC_AUTO | ETHTOOL_FEC_RS, "rs"}};
  for (const auto& [active, name] : cases) {
    KernelAnswer settings;
    kernel::parse_fec(active, settings);
    EXPECT_EQ(settings["fec"], name);
  }
}

TEST(Drivers, Mlx4sErrorCountsWrap) {
  MadeUpHost host("mlx4_core");
  host.tree.write("ethtool/eth0.txt", "rx_fifo_errors: 4294967295\nrx_crc_errors: 4294967295\n");
  host.read();
  host.tree.write("ethtool/eth0.txt", "rx_fifo_errors: 1\nrx_crc_errors: 2\n");
  const Signals signals = host.port().signals;
  EXPECT_EQ(signals[Signal::receive_discards], 4294967297);
  EXPECT_EQ(signals[Signal::physical_errors], 4294967298);
}

TEST(Drivers, BnxtCountsLostReadResponsesAndShowsARegisterAmongItsCounters) {
  MadeUpHost host("bnxt_en");
  host.set("hw_counters/missing_resp", 3);
  EXPECT_EQ(host.signal(Signal::loss), 3);
  EXPECT_TRUE(is_gauge("db_fifo_register"));
}

}  // namespace
}  // namespace rdmawatch::host
