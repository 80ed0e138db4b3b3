#include "probes/active/verbs/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <infiniband/efadv.h>
#include <netinet/in.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <bit>
#include <cstdlib>
#include <filesystem>

#include "probes/active/verbs/loader.h"
#include "probes/common/base/file.h"
#include "probes/common/base/log.h"
#include "probes/common/base/text.h"
#include "probes/common/base/units.h"

namespace rdmawatch::verbs {
namespace {

// Tests whether an address is local: only local addresses can be bound, and bind() needs no global lock.
// Absent if the kernel will not bind the socket to the netdev, as before Linux 5.7 without privilege.
std::optional<bool> can_bind(const ibv_gid_entry& entry, bool on_its_netdev) {
  const auto address = std::bit_cast<in6_addr>(entry.gid);
  const bool ipv4 = IN6_IS_ADDR_V4MAPPED(&address);
  const Fd socket = opened(::socket(ipv4 ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!socket) return false;
  const auto index = static_cast<int>(entry.ndev_ifindex);
  if (on_its_netdev && setsockopt(socket.get(), SOL_SOCKET, SO_BINDTOIFINDEX, &index, sizeof index) != 0)
    return std::nullopt;
  const sockaddr_in four{.sin_family = AF_INET, .sin_addr = {address.s6_addr32[3]}};
  const sockaddr_in6 six{.sin6_family = AF_INET6, .sin6_addr = address, .sin6_scope_id = entry.ndev_ifindex};
  return (ipv4 ? bind(socket.get(), reinterpret_cast<const sockaddr*>(&four), sizeof four)
               : bind(socket.get(), reinterpret_cast<const sockaddr*>(&six), sizeof six)) == 0;
}

class SystemLibrary final : public Library {
 public:
  // Without this, objects of a device that was removed can never be freed.
  SystemLibrary() { setenv("RDMAV_ALLOW_DISASSOC_DESTROY", "1", 0); }

  std::string root() const override { return {}; }
  // The release shows only in the library's file name: libibverbs.so.1.14.44.0.
  std::optional<int> release_number() const override {
    Dl_info library{};
    if (dladdr(dlsym(RTLD_DEFAULT, "ibv_open_device"), &library) == 0) return std::nullopt;
    std::error_code ignored;
    const std::string name = std::filesystem::canonical(library.dli_fname, ignored).filename();
    const auto parts = split(name, '.');
    return parts.size() == 6 ? parse_integer<int>(parts[4]) : std::nullopt;
  }
  AddressOwner owner_of(const ibv_gid_entry& entry) const override {
    if (can_bind(entry, false) == true) return AddressOwner::this_namespace;
    const auto in_vrf = can_bind(entry, true);
    if (!in_vrf) return AddressOwner::unknown;
    return *in_vrf ? AddressOwner::vrf_here : AddressOwner::other;
  }
  std::vector<std::optional<Trace>> trace(const TraceRequest& request) override {
    return trace_with_udp(request);
  }

  ibv_device** get_device_list(int* count) override {
    if (load_libibverbs()) return ibv_get_device_list(count);
    errno = ELIBACC;
    return nullptr;
  }
  ibv_context* open_device(ibv_device* device) override { return ibv_open_device(device); }
  int query_device(ibv_context* context, ibv_device_attr* attributes) override {
    return ibv_query_device(context, attributes);
  }
  int query_port(ibv_context* context, int port, ibv_port_attr* attributes) override {
    return ibv_query_port(context, static_cast<std::uint8_t>(port), attributes);
  }
  ssize_t query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t room) override {
    return ibv_query_gid_table(context, entries, room, 0);
  }
  int query_pkey(ibv_context* context, int port, int index, __be16* key) override {
    return ibv_query_pkey(context, static_cast<std::uint8_t>(port), index, key);
  }
  ibv_pd* alloc_pd(ibv_context* context) override { return ibv_alloc_pd(context); }
  ibv_mr* reg_mr(ibv_pd* domain, void* address, std::size_t length, unsigned access) override {
    // Only this form takes optional flags, such as relaxed ordering.
    return ibv_reg_mr_iova2(domain, address, length, reinterpret_cast<std::uintptr_t>(address), access);
  }
  ibv_mr* reg_dmabuf_mr(ibv_pd* domain, int descriptor, std::uint64_t address, std::size_t length,
                        unsigned access) override {
    return ibv_reg_dmabuf_mr(domain, 0, length, address, descriptor, static_cast<int>(access));
  }
  ibv_mr* reg_data_direct_mr(ibv_pd* domain, int descriptor, std::uint64_t address, std::size_t length,
                             unsigned access) override {
    constexpr int kDataDirect = 1;  // MLX5DV_REG_DMABUF_ACCESS_DATA_DIRECT
    if (auto* const call = find_mlx5dv_reg_dmabuf_mr())
      return call(domain, 0, length, address, descriptor, static_cast<int>(access), kDataDirect);
    errno = ELIBACC;
    return nullptr;
  }
  ibv_comp_channel* create_comp_channel(ibv_context* context) override {
    ibv_comp_channel* channel = ibv_create_comp_channel(context);
    if (channel != nullptr) fcntl(channel->fd, F_SETFL, O_NONBLOCK);
    return channel;
  }
  ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel, int vector) override {
    return ibv_create_cq(context, entries, nullptr, channel, vector);
  }
  int modify_cq(ibv_cq* queue, ibv_moderate_cq moderation) override {
    ibv_modify_cq_attr attributes{.attr_mask = IBV_CQ_ATTR_MODERATE, .moderate = moderation};
    return ibv_modify_cq(queue, &attributes);
  }
  ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) override {
    return ibv_create_qp(domain, attributes);
  }
  ibv_qp_ex* create_extended_qp(ibv_pd* domain, ibv_qp_init_attr* attributes,
                                std::uint64_t operations) override {
    ibv_qp_init_attr_ex extended{.send_cq = attributes->send_cq,
                                 .recv_cq = attributes->recv_cq,
                                 .cap = attributes->cap,
                                 .qp_type = attributes->qp_type,
                                 .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
                                 .pd = domain,
                                 .send_ops_flags = operations};
    efadv_qp_init_attr srd{.driver_qp_type = EFADV_QP_DRIVER_TYPE_SRD};
    ibv_qp* pair = extended.qp_type == IBV_QPT_DRIVER
                       ? efadv_create_qp_ex(domain->context, &extended, &srd, sizeof srd)
                       : ibv_create_qp_ex(domain->context, &extended);
    if (pair == nullptr) return nullptr;
    attributes->cap = extended.cap;
    if (ibv_qp_ex* usable = ibv_qp_to_qp_ex(pair)) return usable;
    ibv_destroy_qp(pair);
    errno = EOPNOTSUPP;
    return nullptr;
  }
  int modify_qp(ibv_qp* pair, ibv_qp_attr* attributes, int mask) override {
    return ibv_modify_qp(pair, attributes, mask);
  }
  ibv_ah* create_ah(ibv_pd* domain, ibv_ah_attr* attributes) override {
    return ibv_create_ah(domain, attributes);
  }

