#pragma once

#include <set>

#include "exporter/node/schedule/ports.h"
#include "probes/active/peer/channel.h"
#include "probes/common/base/log.h"

namespace rdmawatch::schedule {

// One chosen peer, as it was at the last refresh.
struct Peer {
  PeerState state;
  std::shared_ptr<peer::Channel> channel;
  std::optional<peer::Description> description;  // the last one received
  std::optional<Failure> failure;                // of the last request for a description
  bool has_had_ports = false;                    // one that loses them all stays chosen
  std::map<PortId, PortId> counterparts;         // local port to remote port
  // Local ports that were paired by name alone, without a shared subnet or a configured fabric or rail.
  std::set<PortId> guessed;
};

// Name resolution and connections, replaceable in tests.
struct Network {
  peer::Resolver resolve = http::resolve;
  peer::Dial connect = peer::http_transport;
  std::function<std::vector<std::string>()> own_addresses = http::local_addresses;
};

peer::Description describe_host(const HostState& host, const Settings& settings, const std::string& instance);

// Chooses and tracks the few peers that this node probes. One thread refreshes; any thread may read.
class Mesh {
 public:
  struct View {
    PeerOverview overview;
    std::vector<Peer> peers;
  };

  Mesh(Network network, std::shared_ptr<const peer::Keyring> keyring, Clock& clock, int own_port);

  // Rereads the peer list, chooses peers, and asks each chosen peer about its ports.
  void refresh(const peer::Description& self, const PeerSettings& settings, const std::stop_token& stop);
  std::shared_ptr<const View> view() const { return view_.get(); }

 private:
  struct PassedOver {
    TimePoint since;
    TimePoint until;
  };

  void find_self(const std::string& node);
  Peer ask(const peer::Member& member, const std::stop_token& stop);
  std::vector<Peer> choose(const peer::Description& self, const PeerSettings& settings,
                           const std::stop_token& stop);

  Network network_;
  std::shared_ptr<const peer::Keyring> keyring_;
  Clock& clock_;
  int own_port_;
  peer::Discovery discovery_;
  peer::Ring ring_;
  std::set<http::Address> selves_;
  std::map<http::Address, PassedOver> passed_over_;  // nodes in other groups, or with no port
  bool has_had_ports_ = false;
  Current<View> view_{{}};
  log::Problems problems_;
};

}  // namespace rdmawatch::schedule
