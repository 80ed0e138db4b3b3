#pragma once

#include <span>

#include "exporter/diagnosis/finding.h"

namespace rdmawatch::diagnosis {

// Those that have not ended, one for each cause and subject. While a silenced finding holds, what follows
// from it is silenced too: its alert no longer fires, and so can no longer inhibit theirs.
std::vector<Silence> silences_in_force(std::span<const Silence> stated, WallTime now,
                                       const Findings& findings);

// A finding that one of them covers becomes info, and says why.
void apply_silences(std::span<const Silence> in_force, Findings& findings);

}  // namespace rdmawatch::diagnosis
