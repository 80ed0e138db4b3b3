#include "tests/fake/fake_verbs.h"

#include <arpa/inet.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "tests/fake/fabric.h"

namespace rdmawatch::test {
namespace {

FakeDevice& model_of(ibv_context* context) { return *static_cast<FakeContext*>(context)->model; }

template <typename T>
T* born(FakeVerbs::Fabric& fabric, T* object) {
  const std::scoped_lock lock(fabric.mutex);
  ++fabric.live;
  return object;
}

template <typename T>
int bury(FakeVerbs::Fabric& fabric, T* object) {
  const std::scoped_lock lock(fabric.mutex);
  --fabric.live;
  delete object;
  return 0;
}

int destroy(FakeVerbs::Fabric& fabric, ibv_comp_channel* channel) { return bury(fabric, channel); }

int destroy(FakeVerbs::Fabric& fabric, ibv_ah* address) {
  return bury(fabric, static_cast<FakeAddress*>(address));
}

int destroy(FakeVerbs::Fabric& fabric, ibv_pd* domain) {
  {
    const std::scoped_lock lock(fabric.mutex);
    const auto uses = [domain](const auto& entry) { return entry.second->pd == domain; };
    if (std::ranges::any_of(fabric.pairs, uses) || std::ranges::any_of(fabric.regions, uses)) return EBUSY;
  }
  return bury(fabric, domain);
}

int destroy(FakeVerbs::Fabric& fabric, ibv_mr* region) {
  {
    const std::scoped_lock lock(fabric.mutex);
    fabric.regions.erase(region->lkey);
  }
  return bury(fabric, static_cast<FakeRegion*>(region));
}

int destroy(FakeVerbs::Fabric& fabric, ibv_cq* queue) {
  {
    const std::scoped_lock lock(fabric.mutex);
    const auto uses = [queue](const auto& entry) {
      return entry.second->send_cq == queue || entry.second->recv_cq == queue;
    };
    // The real call would wait for ever for an event that was not acknowledged.
    if (std::ranges::any_of(fabric.pairs, uses) || static_cast<FakeQueue*>(queue)->unacknowledged > 0)
      return EBUSY;
    std::erase_if(fabric.queues, [queue](const auto& entry) { return entry.second == queue; });
  }
  return bury(fabric, static_cast<FakeQueue*>(queue));
}

int destroy(FakeVerbs::Fabric& fabric, ibv_qp* pair) {
  {
    const std::scoped_lock lock(fabric.mutex);
    fabric.pairs.erase(pair->qp_num);
    const auto& gone = *static_cast<FakePair*>(pair);
    if (fabric.world.used && gone.first_post)
      fabric.world.used(gone.receive.ah_attr.grh.dgid, *gone.first_post, gone.last_completion);
  }
  return bury(fabric, static_cast<FakePair*>(pair));
}

// After a planned failure, closing the device frees what is left, as the kernel does. Otherwise EBUSY is the
// caller's mistake, and the object stays as a leak.
template <typename T>
int try_to_destroy(FakeVerbs::Fabric& fabric, T* object) {
  auto& left_over = static_cast<FakeContext*>(object->context)->left_over;
  const bool planned = ++fabric.releases == fabric.failing_release;
  const int number = planned ? EIO : destroy(fabric, object);
  if (planned || (number != 0 && !left_over.empty()))
    left_over.emplace_back([&fabric, object] { destroy(fabric, object); });
  return number;
}

// The attributes that the specification demands for each step of a reliable connection.
int required_mask(ibv_qp_state from, ibv_qp_state to) {
  if (from == IBV_QPS_RESET && to == IBV_QPS_INIT)
    return IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  if (from == IBV_QPS_INIT && to == IBV_QPS_RTR) {
    return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
           IBV_QP_MIN_RNR_TIMER;
  }
  if (from == IBV_QPS_RTR && to == IBV_QPS_RTS) {
    return IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT;
  }
  return -1;
}

int required_datagram_mask(ibv_qp_state from, ibv_qp_state to) {
  if (to != from + 1 || to > IBV_QPS_RTS) return -1;
  return to == IBV_QPS_INIT  ? IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY
         : to == IBV_QPS_RTR ? 0
                             : IBV_QP_SQ_PSN;
}

bool path_is_valid(const FakePair& pair, const ibv_qp_attr& attributes) {
  const FakePort& port = pair.port();
  return (128 << attributes.path_mtu) <= port.mtu &&
         attributes.max_dest_rd_atomic <= pair.model().read_depth &&
         attributes.ah_attr.port_num == pair.init.port_num &&
         ((port.link_layer == LinkLayer::infiniband && !port.needs_global_header) ||
          attributes.ah_attr.is_global != 0);
}

// The kernel asks the IP stack for the far end's MAC address, unless a RoCE v1 GID holds it. No neighbour
// answers for the port's own address, so that takes a route through `lo`.
bool resolves(const FakePort& port, const ibv_global_route& route) {
  const auto own = std::ranges::find(port.gids, route.sgid_index, &verbs::Gid::index);
  return own == port.gids.end() || std::memcmp(own->bytes.data(), route.dgid.raw, own->bytes.size()) != 0 ||
         !port.owners.contains(own->index) || (own->type == verbs::GidType::roce_v1 && own->is_link_local());
}

}  // namespace

verbs::Gid roce_gid(int index, const std::string& address, verbs::GidType type) {
  const std::string text = address.find(':') == std::string::npos ? "::ffff:" + address : address;
  return {.bytes = verbs::parse_gid(text).value(), .type = type, .index = index};
}

int FakeVerbs::Fabric::count_call(const std::string& verb) {
  const int count = ++record.calls[verb];
  const auto planned = failures.find(verb);
  return planned != failures.end() && planned->second.first == count ? planned->second.second : 0;
}

FakeVerbs::FakeVerbs(Clock& clock, std::vector<FakeDevice> devices, FakeWorld world)
    : fabric_(new Fabric{
          .clock = clock, .devices = std::move(devices), .world = std::move(world), .owner = this}) {
  for (FakeDevice& model : fabric_->devices) {
    ibv_device& handle = fabric_->handles.emplace_back();
    model.name.copy(handle.name, sizeof handle.name - 1);
    ("uverbs" + std::to_string(fabric_->handles.size() - 1))
        .copy(handle.dev_name, sizeof handle.dev_name - 1);
    handle.transport_type = model.transport;
    for (FakePort& port : model.ports) {
      if (port.link_layer != LinkLayer::infiniband || !port.gids.empty()) continue;
      port.gids = {roce_gid(0, "fe80::2:" + std::to_string(port.lid), verbs::GidType::infiniband)};
      // The kernel lists an unused slot too, since it holds the subnet's prefix.
      for (int index = 1; index < 8; ++index)
        port.gids.push_back(roce_gid(index, "fe80::", verbs::GidType::infiniband));
    }
  }
}

FakeVerbs::~FakeVerbs() = default;

void FakeVerbs::fail_call(const std::string& verb, int nth, int number) {
  const std::scoped_lock lock(fabric_->mutex);
  fabric_->failures[verb] = {fabric_->record.calls[verb] + nth, number};
}

void FakeVerbs::fail_release(int nth) { fabric_->failing_release = fabric_->releases + nth; }

int FakeVerbs::releases() const { return fabric_->releases; }

FakeDevice& FakeVerbs::device(const std::string& name) {
  return *std::ranges::find(fabric_->devices, name, &FakeDevice::name);
}

FakeDevice FakeVerbs::copy_of(const std::string& name) {
  const std::scoped_lock lock(fabric_->mutex);
  return device(name);
}

FakeRecord FakeVerbs::record() const {
  const std::scoped_lock lock(fabric_->mutex);
  return fabric_->record;
}

int FakeVerbs::live_objects() const {
  const std::scoped_lock lock(fabric_->mutex);
  return fabric_->live;
}

int FakeVerbs::enter(const std::string& verb) {
  if (before_call) before_call(verb);
  const std::scoped_lock lock(fabric_->mutex);
  return errno = fabric_->count_call(verb);
}

verbs::AddressOwner FakeVerbs::owner_of(const ibv_gid_entry& entry) const {
  const auto& owners = fabric_->devices.at(entry.ndev_ifindex).ports.at(entry.port_num - 1).owners;
  const auto found = owners.find(static_cast<int>(entry.gid_index));
  return found == owners.end() ? verbs::AddressOwner::this_namespace : found->second;
}

ibv_device** FakeVerbs::get_device_list(int* count) {
  if (enter("ibv_get_device_list") != 0) return nullptr;
  *count = static_cast<int>(fabric_->handles.size());
  auto* list = new ibv_device* [*count + 1] {};
  for (int index = 0; index < *count; ++index) list[index] = &fabric_->handles[index];
  return born(*fabric_, list);
}

ibv_context* FakeVerbs::open_device(ibv_device* handle) {
  if (enter("ibv_open_device") != 0) return nullptr;
  auto* context = new FakeContext{{.device = handle}, fabric_.get(), &device(handle->name)};
  {
    const std::scoped_lock lock(fabric_->mutex);
    context->events_read = fabric_->events[context->model].size();
  }
  context->ops.post_send = fake_post_send;
  context->ops.post_recv = fake_post_recv;
  context->ops.req_notify_cq = fake_req_notify_cq;
  context->ops.poll_cq = fake_poll_cq;
  return born(*fabric_, context);
}

int FakeVerbs::query_device(ibv_context* context, ibv_device_attr* attributes) {
  attributes->max_qp_rd_atom = attributes->max_qp_init_rd_atom = model_of(context).read_depth;
  attributes->max_qp_wr = 8192;
  attributes->vendor_id = model_of(context).vendor;
  attributes->vendor_part_id = model_of(context).part;
  attributes->phys_port_cnt = static_cast<std::uint8_t>(model_of(context).ports.size());
  return enter("ibv_query_device");
}

int FakeVerbs::query_port(ibv_context* context, int number, ibv_port_attr* attributes) {
  if (number < 1 || number > std::ssize(model_of(context).ports)) return EINVAL;
  const FakePort& port = model_of(context).ports[number - 1];
  const bool ethernet = port.link_layer == LinkLayer::ethernet;
  *attributes = {
      .state = port.active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
      .active_mtu = static_cast<ibv_mtu>(std::countr_zero(static_cast<unsigned>(port.mtu)) - 7),
      .gid_tbl_len = port.gid_table,
      .pkey_tbl_len = static_cast<std::uint16_t>(port.partitions.size()),
      .lid = ethernet ? std::uint16_t{0} : port.lid,
      .link_layer = static_cast<std::uint8_t>(ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND),
      .flags = static_cast<std::uint8_t>(port.needs_global_header ? IBV_QPF_GRH_REQUIRED : 0)};
  return enter("ibv_query_port");
}

ssize_t FakeVerbs::query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t room) {
  if (const int number = enter("ibv_query_gid_table"); number != 0) return -number;
  if (room == 0 || room * sizeof *entries > UINT16_MAX) return -EINVAL;
  std::size_t count = 0;
  std::uint32_t number = 0;
  for (const FakePort& port : model_of(context).ports) {
    ++number;
    for (const verbs::Gid& gid : port.gids) {
      if (count == room) return -EINVAL;
      entries[count] = {
          .gid_index = static_cast<std::uint32_t>(gid.index),
          .port_num = number,
          .gid_type = static_cast<std::uint32_t>(gid.type),
          .ndev_ifindex = static_cast<std::uint32_t>(&model_of(context) - fabric_->devices.data())};
      std::memcpy(entries[count++].gid.raw, gid.bytes.data(), gid.bytes.size());
    }
  }
  return static_cast<ssize_t>(count);
}

