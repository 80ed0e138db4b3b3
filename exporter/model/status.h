#pragma once

#include "exporter/model/past.h"
#include "exporter/model/snapshot.h"
#include "probes/passive/netdev/traffic_class.h"

// A node's status. The page, `check`, the gate and `fleet status` all use it, whether it was built in this
// process or read from /api/v1/status. docs/diagnosis.md describes the fields.
namespace rdmawatch {

template <typename T>
struct BothWays {
  std::optional<T> receive;
  std::optional<T> transmit;
};

inline constexpr std::uint32_t kSmallMessage = 32;

// The last run of one probe with one peer. Names are strings, since a later version may add probes.
struct ProbeStatus {
  std::string probe;
  std::string peer;
  Outcome result = Outcome::skipped;
  Duration age{};
  bool outdated = false;  // the result no longer reflects the port's state
  std::string reason;
  std::string detail;
  std::string since_skipped;  // the reason, if a later attempt was skipped
  std::optional<int> path_mtu;
  std::optional<Duration> round_trip;
  std::optional<Bandwidth> rate;
  std::optional<double> messages_per_second;
  std::optional<Bandwidth> expected;
  std::optional<double> share_of_expected;
  bool above_bound = false;
  std::optional<bool> slow;
};

struct PcieLinkStatus {
  std::string lower;
  std::string upper;
  bool narrowest = false;
  std::string link;
  std::string lower_supports;
  std::string upper_supports;
};

struct SmallMessageStatus {
  std::string posting;
  double pcie_transactions = 0;
  double pcie_limit_per_second = 0;
  std::optional<double> measured_per_second;
  std::optional<bool> at_pcie_limit;
};

struct ModuleStatus {
  host::Module module;
  std::string netdev;
  Duration age{};
};

struct NeighborStatus {
  std::string netdev;
  std::string switch_name;
  std::string switch_id;
  std::string switch_port;
  std::string problem;
  std::optional<double> physical_errors;
};

struct WorkloadStatus {
  host::WorkloadId id;
  std::uint32_t queue_pairs = 0;
};

struct GpuStatus {
  std::string gpu;
  std::string distance;
  std::string link;
  std::string supports;
  std::optional<bool> acs_redirect;
};

// The path probes to one peer.
struct PathStatus {
  std::string peer;
  std::size_t flows = 0;
  std::uint32_t packets = 0;
  std::uint32_t lost = 0;
  long slow_flows = 0;
  std::string problem;
  std::uint32_t lost_earlier = 0;  // than the two minutes that `packets` and `lost` cover
  bool sprayed = false;
};

struct PortStatus {
  PortId id;
  bool answering = true;
  Duration age{};  // of the port's reading
  bool unused = false;
  std::optional<Role> role;
  std::optional<int> like_group;
  std::optional<bool> up;  // absent while its device does not answer
  std::string state;       // "down", "init", "armed", "active" or "unknown"
  std::string link;        // "NDR", "100GbE"
  std::string link_layer;  // "Ethernet" or "InfiniBand"
  std::string netdev;
  std::string guid;
  std::optional<int> lid;

  std::string card;
  bool software = false;
  std::string driver;
  std::string board;  // equal for cards whose firmware versions can be compared
  std::string firmware;
  host::Software versions;
  std::optional<double> celsius;
  std::string pcie;  // the narrowest link on the card's PCIe path
  std::optional<int> pcie_mps;
  std::optional<bool> pcie_mps_assumed;
  std::optional<int> numa_node;
  std::vector<PcieLinkStatus> pcie_path;

  std::optional<Bandwidth> rate;
  std::optional<Bandwidth> configured_rate;
  std::optional<int> mtu;
  std::optional<bool> mtu_assumed;
  std::optional<Bandwidth> wire_ceiling;
  std::optional<Bandwidth> pcie_ceiling;
  std::optional<Bandwidth> gpu_ceiling;  // of PCIe to the GPU, if that is faster than to host memory
  std::optional<Bandwidth> expected;
  std::string limit;  // "wire", "pcie" or "both"
  BothWays<Bandwidth> traffic;
  BothWays<double> wire_share;
  BothWays<Bandwidth> peak;
  std::optional<double> pcie_bound_share;
  BothWays<double> pause_share;
  std::optional<double> marked_share;
  std::optional<double> wait_share;
  std::optional<double> errors_per_second;
  std::optional<double> raw_error_rate;
  host::Settings settings;
  std::vector<SmallMessageStatus> small_messages;

  std::vector<ModuleStatus> modules;
  std::vector<NeighborStatus> neighbors;
  std::optional<std::vector<host::GidEntry>> gids;
  std::optional<std::vector<WorkloadStatus>> workloads;  // absent if the node cannot see them
  std::uint32_t unnamed_queue_pairs = 0;
  bool counting_queue_pairs = false;
  std::vector<GpuStatus> gpus;
  std::optional<host::TrafficClass> probe_class;  // on RoCE, while probes are on
  std::vector<PathStatus> paths;
  std::vector<ProbeStatus> probes;

  bool is_up() const { return up == true; }
  // Each returns the higher of the two directions.
  std::optional<double> load() const { return std::max(wire_share.receive, wire_share.transmit); }
  std::optional<double> paused() const { return std::max(pause_share.receive, pause_share.transmit); }
};

// All active ports of one card at once.
struct CardStatus {
  std::string card;
  std::vector<std::string> devices;
  std::optional<Bandwidth> wire_ceiling;
  std::optional<Bandwidth> pcie_ceiling;
  BothWays<double> pcie_share;
};

struct Status {
  Health health = Health::unknown;
  std::string node;
  WallTime time;
  Findings findings;  // the most severe first
  std::vector<PortStatus> ports;
  std::vector<CardStatus> cards;
  std::vector<WorkloadRun> workloads;  // those that run, and the last few that have ended
  std::vector<std::string> silent_devices;
  PeerOverview peers;
  std::optional<Duration> uptime;
  std::optional<Duration> ports_steady_for;
  std::string memory_problem;
  std::vector<host::HiddenFunction> hidden_functions;
  std::vector<std::string> lacking;
  std::optional<bool> probes_enabled;  // an older node does not say
  // The next three fields let a remote caller reach the same verdict as the node.
  std::vector<PortId> unused_ports;
  std::vector<Silence> silences;
  GatePolicy gate;

  // "7 of 8 ports up"
  std::string ports_up_text() const;
  long count_silenced() const;
};

}  // namespace rdmawatch
