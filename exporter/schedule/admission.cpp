#include "exporter/schedule/admission.h"

namespace rdmawatch::schedule {
namespace {

class PortGrant final : public peer::Grant {
 public:
  PortGrant(std::shared_ptr<Station> station, std::vector<PortView> ports, std::unique_ptr<Turn> turn)
      : station_(std::move(station)), ports_(std::move(ports)), turn_(std::move(turn)) {}

  traffic::Placement placement(std::size_t index) const override {
    return ports_[index].placement(*station_->settings.get());
  }
  ceiling::Capacity capacity(std::size_t index, int path_mtu) const override {
    return ports_[index].capacity(*station_->settings.get(), path_mtu);
  }
  peer::Aftermath finish(std::span<const traffic::Effort> efforts) override {
    return turn_ ? turn_->finish(efforts) : peer::Aftermath{};
  }

 private:
  std::shared_ptr<Station> station_;
  std::vector<PortView> ports_;
  std::unique_ptr<Turn> turn_;  // null for a latency probe
};

class Admission final : public peer::Host {
 public:
  explicit Admission(std::shared_ptr<Station> station) : station_(std::move(station)) {}

  peer::Description describe() override { return station_->describe(); }

  Attempt<std::unique_ptr<peer::Grant>> admit(const std::vector<PortId>& ports, bool bulk,
                                              Duration lease) override {
    const auto settings = station_->settings.get();
    if (!settings->enabled) return fail(Reason::declined, "probes are turned off");
    auto views = find_active(station_->world.readings.latest(), ports);
    RDMAWATCH_TRY(views);
    if (!bulk) return std::make_unique<PortGrant>(station_, std::move(*views), nullptr);
    if (!settings->peers.bulk) return fail(Reason::declined, "bulk peer probes are turned off");
    RDMAWATCH_TRY(station_->gate.check_budget_to_answer(ports));
    auto turn = station_->gate.admit(ports, peer::kTurnWait, lease, {});
    RDMAWATCH_TRY(turn);
    return std::make_unique<PortGrant>(station_, std::move(*views), std::move(*turn));
  }

 private:
  std::shared_ptr<Station> station_;
};

}  // namespace

std::shared_ptr<peer::Host> admission_for(std::shared_ptr<Station> station) {
  return std::make_shared<Admission>(std::move(station));
}

}  // namespace rdmawatch::schedule
