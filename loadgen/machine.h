#pragma once

#include <map>
#include <mutex>
#include <span>

#include "loadgen/cuda.h"
#include "loadgen/options.h"
#include "probes/active/peer/port_view.h"
#include "probes/passive/guarded_reader.h"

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
  std::shared_ptr<CudaMemory> gpu;                        // if set, each device's PCIe path leads to this GPU
  std::map<std::string, std::string_view> gpu_distances;  // by device, where sysfs shows them
  std::set<std::string> data_direct;  // the devices that should reach the GPU by Data Direct

  peer::Description describe() const;
  traffic::Placement placement(const PortId& port, const verbs::PathOptions& path) const;
  // The counters of loss, errors and congestion that rose since `earlier`.
  std::vector<MovedCounter> errors_since(const Survey& earlier) const;
  // Interrupts on the adapters' completion vectors since `earlier`.
  std::optional<double> interrupts_since(const Survey& earlier) const;
};

// Reads the host. A device that is stuck in its driver is left out, and holds up no other. Thread-safe.
class Machine {
 public:
  explicit Machine(host::ReadOptions options);

  // Puts all buffers on this GPU. Call before survey().
  Result<void> use_gpu(const std::string& cuda_library, int number);

  // Reads the chosen ports, or all ports if there are no choices. A choice that matches no port is an error,
  // unless `partly` is set and the chosen device is unresponsive.
  Result<Survey> survey(std::span<const PortChoice> choices, bool partly = false);
  // Reads those of the given ports that still exist.
  Survey survey(std::span<const PortId> ports);

 private:
  // Returns false if the device does not answer in time.
  bool read_device(const std::string& name, Survey& survey);
  void add_device(std::shared_ptr<const host::DeviceReading> reading, Survey& survey) const;

  host::ReadOptions options_;
  std::shared_ptr<CudaMemory> gpu_;
  host::Gpus gpus_;
  std::mutex mutex_;  // guards the two members below; never held across a call into a driver
  std::map<std::string, host::GuardedReader> devices_;
  host::DirectReader host_reader_;
};

}  // namespace rdmawatch::load
