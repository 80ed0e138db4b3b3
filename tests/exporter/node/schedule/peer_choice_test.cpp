#include "tests/exporter/node/schedule/peers.h"

namespace rdmawatch::schedule {
namespace {

using namespace std::chrono_literals;

TEST_F(Peers, AFormerPeersSeriesGo) {
  pair.pass(clock, 70s);
  ASSERT_EQ(pair.nodes[0].series().size(), 12U);
  pair.nodes[0].configure([](Settings& settings) { settings.peers.sources.hosts.pop_back(); });
  pair.refresh();
  EXPECT_EQ(pair.nodes[0].series().size(), 6U);
}

TEST_F(Peers, ANodeRecognisesItselfBehindAnotherAddress) {
  pair.by_host["198.51.100.1"] = &pair.nodes[0];
  pair.nodes[0].configure(
      [](Settings& settings) { settings.peers.sources.hosts.push_back({"198.51.100.1", 1}); });
  pair.refresh();
  EXPECT_THAT(pair.overview().chosen, testing::ElementsAre(testing::Field(&PeerState::name, "node1")));
}

TEST_F(Peers, APeerCannotCallItselfLoopback) {
  pair.nodes[1].configure([](Settings& settings) { settings.node = "loopback"; });
  pair.refresh();
  EXPECT_EQ(pair.overview().chosen.at(0).name, "192.0.2.1:14792");
}

TEST_F(Peers, AMixedListStillGivesThreeOfTheSameGroup) {
  Fleet fleet(clock, 12);
  for (int index = 0; index < 12; index += 3)
    fleet.nodes[index].configure([](Settings& settings) { settings.peers.group = "east"; });
  fleet.refresh();
  std::set<std::string> names;
  for (const PeerState& peer : fleet.overview().chosen) names.insert(peer.name);
  EXPECT_THAT(names, testing::ElementsAre("node3", "node6", "node9"));
}

TEST_F(Peers, NodesWithNoCardTakeNoPeersPlaceUntilTheyHaveOne) {
  Fleet fleet(clock, 6);
  const auto chosen = [&fleet](int node) {
    fleet.refresh();
    return fleet.nodes[node].context->mesh.view()->peers.size();
  };
  for (int index = 3; index < 6; ++index) fleet.nodes[index].devices.clear();
  EXPECT_EQ(chosen(0), 2);
  EXPECT_EQ(chosen(3), 0);
  fleet.nodes[3].devices = {Fleet::port_of(3).device};
  clock.sleep_for(15s, {});
  EXPECT_EQ(chosen(0), 3);
  fleet.nodes[3].devices.clear();
  EXPECT_EQ(chosen(0), 3);
}

}  // namespace
}  // namespace rdmawatch::schedule
