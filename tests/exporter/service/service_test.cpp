#include "exporter/service/service.h"

#include <gtest/gtest.h>

#include "tests/fake/fake_verbs.h"
#include "tests/support/files.h"

namespace rdmawatch::service {
namespace {

using namespace std::chrono_literals;

// Real time, which a test can push ahead.
struct HurriedClock final : Clock {
  TimePoint now() const override { return system_clock().now() + lead.load(); }
  WallTime wall() const override { return system_clock().wall(); }
  void sleep_for(Duration duration, const std::stop_token& stop) override {
    system_clock().sleep_for(duration, stop);
  }
  std::atomic<Duration> lead{};
};

TEST(Service, IsHealthyOnlyWhileItsSchedulerRuns) {
  // A service lives until the process ends, so what it uses must too.
  static auto* const clock = new HurriedClock;
  static auto* const fake = new test::FakeVerbs(*clock, {});
  const test::Tree sysfs;
  static Service* const service = Service::start({.reading = {.sysfs = sysfs.path()}}, *fake, *clock).value();
  while (!service->ready()) std::this_thread::yield();
  EXPECT_TRUE(service->healthy());

  clock->lead = 1h;
  while (!service->healthy()) std::this_thread::yield();

  service->stop(clock->now());
  clock->lead = 2h;
  EXPECT_FALSE(service->healthy());
}

}  // namespace
}  // namespace rdmawatch::service
