#pragma once

#include "exporter/config/config.h"
#include "exporter/diagnosis/diagnoser.h"
#include "exporter/monitor/host_monitor.h"
#include "exporter/schedule/scheduler.h"

namespace rdmawatch::service {

struct Observation {
  Snapshot snapshot;
  diagnosis::Diagnosis diagnosis;
};

// Joins readings and probe results into snapshots, and diagnoses them. The exporter and `check` each
// drive one. Thread-safe.
class Observer {
 public:
  Observer(const config::Config& config, verbs::Library& library, Clock& clock);

  // Never starts or waits for a probe.
  Observation observe(Duration max_age);
  void reconfigure(const config::Config& config);

  std::shared_ptr<const config::Config> config() const { return config_.get(); }
  const std::shared_ptr<schedule::ProbeContext>& context() const { return context_; }
  schedule::Scheduler& scheduler() { return scheduler_; }

 private:
  schedule::Current<config::Config> config_;
  Clock& clock_;
  std::shared_ptr<monitor::HostMonitor> monitor_;
  std::shared_ptr<schedule::ProbeContext> context_;
  schedule::Scheduler scheduler_;
  std::mutex mutex_;
  diagnosis::Diagnoser diagnoser_;
};

}  // namespace rdmawatch::service
