// rdmawatch on fake ports. Several of these processes make a fleet, and data moves between them by
// process_vm_writev and process_vm_readv. Datagrams go over UDP, to a loopback address made from the process
// id.
//
// By default there are eight 400G RoCE ports, mlx5_0 to mlx5_7, and a GID holds its owner's process id. For
// each queue pair that posted, it prints: "used", the far end's process and rail, and two times.
//
// RDMAWATCH_FAKE_HOST names a folder of tests/fleets instead. Its verbs.json describes the devices, and
// ../networks/NETWORK/ADDRESS holds the id of the process that a port on that network reaches there. With
// RDMAWATCH_FAKE_SLEEPS set, a probe does not spin, so that two cores can play many at once.

#include <arpa/inet.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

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

bool copy_with(pid_t process, bool read, std::span<std::byte> local, std::uint64_t remote) {
  const iovec here{local.data(), local.size()};
  const iovec there{std::bit_cast<void*>(remote), local.size()};
  return (read ? process_vm_readv : process_vm_writev)(process, &here, 1, &there, 1, 0) == std::ssize(local);
}

sockaddr_in mailbox_of(pid_t process) { return {AF_INET, htons(14793), {htonl(0x7f800000U | process)}}; }

int own_mailbox() {
  static const int mailbox = [] {
    const int socket = ::socket(AF_INET, SOCK_DGRAM, 0);
    const sockaddr_in own = mailbox_of(getpid());
    if (bind(socket, reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0) std::abort();
    return socket;
  }();
  return mailbox;
}

void mail_to(pid_t process, std::span<const FakeDatagram> datagrams) {
  const sockaddr_in far = mailbox_of(process);
  sendto(own_mailbox(), datagrams.data(), datagrams.size_bytes(), 0, reinterpret_cast<const sockaddr*>(&far),
         sizeof far);
}

void take_mail(FakeVerbs& fake) {
  sigset_t all{};
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::vector<FakeDatagram> datagrams(1024);
  for (ssize_t size = 0;
       (size = recv(own_mailbox(), datagrams.data(), std::span(datagrams).size_bytes(), 0)) >= 0;)
    fake.deliver(std::span(datagrams).first(size / sizeof(FakeDatagram)));
}

void send_by_gid(const FakePort& /*near*/, const ibv_ah_attr& far, std::span<const FakeDatagram> datagrams) {
  mail_to(owner_of(far.grh.dgid), datagrams);
}

bool copy_by_gid(const FakePort& /*near*/, const ibv_ah_attr& far, bool read, std::span<std::byte> local,
                 std::uint64_t remote) {
  return copy_with(owner_of(far.grh.dgid), read, local, remote);
}

std::vector<FakeDevice> described_in(const std::filesystem::path& host) {
  const std::map<std::string, verbs::AddressOwner> owners{{"vrf", verbs::AddressOwner::vrf_here},
                                                          {"other", verbs::AddressOwner::other}};
  const std::map<std::string, verbs::GidType> types{
      {"ib", verbs::GidType::infiniband}, {"v1", verbs::GidType::roce_v1}, {"v2", verbs::GidType::roce_v2}};
  std::vector<FakeDevice> devices;
  for (const auto& device : nlohmann::json::parse(std::ifstream(host / "verbs.json"))) {
    FakePort port{
        .link_layer = device.at("layer") == "Ethernet" ? LinkLayer::ethernet : LinkLayer::infiniband,
        .lid = device.at("lid"),
        .rate = Bandwidth::from_gbps(device.at("gbps")),
        .needs_global_header = device.at("virtual"),
        .network = device.at("network")};
    for (const auto& gid : device.at("gids")) {
      const int index = static_cast<int>(port.gids.size());
      port.gids.push_back(roce_gid(index, gid.at("address"), types.at(gid.at("type"))));
      if (gid.at("owner") != "host") port.owners[index] = owners.at(gid.at("owner"));
    }
    devices.push_back(
        {.name = device.at("name"), .ports = {port}, .per_message = std::chrono::microseconds(20)});
  }
  return devices;
}

// An address that no file names gets no answer.
FakeWorld world_around(const std::filesystem::path& host) {
  const auto process_at = [host, known = std::make_shared<std::map<std::string, pid_t>>()](
                              const FakePort& near, const ibv_ah_attr& far) {
    const verbs::Gid gid{std::bit_cast<std::array<std::uint8_t, 16>>(far.grh.dgid)};
    const bool infiniband = near.link_layer == LinkLayer::infiniband;
    if (infiniband && far.is_global != 0 && far.grh.dgid.global.interface_id == 0) return 0;
    const std::string place = near.network + '/' + (infiniband ? std::to_string(far.dlid) : gid.text());
    pid_t& process = (*known)[place];
    if (process == 0) std::ifstream(host / "../networks" / place) >> process;
    return process;
  };
  return {.copy =
              [process_at](const FakePort& near, const ibv_ah_attr& far, bool read,
                           std::span<std::byte> local, std::uint64_t remote) {
                const pid_t process = process_at(near, far);
                return process != 0 && copy_with(process, read, local, remote);
              },
          .send =
              [process_at](const FakePort& near, const ibv_ah_attr& far,
                           std::span<const FakeDatagram> datagrams) {
                if (const pid_t process = process_at(near, far); process != 0) mail_to(process, datagrams);
              }};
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

int main(int count, char** arguments) {
  using namespace rdmawatch;
  // Under Yama, this lets the benchmark's other children reach this one's memory.
  prctl(PR_SET_PTRACER, getppid());
  setlinebuf(stdout);
  test::SleeplessClock sleepless;
  Clock& clock = std::getenv("RDMAWATCH_FAKE_SLEEPS") != nullptr ? system_clock() : sleepless;
  const char* host = std::getenv("RDMAWATCH_FAKE_HOST");
  test::FakeVerbs fake(clock, host != nullptr ? test::described_in(host) : test::rails(),
                       host != nullptr
                           ? test::world_around(host)
                           : test::FakeWorld{test::copy_by_gid, test::print_use, test::send_by_gid});
  test::own_mailbox();
  std::thread(test::take_mail, std::ref(fake)).detach();
  if (host != nullptr) fake.files = host;
  _exit(cli::run(count, arguments, fake));
}
