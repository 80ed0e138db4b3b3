#pragma once

#include <array>
#include <string>
#include <vector>

#include "exporter/diagnosis/diagnosis.h"
#include "exporter/diagnosis/history.h"
#include "exporter/diagnosis/thresholds.h"
#include "exporter/snapshot/expectations.h"

// Each rule is a pure function from a RuleInput to findings.
namespace rdmawatch::diagnosis {

// The results that can be judged between one port and one peer, or in loopback.
struct Path {
  std::string_view peer;
  std::array<const ProbeResult*, static_cast<std::size_t>(Probe::end)> results{};

  const ProbeResult* operator[](Probe probe) const { return results.at(static_cast<std::size_t>(probe)); }
  bool loopback() const { return peer == kLoopback; }
};

struct PortView {
  const host::DeviceReading& device;
  const host::PortReading& port;
  const DeviceHistory& device_history;
  const PortHistory& history;
  PortAssessment assessment;
  std::vector<Path> paths;

  const PortId& id() const { return assessment.id; }
  // A signal that the port does not count has not risen.
  Rise rise(host::Signal signal) const { return history.rise(signal).value_or(Rise{}); }
};

struct CardView {
  CardAssessment assessment;
  std::vector<const PortView*> active;  // into RuleInput::ports
};

// Only devices with a fresh reading have views.
class RuleInput {
 public:
  RuleInput(const Snapshot& now, const History& past, const Expectations& expected, const Thresholds& limits);
  RuleInput(const RuleInput&) = delete;
  RuleInput& operator=(const RuleInput&) = delete;

  const Snapshot& snapshot;
  const History& history;
  const Expectations& expectations;
  const Thresholds& thresholds;
  std::vector<PortView> ports;
  std::vector<CardView> cards;

  // The operator has said that this port is not in use.
  bool unused(const PortId& id) const { return expectations.up_of(id) == false; }
};

using Findings = std::vector<Finding>;

void judge_presence(const RuleInput& input, Findings& findings);
void judge_link(const RuleInput& input, const PortView& view, Findings& findings);
void judge_card(const RuleInput& input, const CardView& card, Findings& findings);
void judge_traffic(const RuleInput& input, const PortView& view, Findings& findings);
void judge_probes(const RuleInput& input, const PortView& view, Findings& findings);
void judge_control_channels(const RuleInput& input, Findings& findings);

// Shared by the rules.

// Appends a finding that has its subject and summary, for the caller to complete.
Finding& raise(Findings& findings, Cause cause, Severity severity, const PortId& port, std::string summary);
// The share of expected under which a large probe is slow.
double least_share(const Thresholds& thresholds, std::string_view peer);
// Still rising, and at this rate or more. A single event is never a rate.
bool rises_at(const Rise& rise, double per_minute);
// The port's ceilings if its device had this PCIe path, or it had this MTU.
ceiling::Capacity capacity_with(const PortView& view, const host::PcieReading& pcie);
ceiling::Capacity capacity_with(const PortView& view, int mtu);
bool loopback_is_slow(const RuleInput& input, const PortView& view);
// What to do about drops, which depends on whether PFC is on for the priority in use.
std::string flow_control_advice(const RuleInput& input, const PortView& view);

std::string format_probe(Probe probe, const Path& path);           // "write probe with node7"
std::string format_count(double count);                            // "34,547"
std::string format_share(double share);                            // "84%", "0.1%"
std::string format_rise(const Rise& rise, std::string_view what);  // "40 errors in 2 s"

}  // namespace rdmawatch::diagnosis
