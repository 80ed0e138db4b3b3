#pragma once

#include <vector>

#include "probes/traffic/layout.h"
#include "probes/traffic/placement.h"
#include "probes/verbs/memory.h"
#include "probes/verbs/queue_pair.h"

namespace rdmawatch::traffic {

enum class Role { initiator, target };

// What the other end needs in order to connect.
struct EndpointAddress {
  verbs::PortAddress port;
  std::vector<verbs::QueuePairAddress> queue_pairs;
  std::uint64_t buffer = 0;  // a target's only: an initiator grants no access
  std::uint32_t key = 0;
};

// One end of a workload on one port: a protection domain of its own, a buffer and queue pairs.
class Endpoint {
 public:
  static Attempt<Endpoint> create(verbs::Library& library, const Placement& placement, Role role,
                                  const Workload& workload, const Layout& layout);
  // The other end of a loopback, on the device that this one has open.
  Attempt<Endpoint> create_target() const;

  EndpointAddress address() const;
  Attempt<void> connect(const EndpointAddress& remote, const verbs::Route& route);
  // False if this is the end that data flows to, and not all of it is there.
  bool data_intact() const;

  const PortId& port() const { return placement_.port; }
  const Workload& workload() const { return workload_; }
  const verbs::Route& route() const { return route_; }
  ibv_cq* completions() const { return completions_.get(); }
  ibv_qp* queue_pair(std::size_t index) const { return pairs_[index].handle.get(); }

  // Writes the requests of one queue pair, chained in lists. Both spans have the workload's depth.
  void build_requests(std::size_t index, std::span<ibv_send_wr> requests, std::span<ibv_sge> pieces) const;

 private:
  Endpoint(std::shared_ptr<const verbs::Port> port, Placement placement, Role role, const Workload& workload,
           const Layout& layout, verbs::Pages pages);
  static Attempt<Endpoint> create_on(std::shared_ptr<const verbs::Port> port, const Placement& placement,
                                     Role role, const Workload& workload, const Layout& layout);
  Attempt<void> allocate();
  bool is_source() const { return (role_ == Role::initiator) == (workload_.operation == Operation::write); }

  Placement placement_;
  Role role_;
  Workload workload_;
  Layout layout_;
  verbs::Route route_;
  EndpointAddress remote_;
  // Each of these depends on those above it, and so is destroyed before them.
  std::shared_ptr<const verbs::Port> port_;
  verbs::Pages pages_;
  verbs::Handle<ibv_pd> domain_;
  verbs::Handle<ibv_mr> region_;
  verbs::Handle<ibv_cq> completions_;
  std::vector<verbs::QueuePair> pairs_;
};

}  // namespace rdmawatch::traffic
