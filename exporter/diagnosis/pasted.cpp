#include "exporter/diagnosis/pasted.h"

#include "exporter/diagnosis/causes.h"

namespace rdmawatch::diagnosis {
namespace {

// The rules compare large transfers with small ones in the places of the two read probes.
std::vector<ProbeSeries> as_probes(const PastedTest& test, const PortId& port) {
  const std::string peer(test.loopback ? kLoopback : "the other end");
  const auto series = [&](Probe probe, const Figures& figures) {
    return ProbeSeries{.key = {port, peer, probe}, .last_run = ProbeResult{.figures = figures}};
  };
  std::vector<ProbeSeries> probes;
  if (test.smaller) probes.push_back(series(Probe::read_small, {.bandwidth = *test.smaller}));
  probes.push_back(series(Probe::read, {.bandwidth = test.rate, .expected = test.expected}));
  return probes;
}

}  // namespace

Findings judge_pasted(const PastedDevice& device, const Thresholds& thresholds) {
  // The history takes a rise from two readings. No rule sees the time between them.
  auto before = std::make_shared<host::DeviceReading>(device.reading);
  before->taken -= std::chrono::seconds(1);
  for (host::PortReading& port : before->ports) {
    for (int index = 0; index < static_cast<int>(host::Signal::count); ++index) {
      if (auto& total = port.signals[static_cast<host::Signal>(index)]) total = 0;
    }
  }
  Snapshot snapshot{.host = {{{device.reading.name, before, true}}}};
  History history;
  history.record(snapshot, thresholds);
  snapshot.host.devices.front().reading = std::make_shared<host::DeviceReading>(device.reading);
  history.record(snapshot, thresholds);

  if (device.test)
    snapshot.probes = as_probes(*device.test, {device.reading.name, device.reading.ports.front().number});
  const Expectations expectations{.rate = device.expected_rate};
  Findings findings = run_rules(RuleInput(snapshot, history, expectations, thresholds, &device));
  for (Finding& finding : findings) {
    finding.peer.clear();
    // What has no name is called "the port" or "the card".
    if (finding.summary.starts_with("the ")) finding.summary.front() = 'T';
  }
  return findings;
}

}  // namespace rdmawatch::diagnosis
