#include "exporter/render/off_or_blind.h"

#include <gmock/gmock.h>

namespace rdmawatch::render {
namespace {

Status with_everything_on() {
  Status status{.peers = {.enabled = true, .chosen = {{.name = "peer"}}, .bulk = true},
                .probes_enabled = true};
  status.ports.push_back({.up = true,
                          .link_layer = "InfiniBand",
                          .pcie_mps_assumed = false,
                          .neighbors = {{.switch_name = "leaf"}},
                          .gpus = {{.acs_redirect = false}}});
  return status;
}

TEST(OffOrBlind, EachGapNamesItsSetting) {
  EXPECT_THAT(off_or_blind(with_everything_on()), testing::IsEmpty());
  const std::map<std::string, void (*)(Status&)> gaps{
      {"`probe.enabled: true`", [](Status& node) { node.probes_enabled = false, node.peers = {}; }},
      {"`peer.secret_file`", [](Status& node) { node.peers = {}; }},
      {"no peer was found", [](Status& node) { node.peers.chosen.clear(); }},
      {"`peer.bulk: true`", [](Status& node) { node.peers.bulk = false; }},
      {"`gather.workloads`, `gather.lldp`",
       [](Status& node) { node.lacking = {"workloads", "lldp", "newer"}; }},
      {"`collector.ib_switch.enabled: true`", [](Status& node) { node.ports[0].neighbors.clear(); }},
      {"privilege: InfiniBand switches",
       [](Status& node) { node.ports[0].neighbors.clear(), node.lacking = {"ib_switch"}; }},
      {"`pcieSettings.enabled`", [](Status& node) { node.ports[0].pcie_mps_assumed = true; }},
      {"ACS", [](Status& node) { node.ports[0].gpus[0].acs_redirect.reset(); }}};
  for (const auto& [words, turn_off] : gaps) {
    Status node = with_everything_on();
    turn_off(node);
    EXPECT_THAT(off_or_blind(node), testing::ElementsAre(testing::HasSubstr(words)));
  }
}

TEST(OffOrBlind, AnOlderNodeIsNotAccusedOfWhatItDoesNotSay) {
  Status node = with_everything_on();
  node.probes_enabled.reset();
  node.peers.bulk.reset();
  EXPECT_THAT(off_or_blind(node), testing::IsEmpty());
}

}  // namespace
}  // namespace rdmawatch::render
