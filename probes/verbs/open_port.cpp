#include "probes/verbs/open_port.h"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <span>

namespace rdmawatch::verbs {
namespace {

// A host with a GID for each container would otherwise overflow a peer message.
constexpr std::size_t kMostGids = 16;
// libibverbs refuses a buffer of 64 KiB. Only the entries in use need room.
constexpr std::size_t kLongestGidList = UINT16_MAX / sizeof(ibv_gid_entry);
// More reads in flight than this gain nothing, and it is what every adapter offers.
constexpr int kDeepestReads = 16;

Attempt<Handle<ibv_context>> open_device(Library& library, const std::string& name) {
  int count = 0;
  auto list = own(library, library.get_device_list(&count), name, "ibv_get_device_list");
  RDMAWATCH_TRY(list);
  for (ibv_device* device : std::span(list->get(), count)) {
    if (name != device->name) continue;
    if (device->transport_type != IBV_TRANSPORT_IB) {
      const bool iwarp = device->transport_type == IBV_TRANSPORT_IWARP;
      return fail(Reason::unsupported,
                  name + (iwarp ? ": iWARP connects only through rdma_cm, which probes do not use"
                                : ": it has no reliable connected queue pairs"));
    }
    return own(library, library.open_device(device), name, "ibv_open_device");
  }
  return fail(Reason::no_permission,
              name +
                  ": libibverbs does not list it; its node in /dev/infiniband is "
                  "missing, or its provider (package ibverbs-providers) is, or it has just been removed");
}

Attempt<std::vector<Gid>> read_gids(const OpenPort& port, std::size_t table_size) {
  // mlx5 with RoCE turned off, or in switchdev mode. The kernel would refuse an empty buffer.
  if (table_size == 0) return fail(Reason::unsupported, port.id.name() + ": RoCE is turned off on it");
  std::vector<ibv_gid_entry> entries(std::min(table_size, kLongestGidList));
  const ssize_t count = port.library.query_gid_table(port.context.get(), entries.data(), entries.size());
  if (count < 0) return verb_failed(port.id.name(), "ibv_query_gid_table", static_cast<int>(-count));
  std::vector<Gid> gids;
  for (const ibv_gid_entry& entry : std::span(entries.data(), count)) {
    Gid gid{.type = entry.gid_type == IBV_GID_TYPE_ROCE_V2   ? GidType::roce_v2
                    : entry.gid_type == IBV_GID_TYPE_ROCE_V1 ? GidType::roce_v1
                                                             : GidType::infiniband,
            .index = static_cast<int>(entry.gid_index)};
    std::memcpy(gid.bytes.data(), entry.gid.raw, gid.bytes.size());
    // A queue pair names its GID in one byte.
    if (static_cast<int>(entry.port_num) == port.id.port && gid.index <= UINT8_MAX &&
        port.options.gid_index.value_or(gid.index) == gid.index) {
      gids.push_back(gid);
    }
  }
  if (gids.empty()) {
    return fail(Reason::no_address,
                port.options.gid_index
                    ? fmt::format("{}: GID index {} is empty; remove gid_index to have one chosen",
                                  port.id.name(), *port.options.gid_index)
                    : port.id.name() + ": it has no GID; give its network interface an address");
  }
  rank_gids(gids);
  gids.resize(std::min(gids.size(), kMostGids));
  return gids;
}

// Two limited members cannot talk, so a probe as one would blame the fabric for a setting. Nor is another
// partition guessed at, since a peer may guess differently.
Attempt<int> find_partition(const OpenPort& port, int table_size) {
  constexpr int kFullMember = 0x8000;
  std::optional<int> wanted = port.options.partition;
  bool limited = false;
  std::string usable;
  for (int index = 0; index < table_size; ++index) {
    __be16 entry = 0;
    if (port.library.query_pkey(port.context.get(), port.id.port, index, &entry) != 0) {
      return verb_failed(port.id.name(), "ibv_query_pkey", errno);
    }
    const int key = ntohs(entry);
    if (!wanted) wanted = key;
    const bool matches = (key | kFullMember) == (*wanted | kFullMember);
    // An empty entry is 0, with or without the bit.
    const bool full = key > kFullMember;
    if (matches && full) return index;
    limited |= matches && (key & ~kFullMember) != 0;
    if (full && usable.empty()) usable = fmt::format(", such as {:#06x}", key);
  }
  return fail(
      Reason::no_address,
      fmt::format("{}: it is {} member of partition {:#06x}; set `partition` to one that it is a full "
                  "member of{}",
                  port.id.name(), limited ? "only a limited" : "not a", wanted.value_or(0), usable));
}

}  // namespace

Attempt<std::shared_ptr<const OpenPort>> open_port(Library& library, const PortId& id,
                                                   const PathOptions& options) {
  auto context = open_device(library, id.device);
  RDMAWATCH_TRY(context);
  OpenPort port{.library = library, .id = id, .options = options, .context = std::move(*context)};

  ibv_device_attr device{};
  if (const int number = library.query_device(port.context.get(), &device); number != 0) {
    return verb_failed(id.name(), "ibv_query_device", number);
  }
  ibv_port_attr state{};
  if (const int number = library.query_port(port.context.get(), id.port, &state); number != 0) {
    return verb_failed(id.name(), "ibv_query_port", number);
  }
  if (state.state != IBV_PORT_ACTIVE) return fail(Reason::port_down, id.name() + ": the port is not active");

  auto gids = read_gids(port, static_cast<std::size_t>(state.gid_tbl_len) * device.phys_port_cnt);
  RDMAWATCH_TRY(gids);
  const bool ethernet = state.link_layer == IBV_LINK_LAYER_ETHERNET;
  // RoCE has only the default partition, whatever is set for the host's InfiniBand ports.
  const auto partition = ethernet ? 0 : find_partition(port, state.pkey_tbl_len);
  RDMAWATCH_TRY(partition);
  port.partition_index = *partition;
  port.deepest_queue = device.max_qp_wr;
  port.most_completions = device.max_cqe;
  port.largest_message = state.max_msg_sz;
  port.address = {.link_layer = ethernet ? LinkLayer::ethernet : LinkLayer::infiniband,
                  .lid = state.lid,
                  .needs_global_header = (state.flags & IBV_QPF_GRH_REQUIRED) != 0,
                  .gids = std::move(*gids),
                  .mtu = 128 << state.active_mtu,
                  .read_depth = std::clamp(std::min(device.max_qp_rd_atom, device.max_qp_init_rd_atom), 1,
                                           kDeepestReads)};
  return std::make_shared<const OpenPort>(std::move(port));
}

}  // namespace rdmawatch::verbs
