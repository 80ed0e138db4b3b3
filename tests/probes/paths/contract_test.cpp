// What path probes rely on from any verbs device. The lab runs it on Soft-RoCE, as with the engine's
// contract. The exporter never sends datagrams there, so this is where they meet real verbs.
#include <gmock/gmock.h>

#include <cstdlib>

#include "probes/paths/burst.h"
#include "tests/fake/fake_verbs.h"

namespace rdmawatch::paths {
namespace {

TEST(Contract, EveryPacketOfABurstIsEchoedAndTimed) {
  const char* real_device = std::getenv("RDMAWATCH_CONTRACT_DEVICE");
  test::FakeVerbs fake{
      system_clock(),
      {{.name = "fake0",
        .ports = {{.link_layer = LinkLayer::ethernet, .gids = {test::roce_gid(1, "192.0.2.1")}}}}}};
  verbs::Library& library = real_device != nullptr ? verbs::system_library() : fake;
  const traffic::Placement port{.port = {real_device != nullptr ? real_device : "fake0", 1}};
  const traffic::Workload workload{.size = 8};
  const auto beside =
      traffic::Endpoint::create(library, port, traffic::Role::initiator, workload, layout_for(workload))
          .value();
  const verbs::Route route = verbs::choose_route(beside.address().port, beside.address().port).value();
  for (const bool connected : {false, true}) {
    if (connected && real_device == nullptr) break;  // the fake is a card, and cards get datagrams
    const BurstPlan plan{.labels = {1, 2, 3}, .sweeps = 8, .token = 4711, .connected = connected};
    const auto near = Datagrams::create(beside, plan, system_clock()).value();
    auto far = Datagrams::create(beside, plan, system_clock()).value();
    ASSERT_TRUE(near->connect(far->addresses(), route));
    ASSERT_TRUE(far->connect(near->addresses(), route));
    Echo echo(std::move(far));
    ASSERT_TRUE(send_burst(*near, system_clock(), {}));
    while (!unanswered_labels(*near).empty())
      ASSERT_THAT(near->receive(std::chrono::seconds(10)).value(), testing::Not(testing::IsEmpty()));
    const auto flows = conclude_burst(*near, echo.finish().value(), system_clock()).value();
    ASSERT_EQ(flows.size(), 3);
    for (const FlowResult& flow : flows) {
      EXPECT_EQ(std::tuple(flow.out.sent, flow.back.sent, flow.out.lost + flow.back.lost),
                std::tuple(8, 8, 0));
      EXPECT_TRUE(flow.round_trip) << connected;
    }
  }
}

}  // namespace
}  // namespace rdmawatch::paths
