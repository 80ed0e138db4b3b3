#pragma once

#include <nlohmann/json.hpp>

#include "exporter/diagnosis/finding.h"

namespace rdmawatch {

// The one form of a finding in `check`, the status API and `explain`.
inline nlohmann::ordered_json finding_json(const Finding& finding) {
  using Json = nlohmann::ordered_json;
  nlohmann::ordered_json json{{"cause", name_of(finding.cause)},
                              {"severity", name_of(finding.severity)},
                              {"device", finding.device},
                              {"port", finding.port ? Json(*finding.port) : Json()},
                              {"peer", finding.peer},
                              {"summary", finding.summary},
                              {"evidence", finding.evidence},
                              {"advice", finding.advice},
                              {"blame", name_of(finding.blame())}};
  if (!finding.settings.empty()) json["settings"] = finding.settings;
  return json;
}

}  // namespace rdmawatch
