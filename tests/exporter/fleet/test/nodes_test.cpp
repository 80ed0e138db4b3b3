#include <deque>
#include <filesystem>
#include <future>
#include <thread>

#include "exporter/fleet/test/remote_nodes.h"
#include "exporter/fleet/test/report.h"
#include "exporter/fleet/test/test_run.h"
#include "exporter/node/schedule/shared_turns.h"
#include "probes/active/peer/probe.h"
#include "tests/exporter/node/schedule/rig.h"

namespace rdmawatch::acceptance {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

// Threads need real time, and leases and quiet periods are skipped over.
class SkippingClock final : public Clock {
 public:
  TimePoint now() const override { return system_clock().now() + Duration(skipped_); }
  WallTime wall() const override { return system_clock().wall(); }
  void sleep_for(Duration duration, const std::stop_token& stop) override {
    system_clock().sleep_for(duration, stop);
  }
  void skip(Duration duration) { skipped_ += duration.count(); }

 private:
  std::atomic<Duration::rep> skipped_ = 0;
};

// Three exporters with two ports each, whose counters count the fake's traffic.
class Exporters : public testing::Test {
 protected:
  static constexpr int kNodes = 3;

  Exporters() {
    for (int index = 0; index < kNodes; ++index) {
      schedule::Settings settings{.node = fmt::format("node{}", index)};
      settings.expectations.rate = Bandwidth::from_gbps(0.5);
      for (const int rail : {0, 1})
        settings.ports.push_back({.device = device(index, rail), .rail = std::to_string(rail)});
      test::Node& node = nodes.emplace_back(fake, clock, std::vector{device(index, 0), device(index, 1)},
                                            settings, schedule::Network{.connect = dial});
      // So that a busy machine skips nothing.
      node.adjust = [](host::DeviceReading& reading, host::PortReading&) { reading.software = true; };
      node.context->admission.observe(node.read());
    }
    clock.skip(31s);
  }

  static std::string device(int node, int rail) { return fmt::format("n{}r{}", node, rail); }
  static std::vector<test::FakeDevice> cards() {
    std::vector<test::FakeDevice> all(std::size_t{2} * kNodes);
    for (int index = 0; index < 2 * kNodes; ++index)
      all[index] = {
          .name = device(index / 2, index % 2),
          .ports = {{.lid = static_cast<std::uint16_t>(index + 1), .rate = Bandwidth::from_gbps(0.5)}}};
    return all;
  }

  peer::TestOrder order_of(Duration duration) {
    return {"an order",
            {"192.0.2.1"},
            nodes[1].context->instance,
            {{{"n0r0", 1}, {"n1r0", 1}, traffic::Operation::write, 65536, duration}}};
  }

  peer::StepResult outcome_of(const peer::TestOrder& order) {
    auto progress = first.order(order);
    while (progress.value().results.empty()) progress = first.poll({order.id});
    return progress->results.front();
  }
  std::string refusal_of(const peer::TestOrder& order) {
    return outcome_of(order).failure.value_or(Failure()).detail;
  }

  void TearDown() override { EXPECT_EQ(fake.live_objects(), 0); }

