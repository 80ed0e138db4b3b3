#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "probes/host/folder.h"
#include "probes/host/readings.h"

namespace rdmawatch::host {

// The completion vectors in /proc/interrupts, of every card.
struct InterruptTable {
  struct Vector {
    int irq = 0;
    std::string name;
    std::vector<std::pair<int, std::uint32_t>> counts;  // by CPU, where not zero
  };
  int online_cpus = 0;
  int highest_cpu = 0;
  std::vector<Vector> vectors;
};

std::optional<InterruptTable> parse_interrupts(std::string_view text);

// Follows one function's vectors. The kernel's counts are 32 bits wide, and go when a vector is freed.
class InterruptCounter {
 public:
  // Absent if the function has no completion vectors.
  std::optional<InterruptReading> read(const InterruptTable& table, const std::string& function,
                                       Recorder* recorder);

 private:
  std::map<std::pair<int, int>, std::uint32_t> last_;  // by IRQ and CPU
  std::vector<double> by_cpu_;
};

}  // namespace rdmawatch::host
