#include "exporter/schedule/answering.h"

namespace rdmawatch::schedule {
namespace {

class PortGrant final : public peer::Grant {
 public:
  PortGrant(std::shared_ptr<ProbeContext> context, std::vector<PortView> ports,
            std::unique_ptr<BulkPermit> permit)
      : context_(std::move(context)), ports_(std::move(ports)), permit_(std::move(permit)) {}

  traffic::Placement placement(std::size_t index) const override {
    return context_->placement_of(ports_[index], *context_->settings.get());
  }
  ceiling::Capacity capacity(std::size_t index, int path_mtu) const override {
    return ports_[index].capacity(context_->settings.get()->expectations.rate_of(ports_[index].id()),
                                  path_mtu);
  }
  peer::Interference finish(std::span<const traffic::Effort> efforts) override {
    return permit_ ? permit_->finish(efforts) : peer::Interference{};
  }

 private:
  std::shared_ptr<ProbeContext> context_;
  std::vector<PortView> ports_;
  std::unique_ptr<BulkPermit> permit_;  // null for a latency probe
};

class Answering final : public peer::PortOwner {
 public:
  explicit Answering(std::shared_ptr<ProbeContext> context) : context_(std::move(context)) {}

  peer::Description describe() override { return context_->describe(); }
  bool answers_path_probes() override { return context_->settings.get()->peers.paths; }

  Attempt<std::unique_ptr<peer::Grant>> admit(const std::vector<PortId>& ports,
                                              const peer::OpenRequest& request) override {
    const auto settings = context_->settings.get();
    if (!settings->enabled) return fail(Reason::declined, "probes are turned off");
    auto views = find_active(context_->dependencies.readings.latest(), ports);
    RDMAWATCH_TRY(views);
    RDMAWATCH_TRY(check_bonds(*views, true));
    if (!request.bulk) return std::make_unique<PortGrant>(context_, std::move(*views), nullptr);
    if (!settings->peers.bulk) return fail(Reason::declined, "bulk peer probes are turned off");
    BulkAdmission& admission = context_->admission;
    const Occasion occasion = request.on_demand == true ? Occasion::on_demand : Occasion::scheduled;
    RDMAWATCH_TRY(occasion == Occasion::on_demand ? admission.check_budget(ports, occasion)
                                                  : admission.check_budget_to_answer(ports));
    auto permit = admission.admit(ports, peer::kTurnWait, request.lease, {}, occasion);
    RDMAWATCH_TRY(permit);
    return std::make_unique<PortGrant>(context_, std::move(*views), std::move(*permit));
  }

 private:
  std::shared_ptr<ProbeContext> context_;
};

}  // namespace

std::shared_ptr<peer::PortOwner> answering_for(std::shared_ptr<ProbeContext> context) {
  return std::make_shared<Answering>(std::move(context));
}

}  // namespace rdmawatch::schedule
