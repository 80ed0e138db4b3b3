#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "probes/active/verbs/library.h"
#include "probes/active/verbs/route.h"
#include "probes/common/base/units.h"

namespace rdmawatch::test {

struct FakePort {
  LinkLayer link_layer = LinkLayer::infiniband;
  bool active = true;
  std::uint16_t lid = 1;
  int mtu = 4096;
  Bandwidth rate = Bandwidth::from_gbps(8);
  std::vector<verbs::Gid> gids;  // empty on InfiniBand: one is made from the LID
  std::vector<std::uint16_t> partitions{0xffff};
  bool cut = false;        // nothing gets to or from another port
  double large_share = 1;  // of the rate, for messages over 64 KiB; at 0 they get no answer
  std::uint64_t sent_bytes = 0;
  std::uint64_t received_bytes = 0;
  int gid_table = 64;
  std::map<int, verbs::AddressOwner> owners;  // by GID index; the rest are this namespace's
  bool needs_global_header = false;           // as on an InfiniBand virtual function
  std::string network;                        // for a FakeWorld
};

struct FakeDevice {
  std::string name;
  std::vector<FakePort> ports{FakePort{}};
  std::string card = name;
  Bandwidth pcie = Bandwidth::from_gbps(1000);  // shared by the devices of a card
  ibv_transport_type transport = IBV_TRANSPORT_IB;
  std::uint32_t inline_limit = 220;
  int read_depth = 16;
  Duration per_message = std::chrono::microseconds(1);
  Duration round_trip = std::chrono::microseconds(3);
  bool moderates = false;
  bool data_direct = false;
  bool corrupts = false;
  bool never_completes = false;
  bool sets_errno = true;  // when it refuses an inline size
  std::uint32_t vendor = 0x15b3;
  std::uint32_t part = 0x1021;
  bool stamps = true;           // its completions, with a clock of 1 GHz that has 48 bits
  bool real_time_only = false;  // it has that clock, but like such an mlx5 refuses a queue pair that uses it
};

verbs::Gid roce_gid(int index, const std::string& address, verbs::GidType type = verbs::GidType::roce_v2);

// What the code under test asked of the devices.
struct FakeRecord {
  std::map<std::string, int> calls;
  std::vector<ibv_qp_attr> transitions;
  std::vector<unsigned> region_access;
  std::uint64_t requests = 0;
  std::uint64_t inlined = 0;
  std::uint64_t signaled = 0;
  std::uint64_t datagrams = 0;
  std::vector<verbs::TraceRequest> traces;
};

struct FakeDatagram {
  std::uint32_t queue_pair = 0;
  std::uint32_t key = 0;
  std::uint32_t length = 0;
  __be32 immediate = 0;
};

// Joins the ports of fabrics in several processes. No function may call a verb.
struct FakeWorld {
  // Reads or writes the memory behind an address that the port does not have. Keys are not checked there.
  std::function<bool(const FakePort& near, const ibv_ah_attr& far, bool read, std::span<std::byte> local,
                     std::uint64_t remote)>
      copy;
  // Told when a queue pair that has posted is destroyed: its first post and its last completion.
  std::function<void(const ibv_gid& far, TimePoint first, TimePoint last)> used;
  // Has the process behind that address call FakeVerbs::deliver().
  std::function<void(const FakePort& near, const ibv_ah_attr& far, std::span<const FakeDatagram> datagrams)>
      send;
};

// A fabric of made-up adapters that is as strict as a real one about states, keys and addresses, moves
// real bytes, and takes time on the given clock.
class FakeVerbs final : public verbs::Library {
 public:
  FakeVerbs(Clock& clock, std::vector<FakeDevice> devices, FakeWorld world = {});
  ~FakeVerbs() override;

  // The `nth` call from now to this verb, named as in libibverbs, fails with `number`.
  void fail_call(const std::string& verb, int nth, int number);
  // The same for the calls that destroy an object of an open device, which are counted together.
  void fail_release(int nth);
  int releases() const;
  // Called before each verb but posting and polling.
  std::function<void(const std::string& verb)> before_call;
  // What the switches do to a datagram: its further delay, or nothing if it is lost.
  std::function<std::optional<Duration>(const FakePort& from, std::uint32_t label, std::uint32_t length)>
      fate;
  // The routers between two ports; by default there are none.
  std::function<verbs::Hops(const verbs::Gid& from, std::uint32_t label)> routers;
  void deliver(std::span<const FakeDatagram> datagrams);
  // Sends an asynchronous event to every context that has the device open.
  void raise(const std::string& name, ibv_event_type event);

