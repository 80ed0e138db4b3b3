#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "exporter/explain/lines.h"
#include "probes/ceiling/model.h"
#include "probes/host/readings.h"

// What pasted tool output says. Each reader takes the lines that it knows and passes over the rest,
// so that pastes can be mixed. All text in here is printable.
namespace rdmawatch::explain {

inline constexpr int kDeepestNesting = 32;          // of JSON, and of PCIe bridges
inline constexpr std::size_t kMostItems = 100'000;  // iblinkinfo prints a line for each port of a fabric
inline constexpr std::size_t kMostRuns = 200;
inline constexpr std::size_t kMostRows = 5000;
inline constexpr std::uint64_t kLargestMessage = 1ULL << 31U;

struct Row {
  std::uint64_t size = 0;
  Bandwidth rate;  // as printed: both directions, in a bidirectional run
};

// One run of a perftest program.
struct Run {
  std::optional<ceiling::Operation> operation;
  std::string device;
  LinkLayer layer = LinkLayer::unknown;
  std::optional<ceiling::Framing> roce_framing;
  std::optional<int> mtu;
  std::optional<int> queue_pairs;
  std::optional<int> inline_limit;
  std::optional<int> list_length;
  std::optional<int> signal_every;
  bool bidirectional = false;
  bool dual_port = false;
  bool loopback = false;
  bool gpu_memory = false;
  std::vector<Row> rows;
};

struct PastedPort {
  std::string tool;
  std::string device;
  std::string address;       // on PCI
  bool numbered = false;     // the tool gave the reading's number
  bool maybe_fdr10 = false;  // the tool prints QDR and FDR10 alike
  host::PortReading reading;

  // One whose state was not pasted is taken to be up.
  bool down() const { return reading.state && !reading.active(); }
};

struct PastedCard {
  std::string tool;
  std::string address;
  std::string model;
  bool rdma = false;          // known to be an RDMA adapter, not just a network card
  bool tool_warned = false;   // mlnx_tune says that the card could use a faster slot
  host::PcieReading reading;  // its first link has a state
};

// One output of `ethtool -S`.
struct Counters {
  std::string netdev;  // empty unless the command was pasted too
  std::map<std::string, std::uint64_t> values;
};

struct Paste {
  std::vector<Run> runs;
  std::vector<PastedPort> ports;
  std::vector<PastedCard> cards;
  std::vector<Counters> counters;
  std::vector<std::string> notes;  // on what was recognised but is of no use as it stands

  std::size_t items() const {
    return runs.size() + ports.size() + cards.size() + counters.size() + notes.size();
  }
};

// Adds what every format's reader finds in the lines.
Result<void> read_formats(std::span<const Line> lines, Paste& paste);

// The signals that the catalog makes of these values, and the counters that it knows, under their pasted
// names.
host::PortReading port_with(const std::map<std::string, std::uint64_t>& ethtool);

// "0000:3b:00.0" and "3b:00.0" both give the latter.
std::optional<std::string> pci_address(std::string_view word);

inline bool is_power_of_two_in(int value, int least, int most) {
  return value >= least && value <= most && (value & (value - 1)) == 0;
}

}  // namespace rdmawatch::explain
