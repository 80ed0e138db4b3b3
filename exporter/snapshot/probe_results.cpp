#include "exporter/snapshot/probe_results.h"

namespace rdmawatch {

std::string_view name_of(Probe probe) {
  constexpr std::array<std::string_view, 7> kNames{
      "latency", "message_rate", "message_rate_plain", "read_small", "write", "read", "all_ports"};
  return kNames.at(static_cast<std::size_t>(probe));
}

}  // namespace rdmawatch
