#pragma once

#include <infiniband/verbs.h>
#include <poll.h>

#include <memory>
#include <span>
#include <string_view>

#include "probes/active/verbs/trace.h"
#include "probes/common/base/clock.h"
#include "probes/common/base/outcome.h"

namespace rdmawatch::verbs {

// Who owns a RoCE GID's address. The table also lists the GIDs of containers with a macvlan on the port.
enum class AddressOwner { unknown, this_namespace, vrf_here, other };

// The clock of a card that timestamps its completions.
struct CardClock {
  std::uint64_t kilohertz = 0;
  std::uint64_t mask = 0;  // the valid bits of a timestamp
};

// What an EFA device and its provider can do with SRD, their reliable but unordered datagrams.
struct SrdAbilities {
  bool reads = false;
  bool writes = false;
  bool retries_receivers = false;      // it takes an RNR retry count
  std::uint32_t largest_transfer = 0;  // of a read or write; a send must fit one packet
  std::uint32_t deepest_receive_queue = 0;
};

// The set-up calls of libibverbs, with its error conventions. Posting and polling are not here: they go
// directly through the context's ops table.
class Library {
 public:
  virtual ~Library() = default;
  // The parent of the /sys and /dev that libibverbs sees; empty for the real ones.
  virtual std::string root() const = 0;
  // The rdma-core release, such as 44, if it can be determined.
  virtual std::optional<int> release_number() const = 0;
  virtual AddressOwner owner_of(const ibv_gid_entry& entry) const = 0;
  // Not a verb: like owner_of(), this uses the IP stack under a RoCE port.
  virtual std::vector<std::optional<Trace>> trace(const TraceRequest& request) = 0;

  virtual ibv_device** get_device_list(int* count) = 0;
  virtual ibv_context* open_device(ibv_device* device) = 0;
  virtual int query_device(ibv_context* context, ibv_device_attr* attributes) = 0;
  virtual int query_port(ibv_context* context, int port, ibv_port_attr* attributes) = 0;
  virtual ssize_t query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t room) = 0;
  virtual int query_pkey(ibv_context* context, int port, int index, __be16* key) = 0;
  virtual ibv_pd* alloc_pd(ibv_context* context) = 0;
  virtual ibv_mr* reg_mr(ibv_pd* domain, void* address, std::size_t length, unsigned access) = 0;
  // `address` becomes the region's IOVA, which work requests use.
  virtual ibv_mr* reg_dmabuf_mr(ibv_pd* domain, int descriptor, std::uint64_t address, std::size_t length,
                                unsigned access) = 0;
  // The same, for access through a ConnectX-8's Data Direct function. Fails on any other device.
  virtual ibv_mr* reg_data_direct_mr(ibv_pd* domain, int descriptor, std::uint64_t address,
                                     std::size_t length, unsigned access) = 0;
  // The channel's descriptor is non-blocking.
  virtual ibv_comp_channel* create_comp_channel(ibv_context* context) = 0;
  virtual ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel, int vector) = 0;
  virtual int modify_cq(ibv_cq* queue, ibv_moderate_cq moderation) = 0;
  virtual ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) = 0;
  // A queue pair for the ibv_wr_* calls of `operations`. The type IBV_QPT_DRIVER means SRD.
  virtual ibv_qp_ex* create_extended_qp(ibv_pd* domain, ibv_qp_init_attr* attributes,
                                        std::uint64_t operations) = 0;
  virtual int modify_qp(ibv_qp* pair, ibv_qp_attr* attributes, int mask) = 0;
  virtual ibv_ah* create_ah(ibv_pd* domain, ibv_ah_attr* attributes) = 0;

  // Absent unless the device is an EFA.
  virtual std::optional<SrdAbilities> query_srd(ibv_context* context) = 0;

  virtual std::optional<CardClock> clock_of(ibv_context* context) = 0;
  // Creates a CQ with timestamps, on a card that has a clock. Poll such a CQ only with poll_stamped(), whose
  // return value is like ibv_poll_cq's.
  virtual ibv_cq* create_stamped_cq(ibv_context* context, int entries, ibv_comp_channel* channel) = 0;
  virtual int poll_stamped(ibv_cq* queue, ibv_wc& entry, std::uint64_t& ticks) = 0;

  // Sleeps until one of the channels has an event or a stop is requested, or for `longest`.
  virtual void await_event(std::span<pollfd> channels, Duration longest, const std::stop_token& stop) = 0;
  // The same for the device's next asynchronous event, which is returned already acknowledged.
  virtual std::optional<ibv_event_type> await_device_event(ibv_context* context, Duration longest,
                                                           const std::stop_token& stop) = 0;
  // The queue that the next event is for, or null if there is none.
  virtual ibv_cq* get_cq_event(ibv_comp_channel* channel) = 0;
  virtual void ack_cq_events(ibv_cq* queue, unsigned count) = 0;

  virtual int release(ibv_device** list) = 0;
  virtual int release(ibv_comp_channel* channel) = 0;
  virtual int release(ibv_context* context) = 0;
  virtual int release(ibv_pd* domain) = 0;
  virtual int release(ibv_mr* region) = 0;
  virtual int release(ibv_cq* queue) = 0;
  virtual int release(ibv_qp* pair) = 0;
  virtual int release(ibv_ah* address) = 0;
};

// The real libibverbs. Call before starting any thread, because this sets an environment variable.
Library& system_library();

void log_failed_release(int number);

struct Release {
  Library* library = nullptr;

  template <typename T>
  void operator()(T* object) const noexcept {
    if (const int number = library->release(object); number != 0) log_failed_release(number);
  }
};

template <typename T>
using Handle = std::unique_ptr<T, Release>;

// Turns a verb's errno into a reason and advice. `where` is "device" or "device:port".
tl::unexpected<Failure> verb_failed(std::string_view where, std::string_view verb, int number);
// Like verb_failed(), for a verb that makes the kernel resolve the peer's MAC address.
tl::unexpected<Failure> route_failed(std::string_view where, std::string_view verb, int number,
                                     Duration took);

// Takes ownership of what a verb returned, or explains the errno that came with a null.
template <typename T>
Attempt<Handle<T>> own(Library& library, T* object, std::string_view where, std::string_view verb) {
  if (object == nullptr) return verb_failed(where, verb, errno);
  return Handle<T>(object, Release{&library});
}

}  // namespace rdmawatch::verbs