int FakeVerbs::query_pkey(ibv_context* context, int port, int index, __be16* key) {
  *key = htons(model_of(context).ports.at(port - 1).partitions.at(index));
  return enter("ibv_query_pkey") == 0 ? 0 : -1;
}

ibv_pd* FakeVerbs::alloc_pd(ibv_context* context) {
  return enter("ibv_alloc_pd") != 0 ? nullptr : born(*fabric_, new ibv_pd{.context = context});
}

ibv_mr* FakeVerbs::add_region(ibv_pd* domain, void* address, std::size_t length, unsigned access,
                              std::shared_ptr<void> dmabuf) {
  auto* region = born(
      *fabric_, new FakeRegion{{.context = domain->context, .pd = domain, .addr = address, .length = length},
                               access,
                               std::move(dmabuf)});
  const std::scoped_lock lock(fabric_->mutex);
  region->lkey = region->rkey = fabric_->next_number++;
  fabric_->record.region_access.push_back(access);
  return fabric_->regions[region->lkey] = region;
}

ibv_mr* FakeVerbs::reg_mr(ibv_pd* domain, void* address, std::size_t length, unsigned access) {
  return enter("ibv_reg_mr") != 0 ? nullptr : add_region(domain, address, length, access, nullptr);
}

ibv_mr* FakeVerbs::reg_dmabuf_mr(ibv_pd* domain, int descriptor, std::uint64_t address, std::size_t length,
                                 unsigned access) {
  if (enter("ibv_reg_dmabuf_mr") != 0) return nullptr;
  void* const bytes = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (bytes == MAP_FAILED) return nullptr;
  return add_region(domain, std::bit_cast<void*>(address), length, access,
                    {bytes, [length](void* start) { munmap(start, length); }});
}

