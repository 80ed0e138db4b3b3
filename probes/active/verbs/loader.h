#pragma once

#include <cstddef>
#include <cstdint>

struct ibv_mr;
struct ibv_pd;

namespace rdmawatch::verbs {

// Whether the host has a libibverbs with every call that probes need. If not, no ibv_ function may be called.
bool load_libibverbs();
// The same for libefa and the efadv_ functions.
bool load_libefa();

// Declared here, since the headers that we build with may be older than the host's libmlx5. Null if it is old
// too.
using Mlx5RegDmabufMr = ibv_mr*(ibv_pd* domain, std::uint64_t offset, std::size_t length, std::uint64_t iova,
                                int descriptor, int access, int mlx5_access);
Mlx5RegDmabufMr* find_mlx5dv_reg_dmabuf_mr();

}  // namespace rdmawatch::verbs
