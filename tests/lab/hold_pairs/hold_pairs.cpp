// hold_pairs COUNT: holds that many queue pairs on the first device for ten minutes. As in some jobs, the
// thread that made them has ended.

#include <infiniband/verbs.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

namespace {

bool make_pairs(ibv_context* context, long count) {
  ibv_pd* domain = ibv_alloc_pd(context);
  ibv_cq* queue = ibv_create_cq(context, 1, nullptr, nullptr, 0);
  for (; count > 0; --count) {
    ibv_qp_init_attr shape{.send_cq = queue, .recv_cq = queue, .cap = {1, 1, 1, 1}, .qp_type = IBV_QPT_RC};
    if (domain == nullptr || queue == nullptr || ibv_create_qp(domain, &shape) == nullptr) return false;
  }
  return true;
}

}  // namespace

int main(int count, char** words) {
  ibv_device** devices = ibv_get_device_list(nullptr);
  if (count != 2 || devices == nullptr || *devices == nullptr) return 2;
  ibv_context* context = ibv_open_device(*devices);
  bool made = false;
  std::thread([&] {
    made = context != nullptr && make_pairs(context, std::strtol(words[1], nullptr, 10));
  }).join();
  if (!made) {
    std::perror("cannot make the queue pairs");
    return 1;
  }
  std::puts("held");
  std::fflush(stdout);
  sleep(600);
}