ibv_mr* FakeVerbs::reg_data_direct_mr(ibv_pd* domain, int descriptor, std::uint64_t address,
                                      std::size_t length, unsigned access) {
  // The stand-in for libcuda gives a PCIe mapping this mark.
  if (model_of(domain->context).data_direct && lseek(descriptor, 0, SEEK_CUR) == 1)
    return reg_dmabuf_mr(domain, descriptor, address, length, access);
  errno = EINVAL;
  return nullptr;
}

ibv_comp_channel* FakeVerbs::create_comp_channel(ibv_context* context) {
  if (enter("ibv_create_comp_channel") != 0) return nullptr;
  auto* channel = born(*fabric_, new ibv_comp_channel{.context = context});
  const std::scoped_lock lock(fabric_->mutex);
  channel->fd = static_cast<int>(fabric_->next_number++);
  return channel;
}

int FakeVerbs::modify_cq(ibv_cq* queue, ibv_moderate_cq /*moderation*/) {
  return model_of(queue->context).moderates ? enter("ibv_modify_cq") : EOPNOTSUPP;
}

ibv_cq* FakeVerbs::create_cq(ibv_context* context, int entries, ibv_comp_channel* channel, int /*vector*/) {
  if (enter("ibv_create_cq") != 0) return nullptr;
  auto* queue = born(*fabric_, new FakeQueue{{.context = context, .channel = channel, .cqe = entries}});
  const std::scoped_lock lock(fabric_->mutex);
  return fabric_->queues.emplace(channel != nullptr ? channel->fd : 0, queue)->second;
}

