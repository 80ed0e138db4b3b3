// What real adapters and libibverbs do, and Soft-RoCE does not.
#include <gmock/gmock.h>

#include "probes/traffic/loopback.h"
#include "tests/fake/fake_verbs.h"
#include "tests/support/fake_clock.h"

namespace rdmawatch::traffic {
namespace {

// Why a loopback on port 1 does not run, or "ok".
std::string loopback_on(test::FakeDevice device, const Workload& workload = {}) {
  test::FakeClock clock;
  const Placement port{.port = {device.name, 1}};
  test::FakeVerbs fake(clock, {std::move(device)});
  const auto result = run_loopback({fake, clock, {}}, std::span(&port, 1), workload, {}).measurement;
  if (result) return "ok";
  return std::string(name_of(outcome_of(result.error().reason))) + ' ' + result.error().detail;
}

test::FakePort roce_port(int gid_table, int index = 1) {
  return {.link_layer = LinkLayer::ethernet,
          .gids = {test::roce_gid(index, "192.0.2.1")},
          .gid_table = gid_table};
}

TEST(Adapters, APortWithRoceTurnedOffIsSkippedNotFailed) {
  EXPECT_EQ(loopback_on({"mlx5_0", {roce_port(0)}}), "skipped mlx5_0:1: RoCE is turned off on it");
}

TEST(Adapters, TheGidTablesOfManyPortsNeedNotFitOneQuery) {
  EXPECT_EQ(loopback_on({"mlx5_0", std::vector(255, roce_port(255))}), "ok");
}

TEST(Adapters, AGidThatAQueuePairCannotNameIsNotChosen) {
  EXPECT_EQ(loopback_on({"mlx5_0", {roce_port(1024, 255)}}), "ok");
  EXPECT_THAT(loopback_on({"mlx5_0", {roce_port(1024, 256)}}), testing::StartsWith("skipped"));
}

TEST(Adapters, TheFirstPartitionIsUsedOnlyAsAFullMember) {
  const auto with = [](std::vector<std::uint16_t> keys) {
    return loopback_on({"mlx5_0", {{.partitions = std::move(keys)}}});
  };
  EXPECT_EQ(with({0x8005, 0x7fff}), "ok");
  EXPECT_EQ(with({0x7fff, 0xffff}), "ok");
  EXPECT_EQ(
      with({0x7fff, 0x8000, 0x8005}),
      "skipped mlx5_0:1: it is only a limited member of partition 0x7fff; set `partition` to one that it "
      "is a full member of, such as 0x8005");
  EXPECT_THAT(with({0x8000, 0}), testing::StartsWith("skipped mlx5_0:1: it is not a member"));
}

TEST(Adapters, AnInlineSizeThatIsRefusedWithoutAnErrnoIsDoneWithout) {
  EXPECT_EQ(loopback_on({.name = "bnxt_re0", .inline_limit = 96, .sets_errno = false},
                        {.size = 128, .inline_data = true}),
            "ok");
}

}  // namespace
}  // namespace rdmawatch::traffic
