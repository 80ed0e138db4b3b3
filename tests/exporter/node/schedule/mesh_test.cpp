#include "exporter/rules/diagnoser.h"
#include "tests/exporter/node/schedule/peers.h"

namespace rdmawatch::schedule {
namespace {

using namespace std::chrono_literals;
using test::successes;
using testing::HasSubstr;

TEST_F(Peers, LatencyGoesToThreeAndBulkToOneARoundWithinTheBudget) {
  Fleet fleet(clock, 6);
  fleet.pass(clock, 70s);
  EXPECT_EQ(fleet.overview().listed, 5);
  EXPECT_EQ(fleet.nodes[0].series().size(), 6U + 3 + 5);
  fleet.pass(clock, 30min);
  for (test::Node& node : fleet.nodes) {
    EXPECT_EQ(node.series().size(), 6U * 4);
    for (const ProbeSeries& series : node.series()) {
      EXPECT_GE(successes(series), 2U);
      EXPECT_EQ(series.runs[1] + series.runs[2], 0U) << series.last.detail;
      if (series.key.peer != kLoopback && series.key.probe != Probe::latency) {
        EXPECT_LE(successes(series), 3U);
      }
    }
  }
}

TEST_F(Peers, ALatencyProbeKeepsItsQueuePairsOnlyWithADriverThatCanCutThemLoose) {
  const auto queue_pairs_for_ten_probes = [this](const char* driver) {
    for (test::Node& node : pair.nodes) {
      node.adjust = [driver](host::DeviceReading& device, host::PortReading&) { device.driver = driver; };
      node.configure([](Settings& settings) { settings.busy_share = -1; });
    }
    pair.pass(clock, 30s);
    const auto made = [this] {
      std::int64_t beyond_loopback = pair.fake.record().calls.at("ibv_create_qp");
      for (int node = 0; node < 2; ++node)
        beyond_loopback -= 2 * static_cast<std::int64_t>(
                                   successes(pair.nodes[node].series(Probe::latency, Fleet::port_of(node))));
      return beyond_loopback;
    };
    const std::int64_t before = made();
    const std::uint64_t probes = successes(pair.first_to_second(Probe::latency));
    pair.pass(clock, 170s);
    EXPECT_GE(successes(pair.first_to_second(Probe::latency)), probes + 10);
    return made() - before;
  };
  EXPECT_GE(queue_pairs_for_ten_probes("hfi1"), 40);
  EXPECT_EQ(queue_pairs_for_ten_probes("mlx5_core"), 0);

  // The peer's sessions lapse, as after a restart. That must not cost a probe.
  clock.advance(55s);
  pair.nodes[1].responder.expire();
  pair.pass(clock, 30s);
  EXPECT_EQ(pair.first_to_second(Probe::latency).runs[1] + pair.first_to_second(Probe::latency).runs[2], 0U);
  pair.fake.port(Fleet::port_of(1)).cut = true;
  pair.pass(clock, 60s);
  EXPECT_TRUE(pair.first_to_second(Probe::latency).last.got_no_answer());
}

TEST_F(Peers, TheResultCarriesTheSlowerEndsCeilingAndItsCounters) {
  pair.nodes[1].adjust = [](auto&, host::PortReading& port) {
    port.rate = Bandwidth::from_gbps(4);
    port.signals[host::Signal::receive_discards] = port.signals[host::Signal::receive_bytes];
  };
  pair.pass(clock, 70s);
  const ProbeResult write = pair.first_to_second(Probe::write).last;
  EXPECT_NEAR(write.figures.value().expected.value().gbps(), 3.93, 0.02);
  EXPECT_EQ(write.remote.value().port, Fleet::port_of(1));
  EXPECT_GT(write.remote->counters.discards, 0);
  EXPECT_EQ(pair.first_to_second(Probe::read).last.remote.value().counters.discards, 0);
}

TEST_F(Peers, ExtraTrafficAtThePeerSpoilsAResultUnlessLossExplainsIt) {
  pair.nodes[1].adjust = [](auto&, host::PortReading& port) {
    *port.signals[host::Signal::receive_bytes] *= 3;
  };
  pair.pass(clock, 70s);
  EXPECT_EQ(pair.first_to_second(Probe::write).last.reason, Reason::disturbed);
  pair.nodes[0].adjust = [](auto&, host::PortReading& port) {
    port.signals[host::Signal::loss] = port.signals[host::Signal::transmit_bytes];
  };
  pair.pass(clock, 6min);
  EXPECT_EQ(pair.first_to_second(Probe::write).last.reason, Reason::none);
}

TEST_F(Peers, AllPortsRunsAcrossTheFabric) {
  test::FakeVerbs fake(clock, {{.name = "dual", .ports = {{.lid = 1}, {.lid = 2}}}});
  test::Node far(fake, clock, {"dual"}, {.node = "far"});
  const auto connect = [&far](const http::Address&) -> peer::Transport {
    return [&far](const http::Request& request, const http::RequestLimits&) {
      return far.responder.handle(request);
    };
  };
  test::Node near(fake, clock, {"dual"}, {.node = "near"}, {.connect = connect});
  test::pass_time(clock, 40s, {&near, &far}, {});
  near.context->mesh.refresh(near.context->describe(), {.sources = {.hosts = {{"192.0.2.1", 1}}}}, {});
  const auto view = near.context->mesh.view();
  const Trial trial =
      attempt(*near.context, {Probe::all_ports, {{"dual", 1}, {"dual", 2}}, &view->peers.at(0)}, {});
  EXPECT_NEAR(trial.result().figures.value().bandwidth.gbps(), 16, 0.2);
  EXPECT_NEAR(trial.result().figures->expected.value().gbps(), 15.7, 0.1);
  EXPECT_EQ(trial.by_port.at(1).remote.value().port, (PortId{"dual", 2}));
}

TEST_F(Peers, ABusyPeerDeclinesBulkAndStillAnswersLatency) {
  pair.nodes[1].adjust = [this](auto&, host::PortReading& port) {
    port.signals[host::Signal::transmit_bytes] = 5e8 * to_seconds(clock.now().time_since_epoch());
  };
  pair.pass(clock, 70s);
  EXPECT_EQ(pair.first_to_second(Probe::write).last.reason, Reason::declined);
  EXPECT_THAT(pair.first_to_second(Probe::write).last.detail, HasSubstr("% used"));
  EXPECT_EQ(pair.first_to_second(Probe::latency).last.reason, Reason::none);
}

TEST_F(Peers, AnsweredProbesAreChargedToTheRespondersBudget) {
  pair.nodes[0].configure([](Settings& settings) { settings.interval = 2s; });
  pair.pass(clock, 2min);
  EXPECT_THAT(pair.first_to_second(Probe::read).last.detail, HasSubstr("probe.budget"));
  EXPECT_GT(successes(pair.first_to_second(Probe::read)), 0U);
}

TEST_F(Peers, AnOverdrawnResponderAnswersSixMoreProbesAndOnlySoon) {
  const std::vector<PortId> ports{Fleet::port_of(1)};
  BulkAdmission& admission = pair.nodes[1].context->admission;
  for (const auto& [pause, expected] : {std::pair(0s, 6), {31s, 0}}) {
    test::pass_time(clock, 2h, {&pair.nodes[1]}, {});
    ASSERT_TRUE(admission.check_budget_to_answer(ports));
    admission.admit(ports, 1s, 1s, {}).value()->finish(std::vector{traffic::Effort{.time = 2s}});
    clock.advance(pause);
    int answered = 0;
    while (answered < 100 && admission.check_budget_to_answer(ports)) ++answered;
    EXPECT_EQ(answered, expected);
  }
}

TEST_F(Peers, OtherTrafficDoesNotHideWrongData) {
  pair.fake.device("ib0").corrupts = true;
  pair.nodes[1].adjust = [](auto&, host::PortReading& port) {
    *port.signals[host::Signal::receive_bytes] *= 3;
  };
  pair.pass(clock, 70s);
  EXPECT_EQ(pair.first_to_second(Probe::write).last.reason, Reason::data_mismatch);
}

TEST_F(Peers, APeerThatDiesBeforeTheCloseDoesNotHideWrongData) {
  pair.pass(clock, 70s);
  pair.fake.device("ib0").corrupts = true;
  int opened = 0;
  pair.fake.before_call = [&](const std::string& verb) {
    // The responder's end is the second.
    if (verb == "ibv_open_device" && ++opened == 2) pair.by_host.erase(Fleet::ip_of(1));
  };
  ProbeContext& context = *pair.nodes[0].context;
  const auto view = context.mesh.view();
  EXPECT_EQ(attempt(context, {Probe::read, {Fleet::port_of(0)}, &view->peers.at(0)}, {}).result().reason,
            Reason::data_mismatch);
}

TEST_F(Peers, ACheckIsAnsweredOnABudgetOfItsOwn) {
  pair.pass(clock, 70s);
  BulkAdmission& far = pair.nodes[1].context->admission;
  const auto spend = [&far](Occasion occasion, Duration time) {
    far.admit({Fleet::port_of(1)}, 1s, 1s, {}, occasion)
        .value()
        ->finish(std::vector{traffic::Effort{.time = time}});
  };
  const auto write = [this](bool on_demand) {
    pair.nodes[0].configure([=](Settings& settings) { settings.on_demand = on_demand; });
    const auto view = pair.nodes[0].context->mesh.view();
    return attempt(*pair.nodes[0].context, {Probe::write, {Fleet::port_of(0)}, &view->peers.at(0)}, {})
        .result();
  };
  spend(Occasion::scheduled, 10s);
  test::pass_time(clock, 40s, {&pair.nodes[0], &pair.nodes[1]}, {});
  EXPECT_THAT(write(false).detail, HasSubstr("probe.budget"));
  EXPECT_EQ(write(true).reason, Reason::none);
  spend(Occasion::on_demand, 70s);
  EXPECT_THAT(write(true).detail, HasSubstr("checks have used up their time budget"));
}

TEST_F(Peers, ANamesakeThatNeverAnsweredIsNoFailureAndIsSeldomTried) {
  test::FakeVerbs fake(
      clock, {{.name = "front",
               .ports = {{.link_layer = LinkLayer::ethernet, .gids = {test::roce_gid(0, "fe80::1")}}},
               .never_completes = true}});
  test::Node far(fake, clock, {"front"}, {.node = "far"});
  const auto connect = [&far](const http::Address&) -> peer::Transport {
    return [&far](const http::Request& request, const http::RequestLimits&) {
      return far.responder.handle(request);
    };
  };
  test::Node near(fake, clock, {"front"}, {.node = "near"}, {.connect = connect});
  near.context->mesh.refresh(near.context->describe(), {.sources = {.hosts = {{"192.0.2.1", 1}}}}, {});
  CardProber prober(near.context, "front", 1);
  const auto pings_after = [&](Duration length) {
    test::pass_time(clock, length, {&near, &far}, {&prober});
    return near.series(Probe::latency, {"front", 1}, "far");
  };
  const ProbeSeries pings = pings_after(15min);
  EXPECT_EQ(pings.last.reason, Reason::no_path);
  EXPECT_THAT(pings.runs, testing::ElementsAre(0, 2, 0));
  fake.device("front").never_completes = false;
  EXPECT_EQ(pings_after(11min).last.reason, Reason::none);
  fake.device("front").never_completes = true;
  EXPECT_EQ(pings_after(1min).last.outcome(), Outcome::failed) << "now it has worked once";
}

TEST_F(Peers, ABondOverTwoCardsIsProbedOnlyInLoopback) {
  pair.nodes[1].adjust = [](auto&, host::PortReading& port) {
    port.netdev = {.bond_role = host::BondRole::shared};
  };
  pair.pass(clock, 70s);
  EXPECT_EQ(pair.first_to_second(Probe::latency).last.outcome(), Outcome::skipped);
  EXPECT_EQ(pair.nodes[1].series(Probe::latency, Fleet::port_of(1), "node0").last.reason,
            Reason::unsupported);
  EXPECT_EQ(successes(pair.nodes[1].series(Probe::write, Fleet::port_of(1))), 1U);
}

TEST_F(Peers, AFigureAboveWhatTheLinkCarriesIsMarked) {
  pair.pass(clock, 70s);
  EXPECT_FALSE(pair.first_to_second(Probe::write).last.figures.value().above_bound);
  pair.nodes[1].adjust = [](auto&, host::PortReading& port) { port.rate = Bandwidth::from_gbps(7); };
  pair.pass(clock, 6min);
  EXPECT_TRUE(pair.first_to_second(Probe::write).last.figures.value().above_bound);
}

TEST_F(Peers, BulkCanBeTurnedOffAlone) {
  pair.nodes[1].configure([](Settings& settings) { settings.peers.bulk = false; });
  pair.pass(clock, 70s);
  EXPECT_EQ(pair.first_to_second(Probe::write).last.reason, Reason::declined);
  EXPECT_EQ(pair.nodes[1].series().size(), 6U + 1);
}

TEST_F(Peers, ADeadPathAndADeadPeerHaveTheirOwnReasons) {
  pair.fake.port(Fleet::port_of(1)).cut = true;
  pair.pass(clock, 70s);
  EXPECT_EQ(pair.first_to_second(Probe::read).last.reason, Reason::retries_exceeded);
  EXPECT_TRUE(pair.overview().chosen.at(0).reachable);
  pair.by_host.erase(Fleet::ip_of(1));
  pair.pass(clock, 20s);
  EXPECT_EQ(pair.first_to_second(Probe::latency).last.reason, Reason::control_channel);
  EXPECT_FALSE(pair.overview().chosen.at(0).reachable);
}

// Runs a round, changes the first node's port just before one probe to its peer, and gives every cause that
// a scrape could have seen from then on.
std::set<Cause> causes_after(Probe probe, void (*change)(test::FakePort&)) {
  test::FakeClock clock;
  Fleet pair(clock, 2);
  test::Node& node = pair.nodes[0];
  node.adjust = [](auto&, host::PortReading& port) { port.rate = test::FakePort().rate; };
  pair.pass(clock, 70s);
  diagnosis::Diagnoser diagnoser;
  std::set<Cause> causes;
  const auto look = [&] {
    const Snapshot snapshot{.taken = clock.now(), .host = node.read(), .probes = node.series()};
    for (const Finding& finding : diagnoser.update(snapshot, {}, {}).findings) causes.insert(finding.cause);
  };
  pair.fake.before_call = [&](const std::string& verb) {
    if (verb == "ibv_open_device") look();
  };
  pair.probers[0].run_all({}, [&](const ProbeKey& key) {
    if (key.peer != kLoopback && key.probe == probe) change(pair.fake.port(Fleet::port_of(0)));
  });
  look();
  return causes;
}

TEST(MidRound, APathThatSlowsOrDiesIsNoCollapse) {
  for (const Probe probe : {Probe::read_small, Probe::write, Probe::read}) {
    SCOPED_TRACE(name_of(probe));
    EXPECT_EQ(causes_after(probe, [](auto& port) { port.rate = Bandwidth::from_gbps(0.5); }),
              std::set{Cause::below_ceiling});
    EXPECT_EQ(causes_after(probe, [](auto& port) { port.cut = true; }), std::set{Cause::peer_unreachable});
  }
}

TEST(MidRound, ARealCollapseSurvivesTheSecondLook) {
  // So slow that one read overdraws the budget of both ends.
  EXPECT_EQ(causes_after(Probe::read, [](auto& port) { port.large_share = 0.005; }),
            std::set{Cause::large_transfer_collapse});
  EXPECT_EQ(causes_after(Probe::write, [](auto& port) { port.large_share = 0; }),
            std::set{Cause::large_transfer_collapse});
}

TEST_F(Peers, APairWithNoMatchIsCountedAndNotProbed) {
  pair.nodes[1].configure([](Settings& settings) { settings.ports[0].fabric = "storage"; });
  pair.pass(clock, 70s);
  EXPECT_EQ(pair.overview().chosen.at(0).unmatched_ports, 1);
  EXPECT_EQ(pair.nodes[0].series().size(), 6U);
}

TEST(Crossing, TwoNodesThatProbeEachOtherAtOnceBothGetTheirTurns) {
  Fleet fleet(system_clock(), 2);
  fleet.refresh();
  std::vector<std::jthread> threads;
  for (test::Node& node : fleet.nodes) {
    node.configure([](Settings& settings) { settings.quiet = 0s, settings.duration = 2ms; });
    node.context->admission.observe(node.read());
  }
  threads.reserve(2);
  for (const int index : {0, 1}) {
    threads.emplace_back([&context = *fleet.nodes[index].context, index] {
      const auto view = context.mesh.view();
      for (int round = 0; round < 20; ++round) {
        const Trial trial =
            attempt(context, {Probe::read_small, {Fleet::port_of(index)}, &view->peers.at(0)}, {});
        // This runs in real time, so a probe that had its turn may still have lost its CPU.
        EXPECT_THAT(trial.result().reason, testing::AnyOf(Reason::none, Reason::cpu_busy))
            << trial.result().detail;
      }
    });
  }
}

}  // namespace
}  // namespace rdmawatch::schedule
