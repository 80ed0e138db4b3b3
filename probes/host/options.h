#pragma once

#include <set>
#include <string>

namespace rdmawatch::host {

// Where and what to read. Patterns are RE2 regular expressions that match anywhere in a name,
// already checked; an empty one is not applied.
struct ReadOptions {
  std::string sysfs = "/sys";
  std::string procfs = "/proc";
  std::string ethtool_folder;  // empty: ask the kernel
  std::string device_include;
  std::string device_exclude;
  std::string ethtool_include;
  std::string ethtool_exclude;
  std::set<std::string, std::less<>> sources_off;
  bool vf_counters = false;
  std::string pcie_settings_file;
  std::string gathered_folder;  // where `rdmawatch gather` writes

  bool operator==(const ReadOptions&) const = default;
};

}  // namespace rdmawatch::host
