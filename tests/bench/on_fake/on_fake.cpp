// rdmawatch on eight fake 400G RoCE ports, mlx5_0 to mlx5_7. Several of these processes make a fleet: a GID
// holds its owner's process id, and data moves between them by process_vm_writev and process_vm_readv.
// For each queue pair that posted, it prints: "used", the far end's process and rail, and two times.

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#include <bit>
#include <cstring>

#include "exporter/cli/commands.h"
#include "tests/fake/fake_verbs.h"

namespace rdmawatch::test {
namespace {

constexpr int kRails = 8;

// The fake sleeps through an empty poll. An adapter does not, and that spinning is most of a probe's cost.
class SleeplessClock final : public Clock {
 public:
  TimePoint now() const override { return system_clock().now(); }
  WallTime wall() const override { return system_clock().wall(); }
  void sleep_for(Duration /*duration*/, const std::stop_token& /*stop*/) override {}
};

pid_t owner_of(const ibv_gid& gid) {
  std::uint32_t last = 0;
  std::memcpy(&last, &gid.raw[12], sizeof last);
  return static_cast<pid_t>(ntohl(last));
}

bool copy_between_processes(const ibv_gid& far, bool read, std::span<std::byte> local, std::uint64_t remote) {
  const iovec here{local.data(), local.size()};
  const iovec there{std::bit_cast<void*>(remote), local.size()};
  return (read ? process_vm_readv : process_vm_writev)(owner_of(far), &here, 1, &there, 1, 0) ==
         std::ssize(local);
}

void print_use(const ibv_gid& far, TimePoint first, TimePoint last) {
  fmt::print("used {} {} {:.6f} {:.6f}\n", owner_of(far), far.raw[5], to_seconds(first.time_since_epoch()),
             to_seconds(last.time_since_epoch()));
}

std::vector<FakeDevice> rails() {
  std::vector<FakeDevice> devices;
  devices.reserve(kRails);
  for (int rail = 0; rail < kRails; ++rail) {
    const auto address = fmt::format("2001:db8:{}::{:x}:{:x}", rail, getpid() / 0x10000, getpid() % 0x10000);
    devices.push_back({.name = fmt::format("mlx5_{}", rail),
                       .ports = {{.link_layer = LinkLayer::ethernet,
                                  .rate = Bandwidth::from_gbps(390),
                                  .gids = {roce_gid(0, address)}}},
                       .per_message = std::chrono::nanoseconds(10)});
  }
  return devices;
}

}  // namespace
}  // namespace rdmawatch::test

// Each process stands for a host, so each needs a bulk-probe turn of its own: an abstract socket's name
// gets the process id added.
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
extern "C" int __real_bind(int socket, const sockaddr* address, socklen_t length);
extern "C" int __wrap_bind(int socket, const sockaddr* address, socklen_t length) {
  if (address->sa_family != AF_UNIX) return __real_bind(socket, address, length);
  sockaddr_un own{};
  std::memcpy(&own, address, length);
  const pid_t process = getpid();
  std::memcpy(&own.sun_path[sizeof own.sun_path - sizeof process], &process, sizeof process);
  return __real_bind(socket, reinterpret_cast<const sockaddr*>(&own), sizeof own);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

int main(int count, char** arguments) {
  using namespace rdmawatch;
  // Under Yama, this lets the benchmark's other children reach this one's memory.
  prctl(PR_SET_PTRACER, getppid());
  setlinebuf(stdout);
  test::SleeplessClock clock;
  test::FakeVerbs fake(clock, test::rails(), {test::copy_between_processes, test::print_use});
  _exit(cli::run(count, arguments, fake));
}