  std::optional<SrdAbilities> query_srd(ibv_context* context) override {
    // Headers before rdma-core 46 lack EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE, but the host's library may be
    // newer.
    constexpr std::uint32_t kWrites = 1U << 3U;
    efadv_device_attr card{};
    if (!load_libefa() || efadv_query_device(context, &card, sizeof card) != 0) return std::nullopt;
    return SrdAbilities{.reads = (card.device_caps & EFADV_DEVICE_ATTR_CAPS_RDMA_READ) != 0,
                        .writes = (card.device_caps & kWrites) != 0,
                        .retries_receivers = (card.device_caps & EFADV_DEVICE_ATTR_CAPS_RNR_RETRY) != 0,
                        .largest_transfer = card.max_rdma_size,
                        .deepest_receive_queue = card.max_rq_wr};
  }

  std::optional<CardClock> clock_of(ibv_context* context) override {
    ibv_device_attr_ex card{};
    if (ibv_query_device_ex(context, nullptr, &card) != 0 || card.completion_timestamp_mask == 0 ||
        card.hca_core_clock == 0)
      return std::nullopt;
    return CardClock{card.hca_core_clock, card.completion_timestamp_mask};
  }
  ibv_cq* create_stamped_cq(ibv_context* context, int entries, ibv_comp_channel* channel) override {
    ibv_cq_init_attr_ex attributes{
        .cqe = static_cast<std::uint32_t>(entries),
        .channel = channel,
        .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_IMM | IBV_WC_EX_WITH_BYTE_LEN};
    return ibv_cq_ex_to_cq(ibv_create_cq_ex(context, &attributes));
  }
  int poll_stamped(ibv_cq* queue, ibv_wc& entry, std::uint64_t& ticks) override {
    auto* extended = reinterpret_cast<ibv_cq_ex*>(queue);
    ibv_poll_cq_attr none{};
    if (const int number = ibv_start_poll(extended, &none); number != 0) return number == ENOENT ? 0 : -1;
    entry = {.wr_id = extended->wr_id, .status = extended->status};
    if (entry.status == IBV_WC_SUCCESS) {
      ticks = ibv_wc_read_completion_ts(extended);
      entry.wc_flags = ibv_wc_read_wc_flags(extended);
      entry.imm_data = ibv_wc_read_imm_data(extended);
      entry.byte_len = ibv_wc_read_byte_len(extended);
    }
    ibv_end_poll(extended);
    return 1;
  }

