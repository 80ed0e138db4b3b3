// The LLDP adverts of the switch at the other end of each Ethernet cable.

#include "probes/passive/switches/lldp.h"

#include <fmt/format.h>
#include <linux/capability.h>

#include <algorithm>

#include "probes/common/base/program.h"
#include "probes/passive/netdev/netdev.h"
#include "probes/passive/switches/neighbor_source.h"

namespace rdmawatch::host {
namespace {

using namespace std::chrono_literals;

// Switches advertise about this often.
constexpr Duration kLldpdPace = 30s;

class LldpReader final : public GatheredReader {
 public:
  LldpReader() : GatheredReader("lldp") {}

 private:
  struct Cable {
    std::optional<LldpListener> listener;
    CableEnd end;
    std::string problem;
    bool heard = false;  // by the listener, since the link last changed
    std::uint64_t changes = 0;
  };

  void list_cables(const ReadRequest& request) {
    auto devices = request.host.devices().value_or(std::vector<DeviceEntry>());
    if (devices == devices_ && request.now - listed_ < kDescriptionLifetime) return;
    devices_ = std::move(devices);
    listed_ = request.now;
    const std::set<std::string> netdevs = find_cables(request.host).ethernet;
    std::erase_if(cables_, [&netdevs](const auto& entry) { return !netdevs.contains(entry.first); });
    for (const std::string& netdev : netdevs) cables_.try_emplace(netdev);
  }

  static void listen(Cable& cable, int netdev_index, TimePoint now) {
    if (!cable.listener || cable.listener->netdev_index() != netdev_index) {
      auto listener = LldpListener::open(netdev_index);
      cable.problem = listener ? "" : "cannot listen for LLDP: " + errno_text(listener.error());
      cable.listener = listener ? std::optional(std::move(*listener)) : std::nullopt;
    }
    for (Advert& advert : cable.listener ? cable.listener->drain() : std::vector<Advert>()) {
      cable.end.hear(std::move(advert), now);
      cable.heard = true;
    }
  }

  // lldpd already knows the neighbors, whereas a listener must wait for the next advert.
  void ask_lldpd(TimePoint now) {
    const auto is_heard = [](const auto& entry) { return entry.second.heard; };
    if (std::ranges::all_of(cables_, is_heard) || (asked_lldpd_ && now - *asked_lldpd_ < kLldpdPace)) return;
    asked_lldpd_ = now;
    const std::string report = output_of({"lldpctl", "-f", "json0"}, 500ms).value_or("");
    // lldpctl prints an empty report even if it cannot reach the daemon.
    const auto adverts = parse_lldpctl(report);
    lldpd_answers_ |= !adverts.empty();
    for (const auto& [netdev, advert] : adverts) {
      if (const auto cable = cables_.find(netdev); cable != cables_.end())
        cable->second.end.hear(advert, now);
    }
  }

  std::optional<KernelAnswer> ask(const ReadRequest& request,
                                  std::vector<ReadProblem>& /*problems*/) override {
    list_cables(request);
    const bool may_listen = has_capability(CAP_NET_RAW);
    for (auto& [netdev, cable] : cables_) {
      const Folder folder = request.host.sysfs("class/net/" + netdev);
      const auto changes = folder.integer<std::uint64_t>("carrier_changes").value_or(0);
      cable.heard &= std::exchange(cable.changes, changes) == changes;
      const std::string state = folder.text("operstate");
      cable.end.follow_link(state == "up" || state == "unknown", changes, request.now);
      if (const auto index = folder.integer("ifindex"); index && may_listen)
        listen(cable, *index, request.now);
    }
    ask_lldpd(request.now);
    if (!cables_.empty() && !may_listen && !lldpd_answers_) return std::nullopt;
    std::vector<KernelAnswer> records;
    for (const auto& [netdev, cable] : cables_) {
      const Neighbor unknown{.problem = cable.problem.empty() ? "no LLDP has been heard" : cable.problem};
      records.push_back(neighbor_record(netdev, cable.end.neighbor() ? *cable.end.neighbor() : unknown));
    }
    return join_records(records);
  }

  std::function<void(HostReading&)> take(const Host& /*host*/, const Gathered& gathered) override {
    return take_neighbors(gathered);
  }

  std::vector<DeviceEntry> devices_;
  TimePoint listed_;
  std::map<std::string, Cable> cables_;
  std::optional<TimePoint> asked_lldpd_;
  bool lldpd_answers_ = false;
};

}  // namespace

SourceCode lldp_source() {
  return {.open = make_reader<LldpReader>,
          .available = can_be_gathered,
          .covers = [](const DeviceReading& device) { return has_port_of(device, LinkLayer::ethernet); },
          .metrics = {neighbor_metrics()},
          .write_device = [](const HostReading& host, const DeviceReading& device,
                             Samples& out) { write_neighbors(host, device, LinkLayer::ethernet, out); }};
}

}  // namespace rdmawatch::host
