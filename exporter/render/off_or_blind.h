#pragma once

#include <string>
#include <vector>

#include "exporter/model/status.h"

namespace rdmawatch::render {

inline constexpr const char* kOffOrBlind = "Off or blind";

// What the node's set-up keeps it from seeing, each with the setting that mends it. Nodes that are set up
// alike get the same sentences.
std::vector<std::string> off_or_blind(const Status& status);

}  // namespace rdmawatch::render
