#include <gmock/gmock.h>

#include <semaphore>

#include "probes/base/file.h"
#include "probes/base/log.h"
#include "probes/base/text.h"
#include "probes/base/units.h"
#include "probes/base/worker.h"
#include "tests/support/files.h"

namespace rdmawatch {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(Units, BitsAndBytesAreToldApart) {
  for (const char* text : {"100Gb/s", "100 Gbps", "100G", "100gbit", "100GbE", "12.5GB/s", "100000 Mb/sec"}) {
    EXPECT_DOUBLE_EQ(parse_bandwidth(text).value().gbps(), 100) << text;
  }
  EXPECT_DOUBLE_EQ(parse_bandwidth("1 MiB/s").value().bytes_per_second(), 1048576);
}

TEST(Units, AnUnclearRateIsRefused) {
  for (const char* text : {"100", "", "fast", "-1Gb/s", "0Gb/s", "nanGb/s", "100GB", "1e30G", "1,5Gb/s"}) {
    EXPECT_FALSE(parse_bandwidth(text)) << text;
  }
}

TEST(Units, DurationsNeedAUnitAndAddUp) {
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("20ms"), 20ms);
  EXPECT_EQ(parse_duration("1.5 s"), 1500ms);
  EXPECT_THAT(parse_duration("5").error(), HasSubstr("with a unit"));
  for (const char* text : {"", "s", "-1s", "5x", "9999d"}) EXPECT_FALSE(parse_duration(text)) << text;
}

TEST(Units, SizesArePowersOfTwo) {
  EXPECT_EQ(parse_size("64k"), 65536U);
  EXPECT_EQ(parse_size("8 MiB"), 8U << 20U);
  EXPECT_FALSE(parse_size("1.5"));
}

TEST(Units, FiguresAreShownInAFittingUnit) {
  EXPECT_EQ(format_bandwidth(Bandwidth::from_gbps(0.0199)), "19.90 Mb/s");
  EXPECT_EQ(format_duration(1500ns), "1.5 us");
  EXPECT_EQ(format_size(131072), "128 KiB");
  EXPECT_EQ(format_message_rate(20.4e6), "20.4 M/s");
}

TEST(Text, ControlCharactersAndBadUtf8AreReplaced) {
  EXPECT_EQ(printable("caf\xc3\xa9"), "caf\xc3\xa9");
  EXPECT_EQ(printable("a\n\x1b[2J\xff"), "a\uFFFD\uFFFD[2J\uFFFD");
  EXPECT_EQ(printable("\xc2\x9b"), "\uFFFD\uFFFD");
  EXPECT_EQ(printable("\xed\xa0\x80"), "\uFFFD\uFFFD\uFFFD");
}

TEST(UserFile, LosesItsByteOrderMarkAndHasALimit) {
  const test::Tree tree{{"marked", "\xef\xbb\xbfkey"}, {"wide", "\xff\xfek"}};
  EXPECT_EQ(read_user_file(tree.path("marked"), 100), "key");
  EXPECT_THAT(read_user_file(tree.path("wide"), 100).error(), HasSubstr("UTF-8"));
  EXPECT_THAT(read_user_file("/dev/zero", 1024).error(), HasSubstr("1 KiB"));
  EXPECT_THAT(read_user_file(tree.path("none"), 100).error(), HasSubstr("No such file"));
}

TEST(Log, AProblemIsLoggedOnceAndStaysOneJsonString) {
  log::configure(log::Level::info, log::Format::json);
  log::Problems problems;
  testing::internal::CaptureStderr();
  for (int round = 0; round < 3; ++round) problems.report("port", "down", "say \"down\"\n");
  for (int round = 0; round < 3; ++round) problems.resolve("port", "up");
  const std::string output = testing::internal::GetCapturedStderr();
  EXPECT_THAT(split(output, '\n'),
              testing::ElementsAre(testing::EndsWith("\"message\":\"say \\\"down\\\"\uFFFD\"}"),
                                   testing::EndsWith(R"("level":"info","message":"up"})"), ""));
}

TEST(Worker, AStuckBodyIsNotAwaited) {
  const auto release = std::make_shared<std::binary_semaphore>(0);
  Worker worker("stuck", [release](const std::stop_token&) { release->acquire(); });
  EXPECT_FALSE(worker.stop(system_clock().now()));
  release->release();
  EXPECT_TRUE(worker.stop(system_clock().now() + 1min));
}

}  // namespace
}  // namespace rdmawatch
