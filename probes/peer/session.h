#pragma once

#include "probes/peer/channel.h"
#include "probes/traffic/loopback.h"

namespace rdmawatch::peer {

struct PortPair {
  traffic::Placement local;
  PortId remote;
};

struct SessionPlan {
  std::vector<PortPair> pairs;
  traffic::Workload workload;
  traffic::Timing timing;
  bool bulk = true;
};

struct RemoteRun {
  traffic::Run run;
  std::vector<ceiling::Capacity> capacities;  // the peer's, by pair
  std::optional<Aftermath> aftermath;         // absent if the peer did not answer afterwards
};

// Connected queue pairs to a peer, and the peer's permission to use them once.
class Session {
 public:
  static Attempt<std::unique_ptr<Session>> open(const traffic::Context& context, Channel& channel,
                                                SessionPlan plan);
  // Gives the peer its ports back if run() was never called.
  ~Session();

  RemoteRun run();

 private:
  Session(traffic::Context context, Channel& channel, SessionPlan plan);
  Attempt<void> connect();

  traffic::Context context_;
  Channel& channel_;
  SessionPlan plan_;
  verbs::NumaPin pin_;
  std::vector<traffic::Endpoint> initiators_;
  OpenReply reply_;
};

}  // namespace rdmawatch::peer
