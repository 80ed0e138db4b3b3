#include <fmt/format.h>

#include "exporter/cli/commands.h"
#include "probes/common/base/text.h"
#include "probes/passive/pcie/saved_pcie.h"

namespace rdmawatch::cli {

int save_pcie(const config::Origin& origin, const std::string& file) {
  const auto count = config::load(origin).and_then(
      [&file](const config::Config& config) { return host::save_pcie_settings(config.reading.sysfs, file); });
  if (!count) return complain(count.error());
  fmt::print("Saved the settings of {}.\n", counted(*count, "PCI function"));
  return 0;
}

}  // namespace rdmawatch::cli
