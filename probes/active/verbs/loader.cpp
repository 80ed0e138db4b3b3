// libibverbs is loaded on first use, so that a host without it still has counters and `explain`. The inline
// functions in verbs.h call library symbols by name, so this file defines forwarding stubs for them.

#include "probes/active/verbs/loader.h"

#include <dlfcn.h>
#include <infiniband/efadv.h>
#include <infiniband/verbs.h>

namespace rdmawatch::verbs {

bool load_libibverbs() {
  // ibv_reg_dmabuf_mr, from rdma-core 34, is the newest call that we use.
  static const bool loaded = dlopen("libibverbs.so.1", RTLD_NOW | RTLD_GLOBAL) != nullptr &&
                             dlsym(RTLD_DEFAULT, "ibv_reg_dmabuf_mr") != nullptr;
  return loaded;
}

bool load_libefa() {
  // libibverbs has already loaded this file as a provider, but keeps its symbols private.
  static const bool loaded = load_libibverbs() && dlopen("libefa.so.1", RTLD_NOW | RTLD_GLOBAL) != nullptr &&
                             dlsym(RTLD_DEFAULT, "efadv_create_qp_ex") != nullptr;
  return loaded;
}

Mlx5RegDmabufMr* find_mlx5dv_reg_dmabuf_mr() {
  static void* const library = dlopen("libmlx5.so.1", RTLD_NOW);
  return library != nullptr ? reinterpret_cast<Mlx5RegDmabufMr*>(dlsym(library, "mlx5dv_reg_dmabuf_mr"))
                            : nullptr;
}

}  // namespace rdmawatch::verbs

// RTLD_DEFAULT finds a preloaded library first, and never these definitions, which are not exported. Before
// glibc 2.36, RTLD_NEXT would give the oldest version of each symbol, whose structs differ.
#define REAL(name)                                                                                  \
  [] {                                                                                              \
    static const auto found = rdmawatch::verbs::load_libibverbs()                                   \
                                  ? reinterpret_cast<decltype(&(name))>(dlsym(RTLD_DEFAULT, #name)) \
                                  : nullptr;                                                        \
    return found;                                                                                   \
  }()

#pragma push_macro("ibv_query_port")
#undef ibv_query_port

extern "C" {

ibv_device** ibv_get_device_list(int* num_devices) { return REAL(ibv_get_device_list)(num_devices); }
void ibv_free_device_list(ibv_device** list) { return REAL(ibv_free_device_list)(list); }
ibv_context* ibv_open_device(ibv_device* device) { return REAL(ibv_open_device)(device); }
int ibv_close_device(ibv_context* context) { return REAL(ibv_close_device)(context); }
int ibv_query_device(ibv_context* context, ibv_device_attr* device_attr) {
  return REAL(ibv_query_device)(context, device_attr);
}
int ibv_query_port(ibv_context* context, uint8_t port_num, _compat_ibv_port_attr* port_attr) {
  return REAL(ibv_query_port)(context, port_num, port_attr);
}
ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, size_t max_entries, uint32_t flags,
                             size_t entry_size) {
  return REAL(_ibv_query_gid_table)(context, entries, max_entries, flags, entry_size);
}
int ibv_query_pkey(ibv_context* context, uint8_t port_num, int index, __be16* pkey) {
  return REAL(ibv_query_pkey)(context, port_num, index, pkey);
}
ibv_pd* ibv_alloc_pd(ibv_context* context) { return REAL(ibv_alloc_pd)(context); }
int ibv_dealloc_pd(ibv_pd* pd) { return REAL(ibv_dealloc_pd)(pd); }
ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* addr, size_t length, uint64_t iova, unsigned access) {
  return REAL(ibv_reg_mr_iova2)(pd, addr, length, iova, access);
}
ibv_mr* ibv_reg_dmabuf_mr(ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd, int access) {
  return REAL(ibv_reg_dmabuf_mr)(pd, offset, length, iova, fd, access);
}
int ibv_dereg_mr(ibv_mr* mr) { return REAL(ibv_dereg_mr)(mr); }
ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return REAL(ibv_create_comp_channel)(context);
}
int ibv_destroy_comp_channel(ibv_comp_channel* channel) { return REAL(ibv_destroy_comp_channel)(channel); }
ibv_cq* ibv_create_cq(ibv_context* context, int cqe, void* cq_context, ibv_comp_channel* channel,
                      int comp_vector) {
  return REAL(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);
}
int ibv_destroy_cq(ibv_cq* cq) { return REAL(ibv_destroy_cq)(cq); }
int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** cq_context) {
  return REAL(ibv_get_cq_event)(channel, cq, cq_context);
}
void ibv_ack_cq_events(ibv_cq* cq, unsigned nevents) { return REAL(ibv_ack_cq_events)(cq, nevents); }
int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return REAL(ibv_get_async_event)(context, event);
}
void ibv_ack_async_event(ibv_async_event* event) { return REAL(ibv_ack_async_event)(event); }
ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  return REAL(ibv_create_qp)(pd, qp_init_attr);
}
int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  return REAL(ibv_modify_qp)(qp, attr, attr_mask);
}
ibv_qp_ex* ibv_qp_to_qp_ex(ibv_qp* qp) { return REAL(ibv_qp_to_qp_ex)(qp); }
int ibv_destroy_qp(ibv_qp* qp) { return REAL(ibv_destroy_qp)(qp); }
ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* attr) { return REAL(ibv_create_ah)(pd, attr); }
int ibv_destroy_ah(ibv_ah* ah) { return REAL(ibv_destroy_ah)(ah); }
const char* ibv_wc_status_str(ibv_wc_status status) { return REAL(ibv_wc_status_str)(status); }

int efadv_query_device(ibv_context* ibvctx, efadv_device_attr* attr, uint32_t inlen) {
  return REAL(efadv_query_device)(ibvctx, attr, inlen);
}
ibv_qp* efadv_create_qp_ex(ibv_context* ibvctx, ibv_qp_init_attr_ex* attr_ex, efadv_qp_init_attr* efa_attr,
                           uint32_t inlen) {
  return REAL(efadv_create_qp_ex)(ibvctx, attr_ex, efa_attr, inlen);
}

}  // extern "C"

#pragma pop_macro("ibv_query_port")
