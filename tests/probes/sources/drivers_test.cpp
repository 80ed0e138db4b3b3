// What real drivers show, as their source has it.
#include <gmock/gmock.h>
#include <linux/ethtool.h>

#include "probes/host/catalog.h"
#include "probes/host/kernel_net.h"
#include "tests/probes/sources/made_up_host.h"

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

TEST(Drivers, InSwitchdevModeOnlyThePortWithTheCableIsRead) {
  MadeUpHost host;
  add_ports(host, MadeUpHost::kDevice, 10, "Ethernet");
  EXPECT_THAT(host.read().ports, testing::ElementsAre(testing::Field(&PortReading::number, 1)));

  std::filesystem::remove_all(host.tree.path(MadeUpHost::kPort + "gid_attrs"));
  host.tree.write(MadeUpHost::kCard + "net/a_guest/phys_port_name", "c1pf0vf0\n");
  host.tree.write(MadeUpHost::kCard + "net/eth0/phys_port_name", "p0\n");
  const DeviceReading without_roce = host.read();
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
  EXPECT_TRUE(is_level("db_fifo_register"));
}

}  // namespace
}  // namespace rdmawatch::host
