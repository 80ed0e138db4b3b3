#include "exporter/model/status.h"

#include <fmt/format.h>

#include <algorithm>
#include "probes/common/base/text.h"

namespace rdmawatch {

std::string Status::ports_up_text() const {
  return fmt::format("{} of {} up", std::ranges::count_if(ports, &PortStatus::is_up),
                     counted(ports.size(), "port"));
}

long Status::count_silenced() const {
  return std::ranges::count_if(findings, [](const Finding& one) { return one.silenced.has_value(); });
}

}  // namespace rdmawatch