ibv_qp* FakeVerbs::create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  if (enter("ibv_create_qp") != 0) return nullptr;
  if (attributes->cap.max_inline_data > model_of(domain->context).inline_limit) {
    if (model_of(domain->context).sets_errno) errno = EINVAL;
    return nullptr;
  }
  if (model_of(domain->context).real_time_only && static_cast<FakeQueue*>(attributes->send_cq)->stamped) {
    errno = EOPNOTSUPP;
    return nullptr;
  }
  auto* pair = born(*fabric_, new FakePair{{.context = domain->context,
                                            .pd = domain,
                                            .send_cq = attributes->send_cq,
                                            .recv_cq = attributes->recv_cq,
                                            .state = IBV_QPS_RESET,
                                            .qp_type = attributes->qp_type},
                                           attributes->cap});
  const std::scoped_lock lock(fabric_->mutex);
  pair->qp_num = fabric_->next_number++;
  return fabric_->pairs[pair->qp_num] = pair;
}

int FakeVerbs::modify_qp(ibv_qp* handle, ibv_qp_attr* attributes, int mask) {
  if (const int number = enter("ibv_modify_qp"); number != 0) return number;
  const std::scoped_lock lock(fabric_->mutex);
  auto& pair = *static_cast<FakePair*>(handle);
  const ibv_qp_state to = attributes->qp_state;
  const bool connected = pair.qp_type != IBV_QPT_UD;
  if (mask != ((connected ? required_mask : required_datagram_mask)(pair.state, to) | IBV_QP_STATE))
    return EINVAL;
  if (connected && to == IBV_QPS_RTR && !path_is_valid(pair, *attributes)) return EINVAL;
  if (connected && to == IBV_QPS_RTR && !resolves(pair.port(), attributes->ah_attr.grh)) return ETIMEDOUT;
  (to == IBV_QPS_INIT ? pair.init : to == IBV_QPS_RTR ? pair.receive : pair.send) = *attributes;
  pair.state = to;
  fabric_->record.transitions.push_back(*attributes);
  return 0;
}

ibv_ah* FakeVerbs::create_ah(ibv_pd* domain, ibv_ah_attr* attributes) {
  if (enter("ibv_create_ah") != 0) return nullptr;
  return born(*fabric_, new FakeAddress{{.context = domain->context, .pd = domain}, *attributes});
}

int FakeVerbs::release(ibv_device** list) {
  delete[] list;
  return bury<ibv_pd>(*fabric_, nullptr);
}

int FakeVerbs::release(ibv_context* context) {
  auto* closed = static_cast<FakeContext*>(context);
  for (const auto& free_it : closed->left_over) free_it();
  return bury(*fabric_, closed);
}

int FakeVerbs::release(ibv_comp_channel* channel) { return try_to_destroy(*fabric_, channel); }
int FakeVerbs::release(ibv_ah* address) { return try_to_destroy(*fabric_, address); }
int FakeVerbs::release(ibv_pd* domain) { return try_to_destroy(*fabric_, domain); }
int FakeVerbs::release(ibv_mr* region) { return try_to_destroy(*fabric_, region); }
int FakeVerbs::release(ibv_cq* queue) { return try_to_destroy(*fabric_, queue); }
int FakeVerbs::release(ibv_qp* pair) { return try_to_destroy(*fabric_, pair); }

}  // namespace rdmawatch::test
