#pragma once

#include <vector>

#include "probes/active/traffic/gpu_memory.h"
#include "probes/active/traffic/layout.h"
#include "probes/active/traffic/placement.h"
#include "probes/active/verbs/memory.h"
#include "probes/active/verbs/queue_pair.h"

namespace rdmawatch::traffic {

enum class Role { initiator, target };

// What the other end needs in order to connect.
struct EndpointAddress {
  verbs::PortAddress port;
  std::vector<verbs::QueuePairAddress> queue_pairs;
  std::uint64_t buffer = 0;  // only from an end that is written to or read from
  std::uint32_t key = 0;
};

// A ring of work requests, chained in lists. Built once and posted repeatedly.
template <typename Request>
struct Ring {
  std::vector<Request> requests;
  std::vector<ibv_sge> pieces;
  std::uint32_t list = 1;
};

// How to post on one queue pair with the ibv_wr_* calls.
struct WrTarget {
  ibv_qp_ex* pair = nullptr;  // null if it takes only ibv_post_send
  ibv_ah* address = nullptr;  // this and the rest are for SRD, where each request names its destination
  verbs::QueuePairAddress remote;
};

// One end of a workload on one port: a protection domain of its own, a buffer and queue pairs.
class Endpoint {
 public:
  // Adapts the workload to what the card can do; workload() gives the result.
  static Attempt<Endpoint> create(verbs::Library& library, const Placement& placement, Role role,
                                  const Workload& workload, const Layout& layout);
  // Creates the other end of a loopback, sharing this endpoint's open device.
  Attempt<Endpoint> create_target() const;

  EndpointAddress address() const;
  Attempt<verbs::Route> route_to_itself() const;
  // Also posts the whole receive ring, so that the first send finds a receive.
  Attempt<void> connect(const EndpointAddress& remote, const verbs::Route& route);
  // False if this end receives data and its buffer does not hold the full expected pattern.
  bool data_intact() const;

  const PortId& port() const { return placement_.port; }
  const Workload& workload() const { return workload_; }
  const verbs::Route& route() const { return route_; }
  const Placement& placement() const { return placement_; }
  const std::shared_ptr<const verbs::OpenPort>& open_port() const { return port_; }
  verbs::Library& library() const { return port_->library; }
  bool posts() const { return role_ == Role::initiator || workload_.duplex; }
  bool receives() const { return serves() && workload_.operation == Operation::send; }
  // Whether inline data was requested and the adapter accepts this size.
  bool inlines() const { return may_inline() && pairs_.front().inline_limit >= workload_.size; }
  // "dma-buf" or "peermem"; empty for host memory.
  std::string_view gpu_registration() const { return gpu_registration_; }
  std::span<const verbs::Handle<ibv_cq>> completions() const { return completions_; }
  ibv_comp_channel* channel() const { return channel_.get(); }  // null when polling
  ibv_qp* queue_pair(std::size_t index) const { return pairs_[index].handle.get(); }
  WrTarget wr_target(std::size_t index) const {
    return {pairs_[index].extended, destination_.get(), remote_.queue_pairs[index]};
  }

  // The rings for queue pair `index`. Each request's wr_id is that index.
  Ring<ibv_send_wr> send_ring(std::size_t index) const;
  Ring<ibv_recv_wr> receive_ring(std::size_t index) const;

 private:
  Endpoint(std::shared_ptr<const verbs::OpenPort> port, Placement placement, Role role,
           const Workload& workload, const Layout& layout, verbs::Pages pages);
  static Attempt<Endpoint> create_on(std::shared_ptr<const verbs::OpenPort> port, const Placement& placement,
                                     Role role, const Workload& workload, const Layout& layout);
  Attempt<void> allocate();
  Result<ibv_mr*> register_dmabuf(bool data_direct, unsigned access) const;
  Attempt<ibv_mr*> register_gpu_buffer(unsigned access);
  Attempt<void> register_buffer(unsigned access);
  verbs::QueuePairShape shape(unsigned remote_access) const;
  Attempt<void> check_adapter() const;
  Attempt<void> add_completion_queue(std::uint32_t entries);
  // The CPU copies inline data, and cannot read GPU memory.
  bool may_inline() const { return workload_.inline_data && !gpu_buffer_; }
  // The address that the adapter uses for this byte, which differs with a GPU buffer.
  std::uint64_t address_of(const std::byte& place) const;
  bool serves() const { return role_ == Role::target || workload_.duplex; }
  bool is_source() const { return workload_.operation == Operation::read ? serves() : posts(); }
  bool is_sink() const { return workload_.operation == Operation::read ? posts() : serves(); }
  // In duplex these are the buffer's two halves; otherwise an end has only one of them.
  std::span<std::byte> source() const { return pages_.bytes().first(layout_.bytes()); }
  std::span<std::byte> sink() const { return pages_.bytes().last(layout_.bytes()); }
  std::uint32_t share() const { return layout_.slots / workload_.queue_pairs; }
  std::uint32_t send_ring_length() const;
  std::uint32_t receive_depth() const;
  std::size_t offset_of(std::size_t index, std::size_t at) const;

  Placement placement_;
  Role role_;
  Workload workload_;
  Layout layout_;
  verbs::Route route_;
  EndpointAddress remote_;
  std::string_view gpu_registration_;
  // Each member below depends on the ones above it, and so is destroyed before them.
  std::shared_ptr<const verbs::OpenPort> port_;
  verbs::Pages pages_;  // with a GPU, the host copy used to fill and check the GPU buffer
  std::unique_ptr<GpuBuffer> gpu_buffer_;
  verbs::Handle<ibv_pd> domain_;
  verbs::Handle<ibv_ah> destination_;  // for SRD
  verbs::Handle<ibv_mr> region_;
  verbs::Handle<ibv_comp_channel> channel_;
  std::vector<verbs::Handle<ibv_cq>> completions_;
  std::vector<verbs::QueuePair> pairs_;
};

}  // namespace rdmawatch::traffic
