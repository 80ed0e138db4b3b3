#include "probes/traffic/endpoint.h"

namespace rdmawatch::traffic {

Endpoint::Endpoint(std::shared_ptr<const verbs::Port> port, Placement placement, Role role,
                   const Workload& workload, const Layout& layout, verbs::Pages pages)
    : placement_(std::move(placement)),
      role_(role),
      workload_(workload),
      layout_(layout),
      port_(std::move(port)),
      pages_(std::move(pages)) {}

Attempt<Endpoint> Endpoint::create(verbs::Library& library, const Placement& placement, Role role,
                                   const Workload& workload, const Layout& layout) {
  auto port = verbs::open_port(library, placement.port, placement.path);
  RDMAWATCH_TRY(port);
  return create_on(std::move(*port), placement, role, workload, layout);
}

Attempt<Endpoint> Endpoint::create_target() const {
  return create_on(port_, placement_, Role::target, workload_, layout_);
}

Attempt<Endpoint> Endpoint::create_on(std::shared_ptr<const verbs::Port> port, const Placement& placement,
                                      Role role, const Workload& workload, const Layout& layout) {
  auto pages = verbs::Pages::map(layout.bytes(), placement.numa_node);
  RDMAWATCH_TRY(pages);
  Endpoint endpoint(std::move(port), placement, role, workload, layout, std::move(*pages));
  if (endpoint.is_source()) fill_pattern(endpoint.pages_.bytes(), layout);
  RDMAWATCH_TRY(endpoint.allocate());
  return endpoint;
}

Attempt<void> Endpoint::allocate() {
  verbs::Library& library = port_->library;
  const std::string where = port().name();
  const bool target = role_ == Role::target;
  const unsigned remote_access = !target ? 0 : is_source() ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
  // Without relaxed ordering some CPUs halve a card's bandwidth. Adapters that lack it ignore the flag.
  const unsigned access =
      remote_access | (is_source() ? 0 : IBV_ACCESS_LOCAL_WRITE) | IBV_ACCESS_RELAXED_ORDERING;
  const std::uint32_t depth = target ? 1 : workload_.depth;

  auto domain = verbs::own(library, library.alloc_pd(port_->context.get()), where, "ibv_alloc_pd");
  RDMAWATCH_TRY(domain);
  domain_ = std::move(*domain);
  auto region =
      verbs::own(library, library.reg_mr(domain_.get(), pages_.bytes().data(), layout_.bytes(), access),
                 where, "ibv_reg_mr");
  RDMAWATCH_TRY(region);
  region_ = std::move(*region);
  // Room for every request, because after an error even unsignaled ones complete.
  auto completions = verbs::own(
      library, library.create_cq(port_->context.get(), static_cast<int>(depth * workload_.queue_pairs)),
      where, "ibv_create_cq");
  RDMAWATCH_TRY(completions);
  completions_ = std::move(*completions);

  const verbs::QueuePairShape shape{.depth = depth,
                                    .inline_bytes = !target && workload_.inline_data ? workload_.size : 0,
                                    .remote_access = remote_access};
  while (pairs_.size() < workload_.queue_pairs) {
    auto pair = verbs::create_queue_pair(*port_, domain_.get(), completions_.get(), shape);
    RDMAWATCH_TRY(pair);
    pairs_.push_back(std::move(*pair));
  }
  return {};
}

EndpointAddress Endpoint::address() const {
  EndpointAddress address{.port = port_->address};
  for (const verbs::QueuePair& pair : pairs_) address.queue_pairs.push_back(pair.address);
  if (role_ == Role::target) {
    address.buffer = reinterpret_cast<std::uintptr_t>(pages_.bytes().data());
    address.key = region_->rkey;
  }
  return address;
}

Attempt<void> Endpoint::connect(const EndpointAddress& remote, const verbs::Route& route) {
  if (remote.queue_pairs.size() != pairs_.size()) {
    return fail(Reason::protocol, "the two ends have different numbers of queue pairs");
  }
  const int ack_timeout = placement_.software ? 17 : 14;  // 537 ms, 67 ms
  for (std::size_t index = 0; index < pairs_.size(); ++index) {
    RDMAWATCH_TRY(verbs::connect(*port_, pairs_[index], remote.queue_pairs[index], route, ack_timeout));
  }
  remote_ = remote;
  route_ = route;
  return {};
}

bool Endpoint::data_intact() const { return is_source() || holds_pattern(pages_.bytes(), layout_); }

void Endpoint::build_requests(std::size_t index, std::span<ibv_send_wr> requests,
                              std::span<ibv_sge> pieces) const {
  const std::size_t share = layout_.slots / pairs_.size();
  const bool inlined = workload_.inline_data && pairs_[index].inline_limit >= workload_.size;
  for (std::size_t at = 0; at < requests.size(); ++at) {
    const std::size_t offset = (index * share + at % share) * layout_.stride;
    const bool signaled = (at + 1) % workload_.signal_every == 0;
    pieces[at] = {.addr = reinterpret_cast<std::uintptr_t>(&pages_.bytes()[offset]),
                  .length = workload_.size,
                  .lkey = region_->lkey};
    requests[at] = {.wr_id = index,
                    .next = (at + 1) % workload_.post_list == 0 ? nullptr : &requests[at + 1],
                    .sg_list = &pieces[at],
                    .num_sge = 1,
                    .opcode = workload_.operation == Operation::write ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
                    .send_flags = (signaled ? unsigned{IBV_SEND_SIGNALED} : 0) |
                                  (inlined ? unsigned{IBV_SEND_INLINE} : 0)};
    requests[at].wr.rdma = {.remote_addr = remote_.buffer + offset, .rkey = remote_.key};
  }
}

}  // namespace rdmawatch::traffic
