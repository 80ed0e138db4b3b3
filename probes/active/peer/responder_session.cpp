#include "probes/active/peer/responder_session.h"

#include <fmt/format.h>

#include <algorithm>

#include "probes/active/traffic/engine.h"

namespace rdmawatch::peer {

Attempt<void> Responder::Session::enrol(const std::shared_ptr<SessionCounts>& into, int most,
                                        int most_on_a_device) {
  const std::scoped_lock lock(into->mutex);
  const bool crowded = std::ranges::any_of(devices, [&](const std::string& device) {
    return into->by_device.contains(device) && into->by_device[device] >= most_on_a_device;
  });
  if (crowded || into->sessions >= most) {
    return fail(Reason::declined,
                fmt::format("it has its limit of {} sessions, or {} on one device", most, most_on_a_device));
  }
  ++into->sessions;
  for (const std::string& device : devices) ++into->by_device[device];
  counts = into;
  return {};
}

Attempt<void> Responder::Session::keep_receiving(Clock& clock) try {
  std::vector<const traffic::Endpoint*> ends;
  ends.reserve(targets.size());
  for (const traffic::Endpoint& target : targets) ends.push_back(&target);
  // If this fails, so do the caller's sends.
  receiver = std::jthread([ends, &clock](const std::stop_token& over) {
    traffic::run_engine(ends, {}, clock, {.release = over});
  });
  return {};
} catch (const std::system_error&) {
  return fail(Reason::no_resources, "it cannot start a thread");
}

Responder::Session::~Session() {
  receiver = {};
  load.reset();
  paths.reset();
  standing_target.reset();
  targets.clear();
  grant.reset();
  leave();
}

void Responder::Session::leave() {
  if (!counts) return;
  const std::scoped_lock lock(counts->mutex);
  --counts->sessions;
  for (const std::string& device : devices) {
    if (--counts->by_device[device] == 0) counts->by_device.erase(device);
  }
}

}  // namespace rdmawatch::peer