  void await_event(std::span<pollfd> channels, Duration longest, const std::stop_token& stop) override {
    const std::chrono::seconds whole = std::chrono::floor<std::chrono::seconds>(longest);
    const timespec timeout{whole.count(), (longest - whole).count()};
    if (!stop.stop_possible()) {
      ppoll(channels.data(), channels.size(), &timeout, nullptr);
      return;
    }
    thread_local const Fd stopped(eventfd(0, EFD_CLOEXEC));
    const std::stop_callback wake(stop, [own = stopped.get()] { eventfd_write(own, 1); });
    std::vector<pollfd> all(channels.begin(), channels.end());
    all.push_back({stopped.get(), POLLIN, 0});
    ppoll(all.data(), all.size(), &timeout, nullptr);
    if (eventfd_t count = 0; all.back().revents != 0) eventfd_read(stopped.get(), &count);
    std::copy_n(all.begin(), channels.size(), channels.begin());
  }
  std::optional<ibv_event_type> await_device_event(ibv_context* context, Duration longest,
                                                   const std::stop_token& stop) override {
    std::array events{pollfd{context->async_fd, POLLIN, 0}};
    await_event(events, longest, stop);
    if (events[0].revents == 0) return std::nullopt;
    // An event is withdrawn when its queue pair is destroyed, and the read would then block.
    fcntl(context->async_fd, F_SETFL, O_NONBLOCK);
    ibv_async_event event{};
    if (ibv_get_async_event(context, &event) != 0)
      return (events[0].revents & POLLIN) != 0 ? std::nullopt : std::optional(IBV_EVENT_DEVICE_FATAL);
    ibv_ack_async_event(&event);
    return event.event_type;
  }
  ibv_cq* get_cq_event(ibv_comp_channel* channel) override {
    ibv_cq* queue = nullptr;
    void* unused = nullptr;
    return ibv_get_cq_event(channel, &queue, &unused) == 0 ? queue : nullptr;
  }
  void ack_cq_events(ibv_cq* queue, unsigned count) override { ibv_ack_cq_events(queue, count); }

  int release(ibv_comp_channel* channel) override { return ibv_destroy_comp_channel(channel); }
  int release(ibv_device** list) override {
    ibv_free_device_list(list);
    return 0;
  }
  int release(ibv_context* context) override { return ibv_close_device(context) == 0 ? 0 : errno; }
  int release(ibv_pd* domain) override { return ibv_dealloc_pd(domain); }
  int release(ibv_mr* region) override { return ibv_dereg_mr(region); }
  int release(ibv_cq* queue) override { return ibv_destroy_cq(queue); }
  int release(ibv_qp* pair) override { return ibv_destroy_qp(pair); }
  int release(ibv_ah* address) override { return ibv_destroy_ah(address); }
};

}  // namespace

Library& system_library() {
  static auto* const library = new SystemLibrary;
  return *library;
}

void log_failed_release(int number) { log::warning("cannot free a verbs object: " + errno_text(number)); }

tl::unexpected<Failure> verb_failed(std::string_view where, std::string_view verb, int number) {
  const std::string what = fmt::format("{}: {}: {}", where, verb, errno_text(number));
  const bool pins_memory = verb == "ibv_reg_mr" || verb == "ibv_create_cq" || verb == "ibv_create_qp";
  rlimit memlock{};
  // The kernel gives EPERM when the limit is zero, and ENOMEM when it is merely too low.
  if (pins_memory && getrlimit(RLIMIT_MEMLOCK, &memlock) == 0 && memlock.rlim_cur != RLIM_INFINITY &&
      (number == ENOMEM || (number == EPERM && memlock.rlim_cur == 0))) {
    return fail(Reason::memlock_limit,
                fmt::format("{}; locked memory is limited to {}: raise it with `ulimit -l unlimited`, "
                            "LimitMEMLOCK=infinity in the systemd unit, or the IPC_LOCK capability",
                            what, format_size(memlock.rlim_cur)));
  }
  if (is_shortage(number)) return fail(Reason::no_resources, what + "; raise the limit on open files");
  // If the device node cannot be opened, libibverbs waits for one in /dev/char and reports that wait's error.
  const bool node_closed = verb == "ibv_open_device" && (number == ENOENT || number == ETIMEDOUT);
  switch (node_closed ? EACCES : number) {
    case EACCES:
    case EPERM:
      return fail(Reason::no_permission,
                  what + "; this user needs to read and write /dev/infiniband/uverbs*");
    case ENOSYS:
      return fail(Reason::no_driver, what + "; load the ib_uverbs kernel module");
    case ELIBACC:
      return fail(Reason::no_driver,
                  fmt::format("{}: libibverbs.so.1 is missing or too old; install rdma-core 34 or "
                              "later, or your vendor's",
                              where));
    case EOPNOTSUPP:
      return fail(Reason::unsupported, what);
    case ETIMEDOUT:
      return fail(Reason::verbs_error, what + "; the card's firmware did not answer");
    default:
      return fail(Reason::verbs_error, what);
  }
}

tl::unexpected<Failure> route_failed(std::string_view where, std::string_view verb, int number,
                                     Duration took) {
  // ARP times out after a second, and firmware commands after 20 s or more, so the duration shows the cause.
  constexpr Duration kLongestResolution = std::chrono::seconds(10);
  if (number != ENETUNREACH && number != EHOSTUNREACH && (number != ETIMEDOUT || took > kLongestResolution))
    return verb_failed(where, verb, number);
  return fail(Reason::timeout,
              fmt::format("{}: {}: {}; the other end's address has no route or does not answer ARP", where,
                          verb, errno_text(number)));
}

}  // namespace rdmawatch::verbs
