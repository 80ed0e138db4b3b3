#include "probes/active/traffic/endpoint.h"

#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "probes/common/base/log.h"
#include "probes/common/base/text.h"

namespace rdmawatch::traffic {
namespace {

bool can_post(const verbs::SrdAbilities& srd, Operation operation) {
  return operation == Operation::write ? srd.writes : operation != Operation::read || srd.reads;
}

// SRD signals every request, and puts only a send's data inline.
Workload adapted_to(const verbs::SrdAbilities& srd, Workload workload) {
  if (workload.any_operation && !can_post(srd, workload.operation))
    workload.operation = srd.reads ? Operation::read : Operation::send;
  workload.signal_every = 1;
  workload.inline_data &= workload.operation == Operation::send;
  return workload;
}

}  // namespace

Endpoint::Endpoint(std::shared_ptr<const verbs::OpenPort> port, Placement placement, Role role,
                   const Workload& workload, const Layout& layout, verbs::Pages pages)
    : placement_(std::move(placement)),
      role_(role),
      workload_(workload),
      layout_(layout),
      port_(std::move(port)),
      pages_(std::move(pages)) {
  // The holder's thread may be the one that frees this endpoint, and must not free the holder with it.
  placement_.holder.reset();
  if (!port_->srd) return;
  workload_ = adapted_to(*port_->srd, workload);
  layout_.uniform = workload_.operation == Operation::send;
}

Attempt<Endpoint> Endpoint::create(verbs::Library& library, const Placement& placement, Role role,
                                   const Workload& workload, const Layout& layout) {
  auto port = placement.open(library);
  RDMAWATCH_TRY(port);
  return create_on(std::move(*port), placement, role, workload, layout);
}

Attempt<Endpoint> Endpoint::create_target() const {
  return create_on(port_, placement_, Role::target, workload_, layout_);
}

Attempt<Endpoint> Endpoint::create_on(std::shared_ptr<const verbs::OpenPort> port, const Placement& placement,
                                      Role role, const Workload& workload, const Layout& layout) {
  auto pages = verbs::Pages::map(layout.bytes() * (workload.duplex ? 2 : 1), placement.numa_node);
  RDMAWATCH_TRY(pages);
  Endpoint endpoint(std::move(port), placement, role, workload, layout, std::move(*pages));
  if (endpoint.is_source()) fill_pattern(endpoint.source(), endpoint.layout_);
  if (placement.gpu) {
    auto buffer = placement.gpu->copy_of(endpoint.pages_.bytes());
    RDMAWATCH_TRY(buffer);
    endpoint.gpu_buffer_ = std::move(*buffer);
  }
  RDMAWATCH_TRY(endpoint.allocate());
  return endpoint;
}

Attempt<void> Endpoint::check_adapter() const {
  const std::uint64_t sends = posts() ? workload_.depth : 0;
  const std::uint64_t receipts = receives() ? receive_depth() : 0;
  const std::uint64_t entries =
      workload_.queue_pairs * (workload_.split_completions ? std::max(sends, receipts) : sends + receipts);
  const auto within = [this](std::uint64_t asked, std::uint32_t most,
                             std::string_view what) -> Attempt<void> {
    if (most == 0 || asked <= most) return {};
    return fail(Reason::unsupported, fmt::format("{}: this needs {} {}, and the adapter allows {}",
                                                 port().name(), asked, what, most));
  };
  const auto& srd = port_->srd;
  if (srd && posts() && !can_post(*srd, workload_.operation)) {
    return fail(
        Reason::unsupported,
        port().name() + (srd->reads ? ": this EFA can read and send, but not write; writes need a newer "
                                      "card and driver, and rdma-core 46"
                                    : ": this EFA can only send"));
  }
  const bool one_sided_srd = srd && workload_.operation != Operation::send;
  RDMAWATCH_TRY(within(workload_.size, one_sided_srd ? srd->largest_transfer : port_->largest_message,
                       "bytes in a message"));
  RDMAWATCH_TRY(within(sends, port_->deepest_queue, "requests in a queue"));
  RDMAWATCH_TRY(
      within(receipts, srd ? srd->deepest_receive_queue : port_->deepest_queue, "requests in a queue"));
  return within(entries, port_->most_completions, "completions in a queue (depth x queue pairs)");
}

Attempt<void> Endpoint::add_completion_queue(std::uint32_t entries) {
  ibv_context* context = port_->context.get();
  const int vector = placement_.completion_vector % std::max(context->num_comp_vectors, 1);
  auto queue =
      verbs::own(library(), library().create_cq(context, static_cast<int>(entries), channel(), vector),
                 port().name(), "ibv_create_cq");
  RDMAWATCH_TRY(queue);
  completions_.push_back(std::move(*queue));
  const Moderation& moderation = workload_.moderation;
  if (moderation == Moderation{}) return {};
  const int number =
      library().modify_cq(completions_.back().get(), {moderation.count, moderation.microseconds});
  if (number == 0) return {};
  return fail(Reason::unsupported,
              fmt::format("{}: the adapter has no CQ moderation, or not with these values "
                          "(ibv_modify_cq: {})",
                          port().name(), errno_text(number)));
}

std::uint64_t Endpoint::address_of(const std::byte& place) const {
  if (!gpu_buffer_) return reinterpret_cast<std::uintptr_t>(&place);
  return gpu_buffer_->address() + (&place - pages_.bytes().data());
}

Result<ibv_mr*> Endpoint::register_dmabuf(bool data_direct, unsigned access) const {
  const auto exported = gpu_buffer_->export_dmabuf(data_direct);
  RDMAWATCH_TRY(exported);
  const auto verb = data_direct ? &verbs::Library::reg_data_direct_mr : &verbs::Library::reg_dmabuf_mr;
  ibv_mr* region = (library().*verb)(domain_.get(), exported->get(), gpu_buffer_->address(),
                                     pages_.bytes().size(), access);
  if (region != nullptr) return region;
  const std::string why = errno == ELIBACC ? "libmlx5 is too old" : errno_text(errno);
  return error(fmt::format("{}_reg_dmabuf_mr: {}", data_direct ? "mlx5dv" : "ibv", why));
}

// Tries the ways in NCCL's order, so that the traffic takes the path that a job's would.
Attempt<ibv_mr*> Endpoint::register_gpu_buffer(unsigned access) {
  gpu_registration_ = "data-direct";
  const auto direct = register_dmabuf(true, access);
  if (direct) return *direct;
  if (placement_.data_direct) {
    static log::Problems said;  // a sweep registers a buffer for every trial
    said.report(
        port().name(), direct.error(),
        fmt::format("{}: Data Direct is not used ({}), so the card's uplink limits the run; it needs the GPU "
                    "that `rdma_topo topo` pairs with the card, Linux 6.12, rdma-core 54 and CUDA 12.8",
                    port().name(), direct.error()));
  }
  gpu_registration_ = "dma-buf";
  const auto plain = register_dmabuf(false, access);
  if (plain) return *plain;
  gpu_registration_ = "peermem";
  ibv_mr* region = library().reg_mr(domain_.get(), std::bit_cast<void*>(gpu_buffer_->address()),
                                    pages_.bytes().size(), access);
  if (region != nullptr) return region;
  if (errno == ENOMEM) return verbs::verb_failed(port().name(), "ibv_reg_mr", errno);
  return fail(
      Reason::unsupported,
      fmt::format("{}: GPU memory cannot be registered by dma-buf ({}) or by peermem (ibv_reg_mr: {}); "
                  "use NVIDIA's open kernel modules on Linux 5.12 or later, or load nvidia_peermem",
                  port().name(), plain.error(), errno_text(errno)));
}

Attempt<void> Endpoint::register_buffer(unsigned access) {
  const std::string where = port().name();
  const Attempt<ibv_mr*> region =
      gpu_buffer_ ? register_gpu_buffer(access)
                  : library().reg_mr(domain_.get(), pages_.bytes().data(), pages_.bytes().size(), access);
  RDMAWATCH_TRY(region);
  return verbs::own(library(), *region, where, "ibv_reg_mr").map([this](verbs::Handle<ibv_mr>&& owned) {
    region_ = std::move(owned);
  });
}

verbs::QueuePairShape Endpoint::shape(unsigned remote_access) const {
  verbs::QueuePairShape shape{.depth = posts() ? workload_.depth : 1,
                              .receive_depth = receives() ? receive_depth() : 1,
                              .inline_bytes = posts() && may_inline() ? workload_.size : 0,
                              .remote_access = remote_access,
                              .type = port_->srd ? IBV_QPT_DRIVER : IBV_QPT_RC};
  if (port_->srd || (posts() && workload_.wr_calls.value_or(port_->prefers_wr_calls))) {
    shape.wr_operations = !posts() || workload_.operation == Operation::send ? IBV_QP_EX_WITH_SEND
                          : workload_.operation == Operation::read           ? IBV_QP_EX_WITH_RDMA_READ
                                                                             : IBV_QP_EX_WITH_RDMA_WRITE;
  }
  return shape;
}

Attempt<void> Endpoint::allocate() {
  RDMAWATCH_TRY(check_adapter());
  verbs::Library& library = port_->library;
  const std::string where = port().name();
  const unsigned remote_access = !serves() || receives()                  ? 0
                                 : workload_.operation == Operation::read ? IBV_ACCESS_REMOTE_READ
                                                                          : IBV_ACCESS_REMOTE_WRITE;
  // Without relaxed ordering some CPUs halve a card's bandwidth. Adapters that lack it ignore the flag.
  const unsigned access =
      remote_access | (is_sink() ? IBV_ACCESS_LOCAL_WRITE : 0) | IBV_ACCESS_RELAXED_ORDERING;
  const verbs::QueuePairShape shape = this->shape(remote_access);

  auto domain = verbs::own(library, library.alloc_pd(port_->context.get()), where, "ibv_alloc_pd");
  RDMAWATCH_TRY(domain);
  domain_ = std::move(*domain);
  RDMAWATCH_TRY(register_buffer(access));
  if (workload_.waiting != Waiting::poll) {
    auto channel = verbs::own(library, library.create_comp_channel(port_->context.get()), where,
                              "ibv_create_comp_channel");
    RDMAWATCH_TRY(channel);
    channel_ = std::move(*channel);
  }
  // Room for every request, because after an error even unsignaled ones complete.
  const std::uint32_t sends = shape.depth * workload_.queue_pairs;
  const std::uint32_t receipts = receives() ? shape.receive_depth * workload_.queue_pairs : 0;
  const bool split = workload_.split_completions && posts() && receives();
  RDMAWATCH_TRY(add_completion_queue(split ? sends : sends + receipts));
  if (split) RDMAWATCH_TRY(add_completion_queue(receipts));

  while (pairs_.size() < workload_.queue_pairs) {
    auto pair = verbs::create_queue_pair(*port_, domain_.get(), completions_.front().get(),
                                         completions_.back().get(), shape);
    RDMAWATCH_TRY(pair);
    pairs_.push_back(std::move(*pair));
  }
  if (posts() && workload_.wr_calls && *workload_.wr_calls != (pairs_.front().extended != nullptr)) {
    return fail(Reason::unsupported, fmt::format("{}: its provider cannot post this with {}", where,
                                                 *workload_.wr_calls ? "ibv_wr_*" : "ibv_post_send"));
  }
  return {};
}

EndpointAddress Endpoint::address() const {
  EndpointAddress address{.port = port_->address};
  for (const verbs::QueuePair& pair : pairs_) address.queue_pairs.push_back(pair.address);
  if (serves() && !receives()) {
    address.buffer = address_of((workload_.operation == Operation::read ? source() : sink()).front());
    address.key = region_->rkey;
  }
  return address;
}

Attempt<verbs::Route> Endpoint::route_to_itself() const {
  if (!port_->loopback_gid) {
    return fail(Reason::unsupported,
                port().name() +
                    ": the kernel cannot loop back through any of its GIDs, as in a VRF; give "
                    "the interface the link-local IPv6 address of its first GID");
  }
  verbs::PortAddress own = port_->address;
  own.gids = {*port_->loopback_gid};
  return verbs::choose_route(own, own);
}

Attempt<void> Endpoint::connect(const EndpointAddress& remote, const verbs::Route& route) {
  if (remote.queue_pairs.size() != pairs_.size()) {
    return fail(Reason::protocol, "the two ends have different numbers of queue pairs");
  }
  const int ack_timeout = placement_.software ? 17 : 14;  // 537 ms, 67 ms
  if (port_->srd) {
    // A passive end needs one too: EFA serves reads and writes only to addresses that it has a handle for.
    auto destination = verbs::create_address(*port_, domain_.get(), route, 0);
    RDMAWATCH_TRY(destination);
    destination_ = std::move(*destination);
  }
  for (std::size_t index = 0; index < pairs_.size(); ++index) {
    RDMAWATCH_TRY(port_->srd
                      ? verbs::open_for_datagrams(*port_, pairs_[index])
                      : verbs::connect(*port_, pairs_[index], remote.queue_pairs[index], route, ack_timeout));
    if (!receives()) continue;
    Ring<ibv_recv_wr> ring = receive_ring(index);
    for (std::size_t at = 0; at < ring.requests.size(); at += ring.list) {
      ibv_recv_wr* refused = nullptr;
      if (const int number = ibv_post_recv(queue_pair(index), &ring.requests[at], &refused); number != 0) {
        return verbs::verb_failed(port().name(), "ibv_post_recv", number);
      }
    }
  }
  remote_ = remote;
  route_ = route;
  return {};
}

bool Endpoint::data_intact() const {
  if (!is_sink()) return true;
  if (const auto copied = gpu_buffer_ ? gpu_buffer_->copy_to(pages_.bytes()) : Attempt<void>(); !copied)
    log::error(copied.error().detail);
  return holds_pattern(sink(), layout_);
}

// Posting copies a request, so the ring need only cover each slot once. A short ring stays in the CPU cache.
std::uint32_t Endpoint::send_ring_length() const {
  return (share() + workload_.batch() - 1) / workload_.batch() * workload_.batch();
}

// Post spare receives, because an RNR NAK stalls the sender for 0.64 ms. A multiple of the send ring's length
// keeps both ends' slots aligned.
std::uint32_t Endpoint::receive_depth() const {
  constexpr std::uint32_t kFewest = 512;
  const std::uint32_t ring = send_ring_length();
  return (std::max(2 * workload_.depth, kFewest) + ring - 1) / ring * ring;
}

std::size_t Endpoint::offset_of(std::size_t index, std::size_t at) const {
  return (index * share() + at % send_ring_length() % share()) * layout_.stride;
}

Ring<ibv_send_wr> Endpoint::send_ring(std::size_t index) const {
  const std::uint32_t length = send_ring_length();
  Ring<ibv_send_wr> ring{std::vector<ibv_send_wr>(length), std::vector<ibv_sge>(length), workload_.post_list};
  const bool read = workload_.operation == Operation::read;
  const bool write = workload_.operation == Operation::write;
  for (std::size_t at = 0; at < length; ++at) {
    const std::size_t offset = offset_of(index, at);
    const bool signaled = (at + 1) % workload_.signal_every == 0;
    ring.pieces[at] = {.addr = address_of((read ? sink() : source())[offset]),
                       .length = workload_.size,
                       .lkey = region_->lkey};
    ring.requests[at] = {.wr_id = index,
                         .next = (at + 1) % ring.list == 0 ? nullptr : &ring.requests[at + 1],
                         .sg_list = &ring.pieces[at],
                         .num_sge = 1,
                         .opcode = write  ? IBV_WR_RDMA_WRITE
                                   : read ? IBV_WR_RDMA_READ
                                          : IBV_WR_SEND,
                         .send_flags = (signaled ? unsigned{IBV_SEND_SIGNALED} : 0) |
                                       (inlines() ? unsigned{IBV_SEND_INLINE} : 0)};
    ring.requests[at].wr.rdma = {.remote_addr = remote_.buffer + offset, .rkey = remote_.key};
  }
  return ring;
}

Ring<ibv_recv_wr> Endpoint::receive_ring(std::size_t index) const {
  constexpr std::uint32_t kLongestList = 32;
  const std::uint32_t length = receive_depth();
  Ring<ibv_recv_wr> ring{std::vector<ibv_recv_wr>(length), std::vector<ibv_sge>(length),
                         std::gcd(length, kLongestList)};
  for (std::size_t at = 0; at < length; ++at) {
    ring.pieces[at] = {
        .addr = address_of(sink()[offset_of(index, at)]), .length = workload_.size, .lkey = region_->lkey};
    ring.requests[at] = {.wr_id = index,
                         .next = (at + 1) % ring.list == 0 ? nullptr : &ring.requests[at + 1],
                         .sg_list = &ring.pieces[at],
                         .num_sge = 1};
  }
  return ring;
}

}  // namespace rdmawatch::traffic
