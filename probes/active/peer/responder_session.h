#pragma once

#include <set>
#include <thread>

#include "probes/active/peer/responder.h"

namespace rdmawatch::peer {

// Counts sessions from admission until their last verbs object is gone.
struct Responder::SessionCounts {
  std::mutex mutex;
  int sessions = 0;
  std::map<std::string, int> by_device;
};

// What a responder holds for one caller.
struct Responder::Session {
  std::shared_ptr<SessionCounts> counts;  // set once the session is counted
  std::set<std::string> devices;
  TimePoint opened;
  TimePoint expires;
  std::unique_ptr<Grant> grant;
  std::vector<traffic::Endpoint> targets;
  std::jthread receiver;  // for a probe that sends
  std::unique_ptr<Load> load;
  std::unique_ptr<PathResponder> paths;
  // Set for a standing session. One of latency probes has its target in `standing_target`.
  std::optional<traffic::Placement> standing;
  std::optional<verbs::UntilLost<traffic::Endpoint>> standing_target;

  ~Session();

  Attempt<void> enrol(const std::shared_ptr<SessionCounts>& into, int most, int most_on_a_device);
  void leave();
  Attempt<void> keep_receiving(Clock& clock);
};

}  // namespace rdmawatch::peer
