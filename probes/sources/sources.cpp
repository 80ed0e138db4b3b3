#include <algorithm>

#include "probes/sources/source.h"

namespace rdmawatch::host {

SourceCode sysfs_source();
SourceCode ethtool_source();
SourceCode address_source();
SourceCode pcie_source();
SourceCode interrupt_source();
SourceCode function_source();
SourceCode roce_default_source();
SourceCode temperature_source();
SourceCode devlink_source();
SourceCode module_source();
SourceCode kernel_log_source();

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
       .reads = "each port's IP addresses and GIDs, and its place in a bond",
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
      {.name = "roce_defaults",
       .reads = "ECN and the default traffic class, where the driver shows them",
       .config_key = "collector.roce_defaults",
       .period = 5min,
       .code = roce_default_source()},
      {.name = "temperature",
       .reads = "each card's temperature",
       .config_key = "collector.temperature",
       .period = 1min,
       .code = temperature_source()},
      {.name = "devlink",
       .reads = "devlink's health reporters",
       .config_key = "collector.devlink",
       .scope = Scope::host,
       .period = 1s,
       .code = devlink_source()},
      {.name = "modules",
       .reads = "the transceivers",
       .config_key = "collector.modules",
       .scope = Scope::host,
       .period = 30s,
       .essential = true,
       .gathered = true,
       .privilege = "CAP_NET_ADMIN",
       .code = module_source()},
      {.name = "kernel_log",
       .reads = "the kernel log",
       .config_key = "collector.kernel_log",
       .scope = Scope::host,
       .period = 1s,
       .essential = true,
       .gathered = true,
       .privilege = "CAP_SYSLOG",
       .code = kernel_log_source()},
  };
  return *table;
}

std::string flag_against(std::string_view source) {
  std::string flag = "--no-collector." + std::string(source);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

}  // namespace rdmawatch::host