  FakeDevice& device(const std::string& name);
  FakePort& port(const PortId& id) { return device(id.device).ports.at(id.port - 1); }
  FakeDevice copy_of(const std::string& name);  // safe while other threads post
  FakeRecord record() const;
  int live_objects() const;

  // The nth device has the node uverbsN, which a test may describe under this folder.
  std::string files = "/nonexistent";
  std::optional<int> rdma_core = 44;

  std::string root() const override { return files; }
  std::optional<int> release_number() const override { return rdma_core; }
  verbs::AddressOwner owner_of(const ibv_gid_entry& entry) const override;
  std::vector<std::optional<verbs::Trace>> trace(const verbs::TraceRequest& request) override;
  ibv_ah* create_ah(ibv_pd* domain, ibv_ah_attr* attributes) override;
  std::optional<verbs::CardClock> clock_of(ibv_context* context) override;
  ibv_cq* create_stamped_cq(ibv_context* context, int entries, ibv_comp_channel* channel) override;
  int poll_stamped(ibv_cq* queue, ibv_wc& entry, std::uint64_t& ticks) override;
  int release(ibv_ah* address) override;
  ibv_device** get_device_list(int* count) override;
  ibv_context* open_device(ibv_device* handle) override;
  int query_device(ibv_context* context, ibv_device_attr* attributes) override;
  int query_port(ibv_context* context, int number, ibv_port_attr* attributes) override;
  ssize_t query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t room) override;
  int query_pkey(ibv_context* context, int port, int index, __be16* key) override;
  ibv_pd* alloc_pd(ibv_context* context) override;
  ibv_mr* reg_mr(ibv_pd* domain, void* address, std::size_t length, unsigned access) override;
  ibv_mr* reg_dmabuf_mr(ibv_pd* domain, int descriptor, std::uint64_t address, std::size_t length,
                        unsigned access) override;
  ibv_mr* reg_data_direct_mr(ibv_pd* domain, int descriptor, std::uint64_t address, std::size_t length,
                             unsigned access) override;
  ibv_comp_channel* create_comp_channel(ibv_context* context) override;
  ibv_cq* create_cq(ibv_context* context, int entries, ibv_comp_channel* channel, int vector) override;
  int modify_cq(ibv_cq* queue, ibv_moderate_cq moderation) override;
  ibv_qp* create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) override;
  // Like a provider without ibv_wr_*. The lab's modelled cards cover those calls, and SRD.
  ibv_qp_ex* create_extended_qp(ibv_pd* /*domain*/, ibv_qp_init_attr* /*attributes*/,
                                std::uint64_t /*operations*/) override {
    errno = EOPNOTSUPP;
    return nullptr;
  }
  std::optional<verbs::SrdAbilities> query_srd(ibv_context* /*context*/) override { return std::nullopt; }
  int modify_qp(ibv_qp* handle, ibv_qp_attr* attributes, int mask) override;
  void await_event(std::span<pollfd> channels, Duration longest, const std::stop_token& stop) override;
  std::optional<ibv_event_type> await_device_event(ibv_context* context, Duration longest,
                                                   const std::stop_token& stop) override;
  ibv_cq* get_cq_event(ibv_comp_channel* channel) override;
  void ack_cq_events(ibv_cq* queue, unsigned count) override;
  int release(ibv_comp_channel* channel) override;
  int release(ibv_device** list) override;
  int release(ibv_context* context) override;
  int release(ibv_pd* domain) override;
  int release(ibv_mr* region) override;
  int release(ibv_cq* queue) override;
  int release(ibv_qp* pair) override;

  struct Fabric;

 private:
  // Counts the call, and returns and sets the errno that it must fail with, or 0.
  int enter(const std::string& verb);
  ibv_mr* add_region(ibv_pd* domain, void* address, std::size_t length, unsigned access,
                     std::shared_ptr<void> dmabuf);
  std::unique_ptr<Fabric> fabric_;
};

}  // namespace rdmawatch::test
