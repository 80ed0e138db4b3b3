#include <gmock/gmock.h>

#include <set>

#include "tests/exporter/diagnosis/rig.h"

namespace rdmawatch::test {
namespace {

using enum host::Signal;
using enum Probe;

// A change to a healthy host, all that it must raise, and words that must be said. One that raises nothing
// is a near miss of the cause that its name starts with.
struct Case {
  std::string name;
  void (*change)(Rig&);
  std::vector<std::string> found;
  std::vector<std::string> words;
};

void PrintTo(const Case& each, std::ostream* out) { *out << each.name; }

void go_down(Rig& r) {
  r.port().state = 1;
  r.port().netdev->carrier = false;
}

void flap(Rig& r, double times) {
  r.step();
  *r.port().signals[link_downs] += times;
}

void interrupt(Rig& r, const std::vector<double>& by_cpu, double remote) {
  r.step();
  r.device().interrupts = {.vectors = 4,
                           .total = by_cpu[0] + by_cpu[1] + by_cpu[2] + by_cpu[3],
                           .remote_numa = remote,
                           .host_cpus = 4,
                           .by_cpu = by_cpu};
}

void behind_switch(Rig& r, host::PcieLinkState now) {
  r.device().pcie->links.push_back({{.address = "0000:01:00.0", .capable = {{4, 16}}},
                                    host::PcieFunction{.address = "0000:00:09.0", .capable = {{4, 16}}},
                                    now});
}

void second_function(Rig& r) {
  r.add_device();
  r.devices[1].card = r.devices[0].card;
}

std::vector<Case> link_cases() {
  return {
      {"port_down_after_being_up",
       [](Rig& r) { r.step(), go_down(r); },
       {"port_down critical"},
       {"it was up before", "no carrier"}},
      {"port_down_with_an_address",
       [](Rig& r) { go_down(r), r.port().netdev->addresses = {"192.0.2.1/24"}; },
       {"port_down critical"},
       {"has an address"}},
      {"port_down_by_configuration",
       [](Rig& r) { go_down(r), r.expectations.by_port = {{.device = "mlx5_0", .up = true}}; },
       {"port_down critical"},
       {"configuration expects"}},
      {"port_down_without_a_subnet_manager",
       [](Rig& r) { r.infiniband("EDR", 100), r.step(), r.port().state = 2; },
       {"port_down critical"},
       {"subnet manager"}},
      {"port_down_when_the_device_vanishes",
       [](Rig& r) { r.step(), r.devices.clear(); },
       {"port_down critical"},
       {"mlx5_0:1 is missing"}},
      {"port_down_when_a_named_device_is_absent",
       [](Rig& r) { r.expectations.by_port = {{.device = "mlx5_9", .up = true}}; },
       {"port_down critical"},
       {"mlx5_9:1 is missing"}},
      {"port_down_when_too_few_are_up",
       [](Rig& r) { r.expectations.ports = 2; },
       {"port_down critical"},
       {"1 port is up, where 2 should be"}},
      {"port_down_once_for_one_port",
       [](Rig& r) { r.expectations.ports = 1, r.step(), go_down(r); },
       {"port_down critical"}},
      {"port_down_not_if_never_used", go_down},
      {"port_down_not_if_declared_unused",
       [](Rig& r) { r.step(), go_down(r), r.expectations.by_port = {{.device = "mlx5_0", .up = false}}; }},
      {"port_down_not_if_renamed", [](Rig& r) { r.step(), r.device().name = "rocep16s0"; }},
      {"port_down_not_if_the_state_is_unreadable", [](Rig& r) { r.step(), r.port().state.reset(); }},
      {"port_down_not_for_a_listed_function",
       [](Rig& r) { r.add_device().listed_only = true, r.step(), r.devices.pop_back(); }},

      {"link_flapping_twice",
       [](Rig& r) { flap(r, 1), r.step(200), flap(r, 1); },
       {"link_flapping warning"},
       {"2 times"}},
      {"link_flapping_not_once", [](Rig& r) { flap(r, 1); }},
      {"link_flapping_not_far_apart", [](Rig& r) { flap(r, 1), r.step(), r.step(700), flap(r, 1); }},
      {"link_flapping_not_one_down_seen_two_ways",
       [](Rig& r) { r.thresholds.hold = {}, r.step(), go_down(r), flap(r, 1), r.port().state = 4; }},

      {"link_below_expected_as_configured",
       [](Rig& r) { r.expectations.rate = gbps(200); },
       {"link_below_expected warning"},
       {"100.00 Gb/s, below the 200.00 Gb/s"}},
      {"link_below_expected_as_it_was",
       [](Rig& r) { r.step(), r.port().rate = gbps(50); },
       {"link_below_expected warning"},
       {"had before"}},
      {"link_below_expected_as_like_ports",
       [](Rig& r) { r.add_device(), r.add_device(), r.port().rate = gbps(50); },
       {"link_below_expected warning"},
       {"2 of this host's 3"}},
      {"link_below_expected_as_one_twin",
       [](Rig& r) { r.add_device(), r.port().rate = gbps(50); },
       {"link_below_expected info"}},
      {"link_below_expected_as_supported",
       [](Rig& r) { r.port().netdev->fastest_supported = gbps(200); },
       {"link_below_expected info"}},
      {"link_below_expected_not_fdr_by_its_trade_name",
       [](Rig& r) { r.infiniband("FDR", 54.54), r.expectations.rate = gbps(56); }},
      {"link_below_expected_not_software",
       [](Rig& r) { r.device().software = true, r.expectations.rate = gbps(200); }},
      {"link_below_expected_not_another_model",
       [](Rig& r) {
         r.add_device(), r.add_device(), r.device().board_id = "MT_2", r.port().rate = gbps(25);
       }},
      {"link_below_expected_not_once_accepted",
       [](Rig& r) { r.step(), r.port().rate = r.expectations.rate = gbps(50); }},

      {"mtu_small_at_1024", [](Rig& r) { r.port().mtu = 1024; }, {"mtu_small info"}, {"92.56 Gb/s"}},
      {"mtu_small_not_at_2048", [](Rig& r) { r.port().mtu = 2048; }},
      {"counter_saturated_is_named",
       [](Rig& r) { r.port().saturated = {"symbol_error"}; },
       {"counter_saturated info"},
       {"symbol_error"}},
      {"counter_saturated_not_on_an_unused_port",
       [](Rig& r) { go_down(r), r.port().saturated = {"symbol_error"}; }},
      {"device_stalled_in_a_probe",
       [](Rig& r) { r.snapshot.stuck_probes = {{"mlx5_0", std::chrono::seconds(30)}}; },
       {"device_stalled critical"},
       {"30 s"}},
      {"device_stalled_not_briefly",
       [](Rig& r) { r.snapshot.stuck_probes = {{"mlx5_0", std::chrono::seconds(4)}}; }},
  };
}

std::vector<Case> card_cases() {
  return {
      {"pcie_link_degraded_in_width",
       [](Rig& r) { r.link().current = {4, 8}; },
       {"pcie_link_degraded warning"},
       {"at Gen4 x8, although both its ends support Gen4 x16"}},
      {"pcie_link_degraded_above_a_switch",
       [](Rig& r) { behind_switch(r, {1, 16}); },
       {"pcie_link_degraded warning", "pcie_bound info"},
       {"the switch above mlx5_0", "Repair the degraded"}},
      {"pcie_link_degraded_not_in_a_smaller_slot", [](Rig& r) { r.slot({4, 16}, {4, 8}, {4, 8}); }},
      {"pcie_link_degraded_not_in_a_virtual_machine",
       [](Rig& r) { behind_switch(r, {1, 1}), r.device().pcie->emulated_bridges = true; }},
      {"pcie_bound_by_design",
       [](Rig& r) { r.slot({3, 8}, {3, 16}, {3, 8}); },
       {"pcie_bound info"},
       {"Nothing is broken. This is the limit"}},
      {"pcie_bound_slightly_with_a_better_slot_possible",
       [](Rig& r) { r.infiniband("FDR", 54.54), r.slot({3, 16}, {3, 8}, {3, 8}); },
       {"pcie_bound info"},
       {"A Gen3 x16 slot"}},
      {"pcie_bound_not_slightly_in_the_best_slot",
       [](Rig& r) { r.infiniband("FDR", 54.54), r.slot({3, 8}, {3, 8}, {3, 8}); }},
      {"pcie_shared_by_two_functions",
       [](Rig& r) { r.slot({3, 16}, {3, 16}, {3, 16}), second_function(r); },
       {"pcie_shared info"},
       {"mlx5_0 and mlx5_1"}},
      {"pcie_shared_not_with_room_for_both", second_function},
      {"pcie_shared_not_with_one_port_down",
       [](Rig& r) {
         r.slot({3, 16}, {3, 16}, {3, 16}), second_function(r), r.devices[1].ports[0].state = 1;
       }},
      {"pcie_errors_corrected",
       [](Rig& r) { r.step(), r.link().lower.aer->correctable += 40; },
       {"pcie_errors warning"},
       {"40 corrected errors"}},
      {"pcie_errors_fatal", [](Rig& r) { r.step(), ++r.link().lower.aer->fatal; }, {"pcie_errors critical"}},
      {"pcie_errors_of_signal",
       [](Rig& r) { r.per_second[pcie_signal_errors] = 5; },
       {"pcie_errors warning"}},
      {"pcie_errors_not_one_corrected", [](Rig& r) { r.step(), ++r.link().lower.aer->correctable; }},
      {"pcie_errors_not_a_reset", [](Rig& r) { r.step(), r.link().lower.aer = {5, 0, 0}; }},
      {"pcie_errors_not_a_count_that_appears", [](Rig& r) { r.step(), r.link().upper->aer = {500, 5, 5}; }},
      {"pcie_stalled_with_room",
       [](Rig& r) { r.per_second[pcie_stalls] = 1; },
       {"pcie_stalled warning"},
       {"NUMA"}},
      {"pcie_stalled_when_full",
       [](Rig& r) { r.per_second = {{pcie_stalls, 1}, {receive_bytes, 25e9}}; },
       {"pcie_stalled info"},
       {"expected"}},
      {"pcie_stalled_not_rarely", [](Rig& r) { r.per_second[pcie_stalls] = 0.2; }},
      {"interrupts_misplaced_on_one_cpu",
       [](Rig& r) { interrupt(r, {100, 0, 9900, 0}, 0); },
       {"interrupts_misplaced info"},
       {"99%", "CPU 2"}},
      {"interrupts_misplaced_far_away",
       [](Rig& r) { interrupt(r, {0, 0, 5000, 5000}, 10000); },
       {"interrupts_misplaced info"},
       {"another NUMA node"}},
      {"interrupts_misplaced_not_when_spread", [](Rig& r) { interrupt(r, {2500, 2500, 2500, 2500}, 5000); }},
      {"interrupts_misplaced_not_when_few", [](Rig& r) { interrupt(r, {0, 0, 500, 0}, 500); }},
  };
}

std::vector<Case> traffic_cases() {
  return {
      {"physical_errors_rise",
       [](Rig& r) { r.per_second[physical_errors] = 5; },
       {"physical_errors warning"},
       {"5e-11 errors for each bit"}},
      {"physical_errors_not_one", [](Rig& r) { r.step(), *r.port().signals[physical_errors] += 1; }},
      {"physical_errors_not_while_training",
       [](Rig& r) { go_down(r), r.step(), r.port().state = 4, *r.port().signals[physical_errors] += 500; }},
      {"receive_discards_alone_spare_the_host",
       [](Rig& r) { r.per_second[receive_discards] = 34547; },
       {"receive_discards warning"},
       {"34,547 packets", "Nothing points at the host", "PFC is off on eth0"}},
      {"receive_discards_with_stalls_blame_the_host",
       [](Rig& r) { r.per_second = {{receive_discards, 100}, {pcie_stalls, 1}}; },
       {"pcie_stalled warning", "receive_discards warning"},
       {"The host does not drain"}},
      {"receive_discards_not_a_trace",
       [](Rig& r) { r.per_second = {{receive_discards, 2}, {receive_packets, 3e6}}; }},
      {"packet_loss_with_pfc",
       [](Rig& r) {
         r.per_second[loss] = 50, r.port().netdev->pfc_priorities = 1 << 3, r.expectations.service_level = 3;
       },
       {"packet_loss warning"},
       {"PFC is on for priority 3"}},
      {"packet_loss_with_pfc_by_dscp",
       [](Rig& r) {
         r.per_second[loss] = 50, r.port().netdev->pfc_priorities = 1 << 3,
         r.port().netdev->dscp_priority.emplace().at(26) = 3, r.expectations.traffic_class = 106;
       },
       {"packet_loss warning"},
       {"PFC is on for priority 3"}},
      {"packet_loss_on_the_wrong_priority",
       [](Rig& r) { r.per_second[loss] = 50, r.port().netdev->pfc_priorities = 1 << 3; },
       {"packet_loss warning"},
       {"PFC is off for priority 0", "on for 3"}},
      {"packet_loss_with_pfc_unknown",
       [](Rig& r) { r.per_second[loss] = 50, r.port().netdev.reset(); },
       {"packet_loss warning"},
       {"could not be read"}},
      {"packet_loss_from_a_bad_cable",
       [](Rig& r) { r.per_second = {{loss, 50}, {physical_errors, 20}}; },
       {"physical_errors warning", "packet_loss warning"},
       {"repair it first"}},
      {"packet_loss_in_a_probe",
       [](Rig& r) { r.round("a", 87, 95, 95).counters.loss = 40; },
       {"packet_loss warning"},
       {"read probe with a"}},
      {"packet_loss_not_a_trace", [](Rig& r) { r.per_second = {{loss, 2}, {transmit_bytes, 12e9}}; }},
      {"packet_loss_not_a_reset", [](Rig& r) { r.step(), r.port().signals[loss] = 700; }},
      {"packet_loss_not_a_count_that_appears",
       [](Rig& r) { r.port().signals[loss].reset(), r.step(), r.port().signals[loss] = 700; }},
      {"congestion_by_pause",
       [](Rig& r) { r.per_second[receive_pause_seconds] = 0.6; },
       {"congestion warning"},
       {"paused by the switch 60%"}},
      {"congestion_by_ecn",
       [](Rig& r) { r.per_second = {{ecn_marked, 2e5}, {receive_packets, 3e6}}; },
       {"congestion info"}},
      {"congestion_by_waiting",
       [](Rig& r) { r.per_second = {{transmit_wait, 1e8}, {transmit_packets, 1e6}}; },
       {"congestion info"}},
      {"congestion_not_some_of_each",
       [](Rig& r) {
         r.per_second = {{cnp_handled, 5000},
                         {transmit_wait, 1e6},
                         {transmit_packets, 3e6},
                         {receive_pause_seconds, 0.02}};
       }},
      {"congestion_not_a_healthy_probes_pauses",
       [](Rig& r) {
         r.step(), r.round("a", 87, 95, 95).counters.pause_seconds = 0.1,
                                        *r.port().signals[transmit_pause_seconds] += 0.1;
       }},
      {"pause_storm_by_time",
       [](Rig& r) { r.per_second[transmit_pause_seconds] = 0.95; },
       {"pause_storm critical"},
       {"pauses the switch 95%"}},
      {"pause_storm_by_count", [](Rig& r) { r.per_second[pause_storms] = 1; }, {"pause_storm critical"}},
      {"pause_storm_not_for_an_instant",
       [](Rig& r) { r.step(), *r.port().signals[receive_pause_seconds] += 0.01, r.step(0.01); }},
  };
}

std::vector<Case> probe_cases() {
  static const std::string loopback(kLoopback);
  return {
      {"large_transfer_collapse_in_rate",
       [](Rig& r) { r.round("a", 87, 95, 20); },
       {"large_transfer_collapse warning a"}},
      {"large_transfer_collapse_to_a_timeout",
       [](Rig& r) { r.round("a", 87, 95, 95), r.probe("a", read, Reason::timeout); },
       {"large_transfer_collapse warning a"},
       {"fail, while small ones get through"}},
      {"large_transfer_collapse_at_the_mtu",
       [](Rig& r) { r.measure("a", message_rate, 5), r.probe("a", read_small, Reason::retries_exceeded); },
       {"large_transfer_collapse warning a"},
       {"MTU"}},
      {"large_transfer_collapse_not_if_small_is_slower", [](Rig& r) { r.round("a", 30, 95, 95); }},
      {"large_transfer_collapse_not_across_rounds",
       [](Rig& r) { r.measure("a", read, 20), r.measure("a", read_small, 87); }},
      {"below_ceiling_with_one_peer_of_two",
       [](Rig& r) { r.round("a", 50, 70, 60), r.round("b", 87, 95, 95); },
       {"below_ceiling warning a"},
       {"60.00 Gb/s with a, 61%", "that peer or the path"}},
      {"below_ceiling_with_every_peer",
       [](Rig& r) { r.round(loopback, 80, 90, 90), r.round("a", 13, 13, 13), r.round("b", 13, 13, 13); },
       {"below_ceiling warning"},
       {"Loopback is fine and every peer is slow", "cable"}},
      {"below_ceiling_one_way",
       [](Rig& r) { r.round("a", 87, 20, 95); },
       {"below_ceiling warning a"},
       {"cannot show which end"}},
      {"below_ceiling_in_loopback",
       [](Rig& r) { r.round(loopback, 30, 45, 45), r.round("a", 30, 45, 45); },
       {"below_ceiling warning"},
       {"look at this host"}},
      {"below_ceiling_in_loopback_despite_loss",
       [](Rig& r) { r.round(loopback, 30, 45, 45), r.per_second[loss] = 50; },
       {"packet_loss warning", "below_ceiling warning"}},
      {"below_ceiling_is_evidence_for_loss",
       [](Rig& r) { r.round("a", 50, 60, 60), r.per_second[loss] = 50; },
       {"packet_loss warning"},
       {"61% of the expected"}},
      {"below_ceiling_not_at_81_percent", [](Rig& r) { r.round("a", 70, 80, 80); }},
      {"below_ceiling_not_two_thirds_in_loopback", [](Rig& r) { r.round(loopback, 60, 65, 65); }},
      {"below_ceiling_not_without_a_ceiling",
       [](Rig& r) { r.device().software = true, r.round("a", 0.05, 0.1, 0.04); }},
      {"below_ceiling_not_from_before_a_link_change",
       [](Rig& r) { r.port().rate = gbps(50), r.step(), r.round("a", 9, 9, 9), r.port().rate = gbps(100); }},
      {"below_ceiling_not_from_long_ago",
       [](Rig& r) { r.round("a", 9, 9, 9), r.clock.advance(std::chrono::hours(1)); }},
      {"peer_unreachable_by_rdma",
       [](Rig& r) { r.probe("a", latency, Reason::retries_exceeded), r.measure("b", latency, 0); },
       {"peer_unreachable warning a"},
       {"The RDMA path", "start at that peer"}},
      {"peer_unreachable_for_every_peer",
       [](Rig& r) { r.probe("a", latency, Reason::timeout), r.probe("b", latency, Reason::timeout); },
       {"peer_unreachable critical a", "peer_unreachable critical b"},
       {"start at this port"}},
      {"peer_unreachable_by_control",
       [](Rig& r) {
         r.probe("a", latency, Reason::authentication),
             r.snapshot.peers.chosen = {{.name = "a", .problem = "wrong secret"}};
       },
       {"peer_unreachable warning a"},
       {"The control channel", "wrong secret"}},
      {"peer_unreachable_replaces_a_seeming_collapse",
       [](Rig& r) {
         r.round("a", 87, 95, 95), r.probe("a", read, Reason::timeout), r.step(),
             r.probe("a", latency, Reason::timeout);
       },
       {"peer_unreachable warning a"}},
      {"peer_unreachable_not_after_recovery",
       [](Rig& r) {
         r.thresholds.hold = {}, r.round("a", 87, 95, 95), r.probe("a", read, Reason::timeout),
         r.probe("a", latency, Reason::timeout), r.step(), r.measure("a", latency, 0);
       }},
      {"peer_unreachable_not_once_control_works",
       [](Rig& r) { r.probe("a", write, Reason::control_channel), r.measure("a", latency, 0); }},
      {"peer_unreachable_not_when_declined_or_unasked",
       [](Rig& r) { r.probe("a", write, Reason::declined), r.snapshot.peers.chosen = {{.name = "b"}}; }},
      {"probe_failed_in_loopback",
       [](Rig& r) { r.probe(loopback, latency, Reason::timeout); },
       {"probe_failed warning"},
       {"inside the card"}},
      {"probe_failed_with_wrong_data",
       [](Rig& r) { r.probe("a", write, Reason::data_mismatch); },
       {"probe_failed critical a"}},
      {"probe_failed_stands_through_a_skip",
       [](Rig& r) { r.probe("a", write, Reason::verbs_error), r.probe("a", write, Reason::port_busy); },
       {"probe_failed warning a"}},
      {"probe_failed_not_when_skipped", [](Rig& r) { r.probe(loopback, write, Reason::memlock_limit); }},
  };
}

std::vector<Case> all_cases() {
  std::vector<Case> all;
  for (const auto& group : {link_cases(), card_cases(), traffic_cases(), probe_cases()})
    all.insert(all.end(), group.begin(), group.end());
  return all;
}

class Rules : public testing::TestWithParam<Case> {};

TEST_P(Rules, Say) {
  Rig rig;
  GetParam().change(rig);
  rig.step();
  // Counters need a second reading.
  if (!rig.per_second.empty()) rig.step();
  EXPECT_THAT(rig.found(), testing::UnorderedElementsAreArray(GetParam().found)) << rig.words();
  for (const std::string& words : GetParam().words) EXPECT_THAT(rig.words(), testing::HasSubstr(words));
  for (const Finding& finding : rig.last.findings) {
    EXPECT_THAT(finding.summary, testing::EndsWith("."));
    EXPECT_FALSE(finding.evidence.empty());
    EXPECT_FALSE(finding.advice.empty());
  }
}

INSTANTIATE_TEST_SUITE_P(, Rules, testing::ValuesIn(all_cases()),
                         [](const auto& each) { return each.param.name; });

TEST(Causes, EachHasACaseThatRaisesItAndANearMiss) {
  std::set<std::pair<Cause, bool>> covered;
  for (const Case& each : all_cases()) {
    for (int i = 0; i < static_cast<int>(Cause::count); ++i) {
      const std::string_view name = name_of(static_cast<Cause>(i));
      if (each.name.starts_with(name)) covered.emplace(static_cast<Cause>(i), each.found.empty());
    }
  }
  EXPECT_EQ(covered.size(), 2 * static_cast<std::size_t>(Cause::count));
}

}  // namespace
}  // namespace rdmawatch::test
