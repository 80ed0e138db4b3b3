#include "exporter/model/thresholds.h"

#include <array>

namespace rdmawatch::diagnosis {

std::span<const ThresholdKey> threshold_keys() {
  using T = Thresholds;
  constexpr double kDay = 86400;
  constexpr double kMany = 1e12;
  static constexpr auto kKeys = std::to_array<ThresholdKey>({
      {"window", &T::window, 1, 3600, "how far back counters are compared; `check` uses what it has watched"},
      {"hold", &T::hold, 0, kDay, "how long a finding outlasts its evidence"},
      {"probe_age", &T::probe_age, 1, 30 * kDay,
       "a probe result older than this is not judged; at least `peer.count` + 2 probe intervals"},
      {"stall", &T::stall, 0.1, 3600,
       "how long a device may give no answer at all before it counts as stuck"},
      {"flap_window", &T::flap_window, 1, kDay, "how far back link downs are counted"},
      {"flaps", &T::flaps, 1, 1000, "link downs in flap_window that count as flapping"},
      {"slow_flap_window", &T::slow_flap_window, 1, 7 * kDay,
       "how far back link downs are counted for slow_flaps"},
      {"slow_flaps", &T::slow_flaps, 1, 1000, "link downs in slow_flap_window that count as flapping too"},
      {"unprobed", &T::unprobed, 1, 365 * kDay,
       "how long a port may go without a bandwidth probe before that is said"},
      {"rate_share", &T::rate_share, 0, 1, "least share of its expected rate that a link must come up at"},
      {"mtu_share", &T::mtu_share, 0, 1, "least share of the ceiling at MTU 4096 that the MTU must allow"},
      {"pcie_share", &T::pcie_share, 0, 1, "least share of a port's wire ceiling that PCIe must carry"},
      {"pcie_errors_per_minute", &T::pcie_errors_per_minute, 0, kMany, "corrected PCIe errors that count"},
      {"pcie_stall_share", &T::pcie_stall_share, 0, 1, "share of seconds in which the card waits on PCIe"},
      {"physical_errors_per_minute", &T::physical_errors_per_minute, 0, kMany,
       "symbol, CRC and uncorrected FEC errors that count"},
      {"drops_per_minute", &T::drops_per_minute, 0, kMany, "discards or loss events that count"},
      {"drop_share", &T::drop_share, 0, 1,
       "share of all packets that discards or loss events must also reach"},
      {"marked_share", &T::marked_share, 0, 1,
       "ECN marks or CNPs for each packet that count as congestion, from 100 a second"},
      {"heavy_marked_share", &T::heavy_marked_share, 0, 1,
       "the same, to warn, on a port that is at least 3% used"},
      {"wait_share", &T::wait_share, 0, 1,
       "share of the time with data to send that is spent waiting for credit, which warns"},
      {"wait_ticks_per_packet", &T::wait_ticks_per_packet, 0, kMany,
       "port_xmit_wait ticks for each packet sent that count as congestion, from 100,000 a second"},
      {"pause_share", &T::pause_share, 0, 1, "share of time paused that counts as congestion"},
      {"pause_storm_share", &T::pause_storm_share, 0, 1, "share of time paused that counts as a storm"},
      {"timeouts_per_minute", &T::timeouts_per_minute, 0, kMany,
       "timeouts that count, however many packets there are"},
      {"raw_error_rate", &T::raw_error_rate, 0, 1,
       "bit errors before FEC for each bit; Reed-Solomon FEC gives out near 0.0002"},
      {"balance_share", &T::balance_share, 0, 1, "least share of like ports' traffic that a port must carry"},
      {"collapse_share", &T::collapse_share, 0, 1,
       "least share of small reads' rate that large reads must reach"},
      {"peer_share", &T::peer_share, 0, 1, "least share of expected that a large peer probe must reach"},
      {"loopback_share", &T::loopback_share, 0, 1, "the same in loopback, where healthy cards vary more"},
      {"interrupt_share", &T::interrupt_share, 0, 1,
       "share of interrupts on one CPU, or on other NUMA nodes, that counts"},
  });
  return kKeys;
}

std::vector<std::pair<std::string_view, double>> threshold_values(const Thresholds& thresholds) {
  std::vector<std::pair<std::string_view, double>> all;
  for (const ThresholdKey& key : threshold_keys()) {
    const auto* number = std::get_if<0>(&key.field);
    all.emplace_back(key.name, number ? thresholds.**number : to_seconds(thresholds.*std::get<1>(key.field)));
  }
  all.insert(all.end(), {{"quiet_flap_windows", kQuietFlapWindows},
                         {"least_job_share", kLeastJobShare},
                         {"dark_lane", kDarkLane},
                         {"least_marks_per_second", kLeastMarksPerSecond},
                         {"least_wait_ticks_per_second", kLeastWaitTicksPerSecond},
                         {"least_reporters", kLeastReporters},
                         {"reporter_share", kReporterShare},
                         {"failing_switch_share", kFailingSwitchShare},
                         {"failing_switch_nodes", kFailingSwitchNodes}});
  return all;
}

}  // namespace rdmawatch::diagnosis
