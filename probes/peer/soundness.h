#pragma once

#include "probes/peer/session.h"

namespace rdmawatch::peer {

// Skips a run whose figure or failure may be the work of other traffic, or of a busy CPU at this end.
Attempt<void> check_sound(const RemoteRun& outcome, const Interference& near, bool bulk, bool software);

}  // namespace rdmawatch::peer
