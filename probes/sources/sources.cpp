#include "probes/sources/source.h"

namespace rdmawatch::host {

SourceCode sysfs_source();
SourceCode ethtool_source();
SourceCode address_source();
SourceCode pcie_source();
SourceCode interrupt_source();
SourceCode function_source();

std::span<const Source> all_sources() {
  using namespace std::chrono_literals;
  // Never destroyed: a thread that was stuck in a driver may wake during exit.
  static const auto* const table = new std::vector<Source>{
      {.name = "sysfs",
       .reads = "port states, netdev states and the counter files",
       .least_depth = Depth::use,
       .code = sysfs_source()},
      {.name = "ethtool",
       .reads = "ethtool counters and settings",
       .config_key = "collector.ethtool.enabled",
       .least_depth = Depth::probe,
       .needs_rtnl = true,
       .essential = true,
       .code = ethtool_source()},
      {.name = "addresses",
       .reads = "the IP addresses of each port's netdev, and its place in a bond",
       .period = 10s,
       .needs_rtnl = true,
       .code = address_source()},
      {.name = "pcie",
       .reads = "the PCIe path",
       .config_key = "collector.pcie",
       .essential = true,
       .privilege = "CAP_SYS_ADMIN",
       .code = pcie_source()},
      {.name = "interrupts",
       .reads = "interrupt counts",
       .config_key = "collector.interrupts",
       .scope = Scope::host,
       .code = interrupt_source()},
      {.name = "functions",
       .reads = "which PCI functions have their RDMA device elsewhere",
       .scope = Scope::host,
       .code = function_source()},
  };
  return *table;
}

}  // namespace rdmawatch::host
