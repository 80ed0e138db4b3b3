#pragma once

#include <map>
#include <mutex>
#include <span>

#include "loadgen/options.h"
#include "probes/peer/port_view.h"
#include "probes/sources/direct_reader.h"

namespace rdmawatch::load {

struct MovedCounter {
  std::string where;  // "mlx5_0:1", or a server's name and port
  std::string name;
  double rise = 0;
};

// This host's ports at one moment.
struct Survey {
  std::map<PortId, peer::PortView> ports;
  host::HostReading whole;
  std::optional<double> host_interrupts;

  peer::Description describe() const;
  // The counters of loss, errors and congestion that rose since `earlier`.
  std::vector<MovedCounter> errors_since(const Survey& earlier) const;
  // Of the adapters' completion vectors.
  std::optional<double> interrupts_since(const Survey& earlier) const;
};

// Reads the host. Thread-safe.
class Machine {
 public:
  explicit Machine(host::ReadOptions options) : options_(std::move(options)), reader_(options_) {}

  // The ports that the choices cover, or all of them. A choice that covers none is an error.
  Result<Survey> survey(std::span<const PortChoice> choices);
  // These ports, as far as they still exist.
  Survey survey(std::span<const PortId> ports);

 private:
  void read_device(const std::string& name, Survey& survey);

  host::ReadOptions options_;
  std::mutex mutex_;
  host::DirectReader reader_;
};

}  // namespace rdmawatch::load
