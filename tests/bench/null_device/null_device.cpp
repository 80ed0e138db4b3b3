// A verbs device, null0, that moves no data and completes each request at once. Preloaded in front of
// libibverbs, it leaves only a program's own cost of posting and polling.
//
// It does the same for every caller: it reads each request and its length, and queues a completion if the
// request is signaled. It counts in the file that NULL_DEVICE_TALLY names, so that a benchmark need not
// take a program's word for its rate. The counts are right for one posting thread.
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

#undef ibv_query_port
#undef ibv_reg_mr

namespace {

struct Counts {
  std::uint64_t requests;
  std::uint64_t bytes;
  std::uint64_t signaled;
};

struct Queue : ibv_cq {
  std::vector<std::uint64_t> ids;
  std::uint64_t mask = 0;
  std::uint64_t head = 0;
  std::uint64_t tail = 0;
};

struct Pair : ibv_qp {
  ibv_qp_cap limits{};
};

Counts unshared;
volatile Counts* counts = &unshared;  // another process reads them
ibv_device null0{.node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB, .name = "null0"};
constexpr ibv_gid kGid{.raw = {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}};

int post_send(ibv_qp* pair, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  auto& queue = *static_cast<Queue*>(pair->send_cq);
  std::uint64_t requests = counts->requests;
  std::uint64_t bytes = counts->bytes;
  std::uint64_t signaled = counts->signaled;
  for (; request != nullptr; request = request->next) {
    ++requests;
    bytes += request->sg_list->length;
    if ((request->send_flags & IBV_SEND_SIGNALED) == 0) continue;
    ++signaled;
    queue.ids[queue.tail++ & queue.mask] = request->wr_id;
  }
  counts->requests = requests;
  counts->bytes = bytes;
  counts->signaled = signaled;
  return 0;
}

int poll_cq(ibv_cq* handle, int room, ibv_wc* entries) {
  auto& queue = *static_cast<Queue*>(handle);
  const std::uint64_t count = std::min<std::uint64_t>(room, queue.tail - queue.head);
  for (std::uint64_t index = 0; index < count; ++index) {
    entries[index].wr_id = queue.ids[(queue.head + index) & queue.mask];
    entries[index].status = IBV_WC_SUCCESS;
    entries[index].opcode = IBV_WC_RDMA_WRITE;
  }
  queue.head += count;
  return static_cast<int>(count);
}

void share_counts() {
  const char* path = std::getenv("NULL_DEVICE_TALLY");
  if (path == nullptr || counts != &unshared) return;
  const int file = open(path, O_RDWR | O_CLOEXEC);
  void* mapped = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) std::abort();
  close(file);
  counts = static_cast<Counts*>(mapped);
}

template <typename T>
int destroy(T* object) {
  delete object;
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

ibv_device** ibv_get_device_list(int* count) {
  static std::array<ibv_device*, 2> list{&null0, nullptr};
  if (count != nullptr) *count = 1;
  return list.data();
}
void ibv_free_device_list(ibv_device** /*list*/) {}
const char* ibv_get_device_name(ibv_device* device) { return device->name; }

ibv_context* ibv_open_device(ibv_device* device) {
  share_counts();
  auto* context = new ibv_context{.device = device, .num_comp_vectors = 1};
  context->ops.post_send = post_send;
  context->ops.poll_cq = poll_cq;
  return context;
}
int ibv_close_device(ibv_context* context) { return destroy(context); }

int ibv_query_device(ibv_context* /*context*/, ibv_device_attr* attributes) {
  *attributes = {.max_qp = 1024,
                 .max_qp_wr = 32768,
                 .max_sge = 1,
                 .max_cqe = 1 << 22,
                 .max_qp_rd_atom = 16,
                 .max_qp_init_rd_atom = 16,
                 .phys_port_cnt = 1};
  return 0;
}

int ibv_query_port(ibv_context* /*context*/, std::uint8_t /*port*/, _compat_ibv_port_attr* old_form) {
  auto& port = *reinterpret_cast<ibv_port_attr*>(old_form);
  port.state = IBV_PORT_ACTIVE;
  port.max_mtu = port.active_mtu = IBV_MTU_4096;
  port.gid_tbl_len = port.pkey_tbl_len = port.lid = 1;
  port.link_layer = IBV_LINK_LAYER_INFINIBAND;
  return 0;
}

int ibv_query_gid(ibv_context* /*context*/, std::uint8_t /*port*/, int /*index*/, ibv_gid* gid) {
  *gid = kGid;
  return 0;
}
int ibv_query_pkey(ibv_context* /*context*/, std::uint8_t /*port*/, int /*index*/, __be16* key) {
  *key = 0xffff;
  return 0;
}
ssize_t _ibv_query_gid_table(ibv_context* /*context*/, ibv_gid_entry* entries, size_t /*room*/,
                             std::uint32_t /*flags*/, size_t /*size*/) {
  entries[0] = {.gid = kGid, .port_num = 1};
  return 1;
}

ibv_pd* ibv_alloc_pd(ibv_context* context) { return new ibv_pd{.context = context}; }
int ibv_dealloc_pd(ibv_pd* domain) { return destroy(domain); }

ibv_mr* ibv_reg_mr(ibv_pd* domain, void* address, size_t length, int /*access*/) {
  return new ibv_mr{.context = domain->context, .pd = domain, .addr = address, .length = length};
}
ibv_mr* ibv_reg_mr_iova2(ibv_pd* domain, void* address, size_t length, std::uint64_t /*iova*/,
                         unsigned /*access*/) {
  return ibv_reg_mr(domain, address, length, 0);
}
int ibv_dereg_mr(ibv_mr* region) { return destroy(region); }

ibv_comp_channel* ibv_create_comp_channel(ibv_context* /*context*/) {
  errno = EOPNOTSUPP;
  return nullptr;
}

ibv_cq* ibv_create_cq(ibv_context* context, int entries, void* /*user*/, ibv_comp_channel* /*channel*/,
                      int /*vector*/) {
  const std::uint64_t length = std::bit_ceil(static_cast<std::uint64_t>(entries));
  return new Queue{{.context = context, .cqe = entries}, std::vector<std::uint64_t>(length), length - 1};
}
int ibv_destroy_cq(ibv_cq* queue) { return destroy(static_cast<Queue*>(queue)); }

ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* attributes) {
  return new Pair{{.context = domain->context, .pd = domain, .send_cq = attributes->send_cq, .qp_num = 1},
                  attributes->cap};
}
int ibv_modify_qp(ibv_qp* /*pair*/, ibv_qp_attr* /*attributes*/, int /*mask*/) { return 0; }
int ibv_query_qp(ibv_qp* pair, ibv_qp_attr* attributes, int /*mask*/, ibv_qp_init_attr* initial) {
  attributes->cap = initial->cap = static_cast<Pair*>(pair)->limits;
  return 0;
}
int ibv_destroy_qp(ibv_qp* pair) { return destroy(static_cast<Pair*>(pair)); }
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