  SkippingClock clock;
  test::FakeVerbs fake{clock, cards()};
  peer::Dial dial = [this](const http::Address& address) -> peer::Transport {
    return
        [this, index = address.host.back() - '0'](const http::Request& request, const http::RequestLimits&) {
          return index < kNodes ? nodes.at(index).responder.handle(request)
                                : http::Response{404, {}, "a private page"};
        };
  };
  std::deque<test::Node> nodes;
  peer::Channel first{
      dial({"192.0.2.0"}), [] {
        const auto keyring = std::make_shared<peer::Keyring>();
        EXPECT_TRUE(keyring->load(test::Tree{{"secret", "a secret for the tests"}}.path("secret")));
        return keyring;
      }()};
};

TEST_F(Exporters, TrafficThatRunsAtOnceSharesATurnAndIsNotTakenForAJobs) {
  const auto remote = remote_nodes({{"192.0.2.0", 1}, {"192.0.2.1", 1}, {"192.0.2.2", 1}},
                                   nodes[0].context->keyring, {}, dial);
  ASSERT_EQ(remote->greet(65536).size(), 3U);
  const auto step = [](int from, int to, int rail) {
    return peer::TestStep{
        {device(from, rail), 1}, {device(to, rail), 1}, traffic::Operation::write, 65536, 200ms};
  };
  for (std::vector<Assignment> load :
       {std::vector<Assignment>{{0, 1, {step(0, 1, 0), step(0, 1, 1)}}},
        std::vector<Assignment>{{0, 1, {step(0, 1, 0)}}, {2, 1, {step(2, 1, 0)}}}}) {
    remote->run(load, true);
    for (const Assignment& one : load) {
      for (const peer::StepResult& result : one.results)
        EXPECT_TRUE(result.rate) << result.failure.value_or(Failure()).detail;
    }
    for (test::Node& node : nodes) {
      node.context->admission.observe(node.read());
      EXPECT_TRUE(node.context->admission.check_idle(
          std::vector<PortId>{{node.devices[0], 1}, {node.devices[1], 1}}));
    }
  }
}

TEST_F(Exporters, TrafficStopsOnceTheCallerHasBeenSilentForTheLease) {
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  // ThreadSanitizer starts its own thread with the first.
  std::thread([] {}).join();
  const auto at_first = threads();
  peer::TestOrder order = order_of(10s);
  order.steps.resize(5, order.steps.front());
  ASSERT_TRUE(first.order(order));
  while (fake.record().requests == 0) clock.sleep_for(1ms, {});
  EXPECT_THAT(first.order(order_of(1ms)).error().detail, HasSubstr("another test is running"));
  clock.skip(peer::kTestLease);
  nodes[0].responder.expire();
  auto progress = first.poll({order.id});
  while (progress.value().results.size() < 5) progress = first.poll({order.id});
  for (const peer::StepResult& result : progress->results)
    EXPECT_EQ(result.failure.value_or(Failure()).reason, Reason::stopped);
  // The order's thread is detached, and OpenSSL frees its state only if it ends before the process does.
  while (threads() > at_first) clock.sleep_for(1ms, {});
}

TEST_F(Exporters, EachEndKeepsItsOwnLimits) {
  const test::Tree tree{{"job", ""}};
  using Settings = schedule::Settings;
  const std::map<std::string, std::function<void(Settings&)>> limits{
      {"(peer.test_size)", [](Settings& own) { own.peers.test_size = 32768; }},
      {"exists", [&tree](Settings& own) { own.inhibit_file = tree.path("job"); }},
      {"refuses tests", [](Settings& own) { own.peers.tests = false; }},
      {"`peer.tests: true` allows", [](Settings& own) { own.peers.bulk = false; }},
      {"turned off", [](Settings& own) { own.enabled = false; }}};
  for (const auto& [words, limit] : limits) {
    for (test::Node* node : {&nodes.at(0), &nodes.at(1)}) {
      const Settings usual = *node->context->settings.get();
      node->configure(limit);
      const auto refused = first.order(order_of(1ms));
      EXPECT_THAT(refused ? refusal_of(order_of(1ms)) : refused.error().detail, HasSubstr(words));
      node->context->settings.set(usual);
    }
  }
  EXPECT_EQ(fake.record().requests, 0U);
  for (test::Node& node : nodes) {
    node.configure([](Settings& own) { own.peers = {.bulk = false, .tests = true, .test_time = 10ms}; });
  }
  EXPECT_TRUE(outcome_of(order_of(20ms)).rate);
  EXPECT_THAT(refusal_of(order_of(1ms)), HasSubstr("(peer.test_time)"));
  EXPECT_THAT(first.order(order_of(11s)).error().detail, HasSubstr("for up to 10 s"));
}

TEST_F(Exporters, ABusyPortAtEitherEndGetsNoTraffic) {
  for (const int node : {0, 1}) {
    fake.port({device(node, 0), 1}).sent_bytes += 1'000'000'000;
    nodes[node].context->admission.observe(nodes[node].read());
    EXPECT_THAT(refusal_of(order_of(1ms)), HasSubstr(device(node, 0) + ":1 was"));
    clock.skip(31s);
    nodes[1].context->admission.observe(nodes[1].read());
  }
  EXPECT_EQ(fake.record().requests, 0U);
}

TEST_F(Exporters, ANodeWithAQuietJobGetsNoTrafficAndAPodKeepsOnlyItsOwnDevice) {
  const auto use_the_other_rail = [this](int node, const host::WorkloadId& workload) {
    HostState host = nodes[node].read();
    host.whole.sources = {{.name = "workloads"}};
    host.whole.use.emplace()[{device(node, 1), 1}].queue_pairs[workload] = 8;
    nodes[node].context->admission.observe(host);
  };
  for (const int node : {0, 1}) {
    use_the_other_rail(node, {"slurm", "", "4711"});
    nodes[node].context->admission.observe(nodes[node].read());
    EXPECT_THAT(refusal_of(order_of(1ms)), HasSubstr("job 4711 has queue pairs on " + device(node, 1)));
    use_the_other_rail(node, {"pod", "team", "trainer-0"});
  }
  EXPECT_EQ(fake.record().requests, 0U);
  const auto ports = first.look({"a test"}).value().ports;
  EXPECT_THAT(ports.at(1).refusal.value().detail, HasSubstr("pod team/trainer-0"));
  EXPECT_TRUE(outcome_of(order_of(1ms)).rate);
}

TEST_F(Exporters, AnOrderThatIsStuckInOneCardKeepsNoTestFromAnother) {
  std::promise<void> stuck;
  std::promise<void> released;
  fake.before_call = [&, once = std::make_shared<std::atomic_flag>()](const std::string& verb) {
    if (verb != "ibv_open_device" || once->test_and_set()) return;
    stuck.set_value();
    released.get_future().wait();
  };
  ASSERT_TRUE(first.order(order_of(1ms)));
  stuck.get_future().wait();
  clock.skip(2min);
  nodes[0].responder.expire();
  nodes[0].context->admission.expire();
  peer::TestOrder other = order_of(1ms);
  other.steps.front().port.device = "n0r1";
  other.steps.front().remote.device = "n1r1";
  EXPECT_EQ(refusal_of(other), "");
  EXPECT_EQ(refusal_of(order_of(1ms)), "an earlier test is still stuck in n0r0");
  released.set_value();
  while (refusal_of(order_of(1ms)).starts_with("an earlier test")) clock.sleep_for(1ms, {});
}

TEST_F(Exporters, NoAnswerAboutOtherTrafficIsNotTakenForNone) {
  schedule::SharedTurns turns;
  const peer::TestMark mark{.turn = "a turn", .ports = {{"n0r0", 1}, {"n0r1", 1}}};
  const auto admit = [&] { return nodes[0].context->admission.admit(mark.ports, 1s, 1min, {}); };
  const auto early = turns.join(mark, mark.ports[0], admit).value();
  const auto late = turns.join(mark, mark.ports[1], admit).value();
  const peer::CloseReply reply{.interference = early->finish(std::vector{traffic::Effort{1, 64, 1ms}})};
  const peer::RemoteRun run{.interference =
                                peer::decode<peer::CloseReply>(peer::encode(reply))->interference};
  EXPECT_THAT(peer::check_result_valid(run, {}, true, true).error().detail, HasSubstr("could not determine"));
}

TEST_F(Exporters, WhatATestLeftInAQueueIsNotTakenForAJob) {
  nodes[1].configure([](schedule::Settings& own) { own.quiet = 1s; });
  ASSERT_TRUE(outcome_of(order_of(400ms)).rate);
  const auto is_idle_after = [this](double seconds_of_traffic) {
    fake.port({"n1r0", 1}).received_bytes += static_cast<std::uint64_t>(seconds_of_traffic * 0.5e9 / 8);
    clock.skip(1s);
    nodes[1].context->admission.observe(nodes[1].read());
    return nodes[1].context->admission.check_idle(std::vector<PortId>{{"n1r0", 1}}).has_value();
  };
  EXPECT_TRUE(is_idle_after(0.3));
  clock.skip(1s);
  EXPECT_TRUE(is_idle_after(0));
  EXPECT_FALSE(is_idle_after(0.3));
}

TEST_F(Exporters, NothingIsSentToAPartnerThatIsNotTheOneMeantOrLacksTheSecret) {
  peer::TestOrder order = order_of(1ms);
  order.addresses = {"192.0.2.2"};
  EXPECT_THAT(refusal_of(order), HasSubstr("another node answers"));
  order.addresses = {"192.0.2.9"};
  EXPECT_EQ(refusal_of(order), "the partner at 192.0.2.9: it is not an rdmawatch");
  ASSERT_TRUE(
      nodes[2].context->keyring->load(test::Tree{{"secret", "another secret altogether"}}.path("secret")));
  EXPECT_THAT(refusal_of({"to the third", {"192.0.2.2"}, nodes[2].context->instance, order.steps}),
              HasSubstr("does not hold the secret"));
  EXPECT_FALSE(fake.record().calls.contains("ibv_open_device"));
  order.addresses = {"192.0.2.0", "192.0.2.1"};
  EXPECT_TRUE(outcome_of(order).rate);
}

TEST_F(Exporters, ALabelKeepsBothEndsOnOneFlow) {
  for (const char* name : {"n0r0", "n1r0"}) fake.port({name, 1}).needs_global_header = true;
  peer::TestOrder order = order_of(1ms);
  order.steps.front().label = 77;
  ASSERT_TRUE(outcome_of(order).rate);
  std::multiset<std::uint32_t> labels;
  for (const ibv_qp_attr& step : fake.record().transitions) {
    if (step.qp_state == IBV_QPS_RTR) labels.insert(step.ah_attr.grh.flow_label);
  }
  EXPECT_THAT(labels, testing::ElementsAre(77, 77, 77, 77));
}

TEST_F(Exporters, OnlyTheErrorsSinceATestsFirstLookAreTold) {
  double total = 500;
  nodes[0].adjust = [&total](host::DeviceReading&, host::PortReading& port) {
    port.counters = {{.name = "rx_err", .value = total},
                     {.name = "tx_err", .value = 9},
                     {.name = "packets", .value = total}};
  };
  EXPECT_TRUE(first.look({"one"}).value().ports.at(0).errors.empty());
  total += 3;
  EXPECT_TRUE(first.look({"another"}).value().ports.at(0).errors.empty());
  EXPECT_THAT(first.look({"one"}).value().ports.at(0).errors,
              testing::ElementsAre(testing::FieldsAre("rx_err", 3)));
}

}  // namespace
}  // namespace rdmawatch::acceptance
