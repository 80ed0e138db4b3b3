#include "exporter/node/schedule/mesh.h"

#include <fmt/format.h>

#include <algorithm>

#include "probes/common/base/file.h"
#include "probes/common/base/text.h"

namespace rdmawatch::schedule {
namespace {

// Looking up every name of a long list on every node would flood the name server.
constexpr std::size_t kMostNamesToResolve = 64;
// How many members one refresh may ask and pass over before it settles for fewer peers.
constexpr int kMostPassedOver = 32;
constexpr Duration kRecheckGroupAfter = std::chrono::hours(1);
// The wait doubles up to this, since an exporter that has just started may not know its ports yet.
constexpr Duration kRecheckPortsAfter = std::chrono::minutes(10);

// "node7" and "node7.example.org" are one host; "node7.a.example" and "node7.b.example" are not.
bool same_host_name(std::string_view one, std::string_view other) {
  if (one.size() > other.size()) std::swap(one, other);
  return one == other || (one.find('.') == std::string_view::npos && split(other, '.').front() == one);
}

Counterpart counterpart_of(const peer::PortDescription& remote, const std::string& own_name, TimePoint now) {
  Counterpart counterpart{remote.board.value_or(""), *remote.settings};
  for (const peer::Reach& reach : remote.reaches.value_or(std::vector<peer::Reach>())) {
    if (reach.peer == own_name) continue;
    counterpart.fails_with_others |= !reach.answered;
    counterpart.reached_others = std::min(counterpart.reached_others.value_or(now), now - reach.age);
  }
  if (counterpart.fails_with_others) counterpart.reached_others.reset();
  return counterpart;
}

void match_ports(Peer& peer, const peer::Description& self, TimePoint now) {
  if (!peer.description) return;
  for (const peer::PortDescription& port : self.ports) {
    const auto remote = peer::match_port(port, self, *peer.description);
    if (remote) peer.counterparts[port.id] = remote->id;
    if (remote && remote->active && remote->settings && !peer.failure)
      peer.state.counterparts[port.id] = counterpart_of(*remote, self.node, now);
    if (remote && port.fabric.empty() && port.rail.empty() && !peer::share_a_subnet(port, *remote))
      peer.guessed.insert(port.id);
    if (port.active) ++(remote ? peer.state.matched_ports : peer.state.unmatched_ports);
  }
}

// A peer's name is a Prometheus label value, so it must be short, unique and different from kLoopback.
void make_names_distinct(std::vector<Peer>& peers) {
  std::set<std::string> taken{std::string(kLoopback), ""};
  for (Peer& peer : peers) {
    std::string& name = peer.state.name;
    if (name.size() > http::kLongestName || !taken.insert(name).second) name = peer.state.address;
  }
}

}  // namespace

peer::Description describe_host(const HostState& host, const Settings& settings,
                                const std::string& instance) {
  peer::Description self{.node = settings.node, .instance = instance, .group = settings.peers.group};
  for (const PortView& view : ports_of(host)) {
    const PortSettings stated = settings.of(view.id());
    peer::PortDescription& port = self.ports.emplace_back(view.describe());
    port.fabric = stated.fabric.value_or("");
    port.rail = stated.rail.value_or("");
    // The settings of hundreds of ports would not fit a control message.
    constexpr std::size_t kMostWithSettings = 32;
    if (self.ports.size() > kMostWithSettings) port.settings.reset();
  }
  return self;
}

Mesh::Mesh(Network network, std::shared_ptr<const peer::Keyring> keyring, Clock& clock, int own_port)
    : network_(std::move(network)),
      keyring_(std::move(keyring)),
      clock_(clock),
      own_port_(own_port),
      discovery_(network_.resolve) {}

void Mesh::find_self(const std::string& node) {
  const std::vector<std::string> own = network_.own_addresses();
  const auto is_own = [&own](const std::string& ip) { return std::ranges::find(own, ip) != own.end(); };
  const auto resolves_here = [&](const std::string& name) {
    return ring_.members().size() <= kMostNamesToResolve &&
           std::ranges::any_of(network_.resolve(name).value_or(std::vector<std::string>()), is_own);
  };
  selves_.clear();
  for (const peer::Member& member : ring_.members()) {
    const std::string& host = member.address.host;
    if (member.name == node ||
        (member.address.port == own_port_ &&
         (member.address.is_numeric() ? is_own(host)
                                      : same_host_name(host, lower(node)) || resolves_here(host)))) {
      selves_.insert(member.address);
    }
  }
}

Peer Mesh::ask(const peer::Member& member, const std::stop_token& stop) {
  const std::string address = member.address.text();
  const auto known = view();
  const auto before =
      std::ranges::find(known->peers, address, [](const Peer& peer) { return peer.state.address; });
  Peer peer;
  if (before != known->peers.end()) {
    peer = {.channel = before->channel,
            .description = before->description,
            .has_had_ports = before->has_had_ports};
  } else {
    peer.channel = std::make_shared<peer::Channel>(network_.connect(member.address), keyring_);
  }
  if (auto description = peer.channel->describe(stop)) {
    peer.has_had_ports |= !description->ports.empty();
    peer.description = std::move(*description);
  } else {
    peer.failure = description.error();
  }
  const std::string unnamed = member.address.port == peer::kDefaultPort ? member.address.host : address;
  peer.state = {.name = peer.description      ? peer.description->node
                        : member.name.empty() ? unnamed
                                              : member.name,
                .address = address,
                .reachable = !peer.failure,
                .problem = peer.failure ? peer.failure->detail : ""};
  return peer;
}

std::vector<Peer> Mesh::choose(const peer::Description& self, const PeerSettings& settings,
                               const std::stop_token& stop) {
  const TimePoint now = clock_.now();
  std::erase_if(passed_over_,
                [now](const auto& entry) { return now - entry.second.until > kRecheckPortsAfter; });
  const auto is_passed_over = [&](const http::Address& address) {
    const auto entry = passed_over_.find(address);
    return entry != passed_over_.end() && now < entry->second.until;
  };
  // So that a DaemonSet may run on nodes with no card too.
  has_had_ports_ |= !self.ports.empty();
  if (!has_had_ports_) return {};
  const http::Address place = selves_.empty() ? http::Address{lower(self.node), own_port_} : *selves_.begin();
  std::vector<Peer> peers;
  int passed = 0;
  ring_.after(place, settings.count, [&](const peer::Member& member) {
    if (selves_.contains(member.address) || is_passed_over(member.address) || passed >= kMostPassedOver ||
        (!member.group.empty() && member.group != self.group) || stop.stop_requested()) {
      return false;
    }
    Peer peer = ask(member, stop);
    if (peer.description && peer.description->instance == self.instance) {
      selves_.insert(member.address);
      return false;
    }
    const bool in_other_group = peer.description && peer.description->group != self.group;
    if (in_other_group || (peer.description && !peer.has_had_ports)) {
      auto& [since, until] = passed_over_.try_emplace(member.address, PassedOver{now, now}).first->second;
      until =
          now + (in_other_group ? kRecheckGroupAfter : std::min<Duration>(now - since, kRecheckPortsAfter));
      ++passed;
      return false;
    }
    match_ports(peer, self, clock_.now());
    peers.push_back(std::move(peer));
    return true;
  });
  return peers;
}

void Mesh::refresh(const peer::Description& self, const PeerSettings& settings, const std::stop_token& stop) {
  auto listing = discovery_.list(settings.sources);
  if (listing.problem.empty()) {
    problems_.resolve("list", "the peer list can be read again");
  } else {
    problems_.report("list", listing.problem, listing.problem + "; keeping the last peer list");
  }
  if (peer::Ring ring(std::move(listing.members)); ring.members() != ring_.members()) {
    ring_ = std::move(ring);
    find_self(self.node);
  }
  View next{.peers = choose(self, settings, stop)};
  // Keep the old view if stopping or out of file descriptors, since every peer would look unreachable.
  if (stop.stop_requested() || is_out_of_files()) return;
  make_names_distinct(next.peers);
  next.overview = {.enabled = true,
                   .listed = static_cast<int>(ring_.members().size() - selves_.size()),
                   .discovery_ok = listing.problem.empty(),
                   .bulk = settings.bulk};
  for (const Peer& peer : next.peers) next.overview.chosen.push_back(peer.state);
  view_.set(std::move(next));
}

}  // namespace rdmawatch::schedule
