#include <gmock/gmock.h>

#include "probes/common/base/file.h"
#include "probes/common/base/text.h"
#include "tests/exporter/rules/rig.h"
#include "tests/support/files.h"

namespace rdmawatch::test {
namespace {

using host::Signal;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::string manual() { return read_user_file(source_path("docs/diagnosis.md"), 1 << 20).value(); }

// The worked examples quote the findings, so they cannot drift from the code.
void expect_in_manual(const Rig& rig) {
  std::string text = manual();
  for (auto at = text.find("\n> "); at != std::string::npos; at = text.find("\n> ", at))
    text.replace(at, 3, " ");
  for (const Finding& finding : rig.last.findings)
    EXPECT_TRUE(text.find(finding.summary) != std::string::npos) << finding.summary;
}

TEST(FieldCase, SmallMessagesAreExplainedByPcieOnlyWhenInline) {
  Rig rig;
  rig.infiniband("FDR", 54.54);
  rig.slot({3, 8}, {2, 8}, {2, 8});
  rig.measure("a", Probe::message_rate, 0).figures->messages_per_second = 20e6;
  rig.measure("a", Probe::message_rate_plain, 0).figures->messages_per_second = 10.5e6;
  const auto& limits = rig.step().ports.at(0).small_messages;
  ASSERT_EQ(limits.size(), 3);
  EXPECT_EQ(limits[0].posting, "plain");
  EXPECT_EQ(limits[0].transactions, 4);
  EXPECT_FALSE(limits[0].explains_measured());
  EXPECT_EQ(limits[1].posting, "inline");
  EXPECT_EQ(limits[1].transactions, 2);
  EXPECT_NEAR(limits[1].messages_per_second, 20.4e6, 0.1e6);
  EXPECT_TRUE(limits[1].explains_measured());
  for (const auto& limit : limits)
    EXPECT_THAT(manual(), HasSubstr(format_message_rate(limit.messages_per_second)));
  EXPECT_EQ(rig.last.status, Health::ok);
}

TEST(FieldCase, DualPortsShareOnePcieLink) {
  Rig rig;
  rig.device().name = "mlx4_0";
  rig.infiniband("FDR10", 40);
  rig.slot({3, 8}, {3, 16}, {3, 8});
  rig.device().ports.push_back(rig.port());
  rig.device().ports[1].number = 2;
  rig.round("a", 30, 37.76, 37.76);
  rig.step();
  EXPECT_THAT(rig.found(), ElementsAre("pcie_shared info"));
  EXPECT_NEAR(rig.last.ports.at(0).ceiling()->gbps(), 37.76, 37.76 * 0.07);
  EXPECT_NEAR(diagnosis::one_way_pcie(rig.last.cards.at(0).capacity)->gbps(), 52.47, 52.47 * 0.07);
  EXPECT_EQ(rig.last.status, Health::ok);
  expect_in_manual(rig);
}

TEST(FieldCase, AnFdrCardOnASlowerCableCameUpSlow) {
  Rig rig;
  rig.device().name = "mlx4_0";
  rig.infiniband("QDR", 32);
  rig.slot({3, 8}, {3, 16}, {3, 8});
  rig.expectations.rate = gbps(56);
  rig.round("a", 25, 31.11, 31.11);
  rig.step();
  EXPECT_THAT(rig.found(), ElementsAre("link_below_expected warning"));
  EXPECT_THAT(rig.words(), HasSubstr("cable"));
  expect_in_manual(rig);
}

TEST(FieldCase, AnOldSlotIsAtItsCeilingAndNothingIsBroken) {
  Rig rig;
  rig.infiniband("FDR", 54.54);
  rig.slot({3, 16}, {2, 16}, {2, 16});
  rig.link().lower.mps = 128;
  const auto share = diagnosis::share_of_expected(rig.round("a", 40, 45.48, 45.48));
  rig.step();
  EXPECT_NEAR(*share, 1, 0.07);
  EXPECT_THAT(rig.found(), ElementsAre("pcie_bound info"));
  EXPECT_THAT(rig.words(), HasSubstr("Nothing is broken. A Gen3 x16 slot would give about 53.6"));
  EXPECT_EQ(rig.last.status, Health::ok);
  expect_in_manual(rig);
}

TEST(FieldCase, LargeReadsCollapseWithLossWhileLoopbackIsFine) {
  Rig rig;
  rig.slot({3, 16}, {3, 16}, {3, 16});
  rig.port().mtu = 1024;
  rig.step();
  rig.round(std::string(kLoopback), 80, 90, 90);
  rig.round("node2", 87, 92, 0.09).counters.discards = 34547;
  rig.per_second[Signal::receive_discards] = 34547;
  rig.step();
  ASSERT_THAT(rig.found(), ElementsAre("receive_discards warning", "large_transfer_collapse warning node2",
                                       "mtu_small info"));
  EXPECT_THAT(rig.last.findings[1].advice,
              AllOf(HasSubstr("flow control on the path"), HasSubstr("PFC is off")));
  EXPECT_THAT(rig.words(), AllOf(HasSubstr("Loopback is fine"), HasSubstr("this port discarded 34,547"),
                                 HasSubstr("Nothing points at the host")));
  rig.last.findings = {rig.last.findings[1]};
  expect_in_manual(rig);
}

TEST(Manual, HasASectionForEachCause) {
  const std::string text = manual();
  for (int i = 0; i < static_cast<int>(Cause::count); ++i) {
    const std::string heading = "\n### " + std::string(name_of(static_cast<Cause>(i))) + '\n';
    EXPECT_TRUE(text.find(heading) != std::string::npos) << heading;
  }
}

TEST(Thresholds, EachDefaultIsWithinItsKeysRange) {
  const diagnosis::Thresholds defaults;
  for (const diagnosis::ThresholdKey& key : diagnosis::threshold_keys()) {
    const auto* number = std::get_if<0>(&key.field);
    const double value = number ? defaults.**number : to_seconds(defaults.*std::get<1>(key.field));
    EXPECT_TRUE(key.least <= value && value <= key.most) << key.name;
  }
}

TEST(Diagnoser, HoldsAFindingThenClearsItAndLogsEachOnce) {
  Rig rig;
  testing::internal::CaptureStderr();
  rig.per_second[Signal::loss] = 50;
  for (int i = 0; i < 5; ++i) rig.step(5);
  rig.per_second.clear();
  for (int i = 0; i < 23; ++i) EXPECT_EQ(rig.step(5).status, Health::warning);
  EXPECT_THAT(rig.words(), HasSubstr("Last seen 115 s ago"));
  for (int i = 0; i < 3; ++i) EXPECT_EQ(rig.step(5).status, Health::ok);
  const std::string log = testing::internal::GetCapturedStderr();
  EXPECT_THAT(split(trim(log), '\n'), ElementsAre(HasSubstr("packet_loss (warning) started"),
                                                  HasSubstr("packet_loss ended on mlx5_0:1")));
}

TEST(Diagnoser, JudgesTheSameReadingsTheSameWay) {
  Rig rig;
  rig.thresholds.hold = {};
  rig.per_second[Signal::loss] = 50;
  rig.step();
  rig.again();
  EXPECT_THAT(rig.found(), IsEmpty());
  rig.step();
  const std::string first = rig.words();
  rig.again();
  EXPECT_THAT(rig.words(), AllOf(first, HasSubstr("50 sequence errors")));
}

TEST(Diagnoser, TakesARiseOverALongGapAsARate) {
  Rig rig;
  rig.per_second[Signal::physical_errors] = 0.05;
  rig.step();
  EXPECT_THAT(rig.step(3600).findings, IsEmpty());
}

TEST(Diagnoser, TrafficIsTheMeanOverTheWindow) {
  Rig rig;
  EXPECT_FALSE(rig.step().ports.at(0).wire_use.receive);
  rig.per_second[Signal::receive_bytes] = 12.5e9;
  for (int i = 0; i < 100; ++i) rig.step();
  rig.per_second = {{Signal::receive_bytes, 1e9}, {Signal::wire_receive_bytes, 5e9}};
  for (int i = 0; i < 280; ++i) rig.step(0.25);
  EXPECT_NEAR(*rig.last.ports.at(0).wire_use.receive, 0.4, 1e-6);
  EXPECT_EQ(rig.last.ports.at(0).wire_use.transmit, 0);
  EXPECT_NEAR(*rig.last.cards.at(0).pcie_use.receive, gbps(40) / *rig.last.cards[0].capacity.pcie_receive,
              1e-6);
}

TEST(Diagnoser, ASoftwarePortHasACeilingOnlyIfOneIsConfigured) {
  Rig rig;
  rig.device().software = true;
  EXPECT_FALSE(rig.step().ports.at(0).ceiling());
  rig.expectations.rate = gbps(0.02);
  EXPECT_NEAR(rig.step().ports.at(0).ceiling()->gbps(), 0.0196, 1e-4);
}

TEST(Diagnoser, StatusIsUnknownWithNothingToJudgeUnlessPortsAreExpected) {
  Rig rig;
  rig.devices.clear();
  EXPECT_EQ(rig.step().status, Health::unknown);
  rig.snapshot.host.devices = {{"mlx5_0", nullptr, false, std::chrono::seconds(1)}};
  EXPECT_EQ(rig.again().status, Health::unknown);
  rig.expectations.ports = 1;
  EXPECT_EQ(rig.step().status, Health::critical);
}

TEST(Diagnoser, AStalledDeviceIsNotJudgedByItsOldReadingAndBlindsNoOther) {
  Rig rig;
  rig.add_device();
  rig.expectations.ports = 2;
  rig.step();
  rig.snapshot.host.devices[0].fresh = false;
  rig.snapshot.host.devices[0].blocked_for = std::chrono::seconds(61);
  rig.again();
  EXPECT_THAT(rig.found(), ElementsAre("device_stalled critical"));
  ASSERT_EQ(rig.last.ports.size(), 1);
  EXPECT_EQ(rig.last.ports[0].id.device, "mlx5_1");
}

TEST(Diagnoser, WaitingForTheRtnlLockIsNoStallAndNotOk) {
  Rig rig;
  rig.step();
  DeviceState& device = rig.snapshot.host.devices[0];
  device.fresh = false;
  device.blocked_for = device.waited_for_rtnl = std::chrono::seconds(30);
  rig.snapshot.stuck_probes = {{"mlx5_0", std::chrono::seconds(30)}};
  EXPECT_EQ(rig.again().status, Health::unknown);
  EXPECT_THAT(rig.found(), ElementsAre("not_watched info"));

  device.blocked_for += std::chrono::seconds(61);
  rig.again();
  EXPECT_THAT(rig.found(), ElementsAre("device_stalled critical"));
}

TEST(Diagnoser, AReadThatIsLateButNotStalledIsNotOk) {
  Rig rig;
  rig.step();
  rig.snapshot.host.devices[0].fresh = false;
  rig.snapshot.host.devices[0].blocked_for = std::chrono::seconds(2);
  EXPECT_EQ(rig.again().status, Health::unknown);
  EXPECT_THAT(rig.words(), HasSubstr("--scrape.deadline"));
  EXPECT_EQ(rig.step().status, Health::ok) << "it describes the present, and is not held";
}

DeviceState& make_late(Rig& rig, Duration late, Duration silent) {
  rig.clock.advance(late);
  rig.snapshot.taken = rig.clock.now();
  rig.snapshot.wall = rig.clock.wall();
  DeviceState& device = rig.snapshot.host.devices[0];
  device.fresh = false;
  device.old_figures = true;
  device.late_for = late;
  device.blocked_for = silent;
  return device;
}

TEST(Diagnoser, ASlowDeviceIsAWarningAndIsJudgedByItsOldFigures) {
  Rig rig;
  rig.expectations.ports = 1;
  rig.step();
  make_late(rig, std::chrono::minutes(5), std::chrono::seconds(59));
  rig.snapshot.stuck_probes = {{"mlx5_0", std::chrono::minutes(5)}};
  EXPECT_THAT(rig.again().ports, testing::SizeIs(1));
  EXPECT_THAT(rig.found(), ElementsAre("device_stalled warning"));
  rig.snapshot.stuck_probes = {{"mlx5_0", std::chrono::minutes(10)}};
  EXPECT_EQ(rig.again().status, Health::critical);
}

TEST(Diagnoser, ACheckTakesTheDriversWordThatASilentDeviceIsStuck) {
  Rig rig;
  rig.step();
  rig.step();
  rig.snapshot.on_demand = true;
  rig.snapshot.host.whole.logged = {
      {.subject = "0000:10:00.0", .level = host::EventLevel::fatal, .count = 1, .unrecovered = true}};
  make_late(rig, std::chrono::seconds(6), std::chrono::seconds(1));
  EXPECT_EQ(rig.again().status, Health::warning) << "it answers, if slowly";
  make_late(rig, std::chrono::seconds(6), std::chrono::seconds(6));
  rig.again();
  EXPECT_THAT(rig.found(), ElementsAre("device_stalled critical"));
}

TEST(Diagnoser, AFindingThatIsOverStaysOverWhenTheCardStalls) {
  Rig rig;
  rig.step();
  rig.port().state = 1;
  rig.step();
  rig.port().state = 4;
  rig.step();
  ASSERT_THAT(rig.found(), ElementsAre("port_down warning"));
  make_late(rig, std::chrono::seconds(61), std::chrono::seconds(61)).old_figures = false;
  rig.again();
  EXPECT_THAT(rig.found(), ElementsAre("device_stalled critical", "port_down warning"));
}

TEST(Diagnoser, AHeldFindingGivesTimesThatStayTrue) {
  Rig rig;
  rig.step();
  rig.snapshot.host.whole.logged = {
      {.subject = "mlx5_0", .level = host::EventLevel::serious, .count = 1, .seen = rig.clock.now()}};
  const std::string first = rig.step(52).findings.at(0).evidence.at(0);
  EXPECT_THAT(first, testing::MatchesRegex("At [-0-9]+ [:0-9]+ UTC the kernel log said.*"));
  EXPECT_EQ(rig.step(5).findings.at(0).evidence.at(0), first);
  EXPECT_EQ(rig.step(60).findings.at(0).evidence.at(0), first);
}

TEST(Diagnoser, ARateThatSysfsRoundedUpWasNeverThePorts) {
  Rig rig;
  rig.port().rate_is_rounded = true;
  rig.port().rate = gbps(2.5);
  rig.step();
  rig.port().rate_is_rounded = false;
  rig.port().rate = gbps(1);
  EXPECT_THAT(rig.step().findings, IsEmpty());
}

TEST(Diagnoser, ABandwidthFromBeforeAnOutageIsOutdated) {
  Rig rig;
  rig.round("a", 87, 95, 95);
  rig.probe("a", Probe::latency, Reason::timeout);
  EXPECT_THAT(rig.step().ports.at(0).outdated, testing::Contains(ProbeKey{{"mlx5_0", 1}, "a", Probe::write}));
}

TEST(Diagnoser, TwoCardsThatSwapNamesKeepTheirOwnHistories) {
  Rig rig;
  host::PortReading& unused = rig.add_device().ports[0];
  unused.state = 1;
  unused.signals[Signal::physical_errors] = 5e9;
  rig.step();
  std::swap(rig.devices[0].name, rig.devices[1].name);
  rig.step();
  EXPECT_THAT(rig.step().findings, IsEmpty());

  rig.port().state = 1;
  ASSERT_THAT(rig.step().findings, testing::SizeIs(1));
  EXPECT_EQ(rig.last.findings[0].device, "mlx5_1");
}

TEST(Diagnoser, AHeldFindingMovesWithItsCard) {
  Rig rig;
  rig.add_device();
  rig.step();
  rig.per_second[Signal::physical_errors] = 50;
  rig.step();
  rig.per_second.clear();
  std::swap(rig.devices[0].name, rig.devices[1].name);
  ASSERT_THAT(rig.step().findings, testing::SizeIs(1));
  EXPECT_EQ(rig.last.findings[0].device, "mlx5_1");
  EXPECT_THAT(rig.words(), HasSubstr("while the device was named mlx5_0"));
}

TEST(Diagnoser, ALostCardIsMissingAlthoughAnotherHasTakenItsName) {
  Rig rig;
  rig.add_device();
  rig.step();
  rig.devices.erase(rig.devices.begin());
  rig.device().name = "mlx5_0";
  rig.step();
  EXPECT_THAT(rig.found(), ElementsAre("port_down critical"));
  EXPECT_THAT(rig.words(), AllOf(HasSubstr("0000:10:00.0:1 is missing"), HasSubstr("It was named mlx5_0")));
}

TEST(Diagnoser, ADeviceThatIsFilteredOutHasNotVanished) {
  Rig rig;
  rig.add_device();
  rig.step();
  for (host::DeviceReading& device : rig.devices) device.ports[0].state = 1;
  EXPECT_THAT(rig.step().findings, testing::SizeIs(2));
  rig.devices.pop_back();
  rig.diagnoser.forget([](std::string_view device) { return device == "mlx5_1"; });
  ASSERT_THAT(rig.step().findings, testing::SizeIs(1));
  EXPECT_EQ(rig.last.findings[0].device, "mlx5_0");
}

TEST(Diagnoser, AnOldBadProbeDoesNotHoldItsFindingForEver) {
  Rig rig;
  rig.round("a", 9, 9, 9);
  EXPECT_THAT(rig.step(1790).findings, Not(IsEmpty()));
  EXPECT_THAT(rig.step(130).findings, IsEmpty());
}

}  // namespace
}  // namespace rdmawatch::test
