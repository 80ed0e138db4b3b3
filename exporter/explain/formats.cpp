#include <array>

#include "exporter/explain/explain.h"
#include "exporter/explain/paste.h"

namespace rdmawatch::explain {

// Each is defined in the file of its name.
using Reader = Result<void>(std::span<const Line> lines, Paste& paste);
Reader read_perftest, read_lspci, read_verbs_ports, read_iblinkinfo, read_mlnx_tune, read_ethtool;

namespace {

struct Format {
  std::string_view name;  // in messages and --help
  Reader* read;
};

constexpr auto kFormats = std::to_array<Format>({
    {"perftest", read_perftest},
    {"lspci -vv", read_lspci},
    {"ibv_devinfo, ibstat, ibstatus", read_verbs_ports},
    {"iblinkinfo", read_iblinkinfo},
    {"mlnx_tune", read_mlnx_tune},
    {"ethtool -S", read_ethtool},
});

}  // namespace

Result<void> read_formats(std::span<const Line> lines, Paste& paste) {
  for (const Format& format : kFormats) RDMAWATCH_TRY(format.read(lines, paste));
  return {};
}

std::string format_names() {
  std::string names;
  for (const Format& format : kFormats) {
    if (!names.empty()) names += &format == &kFormats.back() ? " or " : ", ";
    names += format.name;
  }
  return names;
}

}  // namespace rdmawatch::explain
