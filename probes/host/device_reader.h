#pragma once

#include <memory>
#include <string>

#include "probes/host/host.h"
#include "probes/host/readings.h"

namespace rdmawatch::host {

enum class Depth {
  // State and Signals, for before and after a probe. It has no raw counters, and its PCIe and
  // interrupt readings are those of the last full one.
  brief,
  full,
};

// Reads one device, and remembers enough between readings to undo wraps. A read may block in the
// driver for ever. Not thread-safe.
class DeviceReader {
 public:
  DeviceReader(std::shared_ptr<const Host> host, std::string name);
  // For a program that reads only one device.
  DeviceReader(const ReadOptions& options, std::string name);
  ~DeviceReader();

  // New options for the same sysfs keep the totals, so that a reload looks like no rise or reset.
  void reconfigure(std::shared_ptr<const Host> host);

  // A device that is gone gives a reading with no ports.
  DeviceReading read(TimePoint now, Depth depth = Depth::full);

 private:
  class State;
  std::unique_ptr<State> state_;
};

// All there is to say about a `listed_only` device whose counters are not wanted; absent for any other.
// Never blocks.
std::optional<DeviceReading> listing_of(const Host& host, const std::string& name);

// Fills in a port's rate, speed and lanes from text like "40 Gb/sec (4X QDR)". Needs its link layer.
void parse_rate(std::string_view text, PortReading& port);

}  // namespace rdmawatch::host
