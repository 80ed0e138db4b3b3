#include "exporter/node/config/config.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <fstream>

#include "exporter/node/config/keys.h"
#include "probes/common/base/file.h"
#include "tests/support/files.h"

namespace rdmawatch::config {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

Result<Config> from(const std::string& text, decltype(Origin::flags) flags = {}) {
  const test::Tree tree{{"rdmawatch.yml", text}};
  return load({tree.path("rdmawatch.yml"), std::move(flags)});
}

TEST(Config, AnEmptyFileGivesTheDefaults) {
  for (const char* text : {"", "# nothing\n", "---\n", "probe:\nports:\n", "probe:\n  interval:\n---\n"}) {
    const Config config = from(text).value();
    EXPECT_EQ(config.web_address.text(), ":14791");
    EXPECT_EQ(config.probing.interval, 5min);
    EXPECT_NE(config.probing.node, "");
  }
}

TEST(Config, EntriesOfPortsAndSilencesAreOnlyForTheirNodes) {
  const auto is_for = [](const std::string& nodes, const std::string& node) {
    const Config config =
        from("ports: [{device: a, up: false, nodes: " + nodes + "}]\nsilences: [{node: " + nodes +
                 ", cause: port_down, reason: why, until: 2027-01-05}]",
             {{"node.name", {node}}})
            .value();
    EXPECT_EQ(config.probing.expectations.silences.size(), config.probing.ports.size());
    return !config.probing.ports.empty();
  };
  for (const char* nodes : {"gpu07", "GPU07", "'gpu[01-16]'", "'gpu*'", "[a, gpu07, b]", "'a, gpu07'"}) {
    EXPECT_TRUE(is_for(nodes, "gpu07")) << nodes;
    EXPECT_TRUE(is_for(nodes, "gpu07.cluster.test")) << nodes;
  }
  EXPECT_TRUE(is_for("gpu07.cluster.test", "gpu07"));
  EXPECT_FALSE(is_for("gpu07.cluster.test", "gpu07.other.test"));
  for (const char* nodes :
       {"gpu0", "gpu070", "gpu070.cluster.test", "'*.cluster.test'", "'gpu[08-16]'", "'*-gpu07'"})
    EXPECT_FALSE(is_for(nodes, "gpu07")) << nodes;
}

TEST(Config, ASilenceEndsAtATimeAsPeopleWriteIt) {
  const auto end_of = [](const std::string& until) {
    return from("silences: [{node: '*', cause: port_down, reason: why, until: '" + until + "'}]")
        .map([](const Config& config) {
          return config.probing.expectations.silences.at(0).until.time_since_epoch() / 1s;
        });
  };
  EXPECT_EQ(end_of("2027-01-05"), 1799107200);
  for (const char* until :
       {"2027-01-05T14:00:00Z", "2027-01-05 14:00", "2027-01-05 14:00 UTC", "2027-01-05T15:30:00.25+01:30",
        "2027-01-05 09:00:00-05", "2027-01-05 9:00 -0500"})
    EXPECT_EQ(end_of(until), 1799157600) << until;
  for (const char* until :
       {"2027-02-30", "tomorrow", "7d", "05/01/2027", "2027-01-05 25:00", "2027-01-05 14:00 CET", ""})
    EXPECT_THAT(end_of(until).error(), HasSubstr("write it like 2027-01-05")) << until;
}

TEST(Config, AnIncompleteSilenceIsRefusedOnEveryNode) {
  for (const auto& [entry, message] : std::map<std::string, std::string>{
           {"cause: port_down, reason: a, until: 2027-01-05", "line 1: this entry of silences needs `node`"},
           {"node: other, reason: a, until: 2027-01-05", "needs `cause`"},
           {"node: other, cause: port_down, until: 2027-01-05", "needs `reason`"},
           {"node: other, cause: port_down, reason: a", "needs `until`"},
           {"node: other, cause: port_down, reason: a, until: 2027-01-05, port: 1", "needs `device`"},
           {"node: other, cause: RdmaPortDown", "is not a cause; they are: port_down, "},
           {"node: 'gpu.*'", "write it like gpu07"}})
    EXPECT_THAT(from("silences: [{" + entry + "}]").error(), HasSubstr(message));
  EXPECT_THAT(from("ports: [{device: a, nodes: []}]").error(), HasSubstr("nodes is empty"));
  std::string long_ranges = "ports:\n";
  for (int entry = 0; entry < 1000; ++entry) long_ranges += "- {device: a, nodes: 'n[1-140000]'}\n";
  EXPECT_THAT(from(long_ranges).error(), HasSubstr("line 9: nodes: the file's lists come to over"));
}

TEST(Config, TakesLinkNamesAndHostLists) {
  const schedule::Settings probing = from(R"(
expect: {rate: FDR}
peer: {secret_file: s, hosts: ["a,b", "gpu[01-16]"]}
ports: [{device: a, rate: HDR100}]
)")
                                         .value()
                                         .probing;
  EXPECT_NEAR(probing.expectations.rate.value().gbps(), 54.5, 0.1);
  EXPECT_EQ(probing.expectations.rate_of({"a", 1}), Bandwidth::from_gbps(100));
  EXPECT_EQ(probing.peers.sources.hosts.size(), 18U);
  EXPECT_THAT(from("peer: {secret_file: s, hosts: 10.0.0.256}").error(), HasSubstr("10.0.0.256"));
}

TEST(Config, APartitionWithoutItsPrefixStaysDecimalAndIsRemarkedOn) {
  for (const auto& [text, key, remark] :
       {std::tuple{"8001", 8001, true}, {"0x8001", 0x8001, false}, {"32769", 0x8001, false}}) {
    testing::internal::CaptureStderr();
    EXPECT_EQ(from(std::string("probe.partition: ") + text).value().probing.path.partition, key);
    EXPECT_EQ(testing::internal::GetCapturedStderr().find("write 0x8001") != std::string::npos, remark)
        << text;
  }
}

TEST(Config, ReadsSectionsListsAndPorts) {
  const Config config = from(R"(
probe: {interval: 1m, traffic_class: 106, budget: 1%}
log.level: debug
peer:
  secret_file: /run/secret
  hosts: [a, "b:99"]
  dns: service
thresholds: {hold: 10s, peer_share: 0.7}
expect: {rate: 400Gb/s}
ports:
  - {device: mlx5_0, partition: 0x8001, rail: 0, rate: 200Gb/s}
  - {device: mlx5_0, port: 2, traffic_class: 0, up: no}
)")
                            .value();
  const schedule::Settings& probing = config.probing;
  EXPECT_EQ(std::tuple(probing.interval, probing.budget, probing.peer_share), std::tuple(1min, 0.01, 0.7));
  EXPECT_EQ(std::tuple(config.log_level, config.thresholds.hold), std::tuple(log::Level::debug, 10s));
  EXPECT_THAT(probing.peers.sources.hosts,
              testing::ElementsAre(http::Address{"a", 14792}, http::Address{"b", 99}));
  EXPECT_EQ(probing.peers.sources.dns_names.size(), 1U);
  EXPECT_EQ(probing.path_of({"mlx5_0", 1}).traffic_class, 106);
  EXPECT_EQ(probing.path_of({"mlx5_0", 2}).traffic_class, 0);
  EXPECT_EQ(probing.path_of({"mlx5_0", 2}).partition, 0x8001);
  EXPECT_EQ(probing.of({"mlx5_0", 2}).rail, "0");
  EXPECT_EQ(probing.expectations.rate_of({"mlx5_0", 1}), Bandwidth::from_gbps(200));
  EXPECT_EQ(probing.expectations.rate_of({"mlx5_1", 1}), Bandwidth::from_gbps(400));
  EXPECT_EQ(probing.expectations.up_of({"mlx5_0", 2}), false);
}

TEST(Config, ExpectedSettingsAreTakenAsPeopleKnowThem) {
  const Expectations expected = from(R"(
expect: {firmware: [28.39.1002, 28.40.1000], mtu: 9000, pfc: [3, 4]}
ports: [{device: front, mtu: 1500, pfc: off}, {device: storage, firmware: 22.1.1, mtu: 2048, pfc: 0}]
)")
                                    .value()
                                    .probing.expectations;
  const auto of = [&expected](const char* device) {
    const ExpectedSettings settings = expected.settings_of({device, 1});
    return std::tuple(settings.firmware.back(), settings.mtu.value(), static_cast<int>(settings.pfc.value()));
  };
  EXPECT_EQ(of("rail"), std::tuple("28.40.1000", 4096, 24));
  EXPECT_EQ(of("front"), std::tuple("28.40.1000", 1024, 0));
  EXPECT_EQ(of("storage"), std::tuple("22.1.1", 2048, 1));
}

TEST(Config, AProbesResultIsJudgedUntilItsPeersNextTurn) {
  EXPECT_EQ(from("probe: {interval: 1h}").value().thresholds.probe_age, 5h);
}

TEST(Config, FlagsWinAndReplaceLists) {
  const Config config = from("probe: {interval: 1m}\npeer: {secret_file: s, hosts: [a, b]}",
                             {{"probe.interval", {"2m"}}, {"peer.hosts", {"c"}}})
                            .value();
  EXPECT_EQ(config.probing.interval, 2min);
  EXPECT_THAT(config.probing.peers.sources.hosts, testing::ElementsAre(http::Address{"c", 14792}));
  EXPECT_THAT(from("", {{"probe.interval", {"soon"}}}).error(), HasSubstr("--probe.interval: \"soon\""));
}

TEST(Config, AMistakeIsNamedWithItsLine) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (char level = '1'; level <= '9'; ++level) {
    const std::string below = std::string("*a") + static_cast<char>(level - 1);
    bomb += std::string("a") + level + ": &a" + level + " [" + below + ", " + below + ", " + below + ", " +
            below + "]\n";
  }
  for (const auto& [text, message] : std::initializer_list<std::pair<std::string, const char*>>{
           {"probe:\n  intervall: 5m\n",
            "line 2: unknown key \"probe.intervall\"; the keys here are: budget"},
           {"probe:\n  interval: 300\n", "line 2: probe.interval: \"300\" is not a duration"},
           {"probe:\n  interval: [5m]\n", "line 2: probe.interval: it takes a single value"},
           {"probe:\n  service_level: 16\n", "from 0 to 15"},
           {"expect: {pfc: on}", "write it like 3 or 3,4, or off"},
           {"expect: {pfc: \"0,0,0,1,0,0,0,0\"}", "names a priority twice"},
           {"probe:\n  budget: nan\n", "is not a number"},
           {"probe:\n  interval:\u00a05m\n", "line 2"},
           {"# settings\rprobe:\r  interval: 300\r", "line 3: probe.interval"},
           {"```yaml\nprobe:\n```\n", "Markdown fence"},
           {"// settings\nprobe:\n", "line 2"},
           {"probe: off\n", "line 1: expected `key: value`"},
           {"log: {level: info}\nlog: {format: json}\n", "line 2: \"log\" is given twice"},
           {"log: {level: info}\nlog.level: warn\n", "line 2: log.level is given twice"},
           {"log: {}\n---\nprobe: {}\n", "second document"},
           {"probe:\n\tinterval: 5m\n", "tabs"},
           {"device:\n  include: mlx5_[\n", "not a regular expression"},
           {"ports:\n  - port: 1\n", "line 2: this entry of ports needs a `device`"},
           {"ports:\n  - device: a\n    speed: 1\n", "line 3: unknown key \"speed\""},
           {"peer: {hosts: [a]}", "--peer.secret-file"},
           {"path: {sysfs: /no/such/folder}", "is not a folder"},
           {bomb, "limit of 20000 values"},
           {std::string(2U << 20U, '#'), "limit of 1 MiB"}}) {
    const auto config = from(text);
    ASSERT_FALSE(config) << text;
    EXPECT_THAT(config.error(), HasSubstr(message));
  }
}

template <typename Entry>
std::string entry_table(std::string_view heading, std::span<const Key<Entry>> known) {
  std::string text = fmt::format("\n{}\n\n| Key | Default | Meaning |\n|---|---|---|\n", heading);
  for (const Key<Entry>& key : known)
    text += fmt::format("| `{}` | {} | {} |\n", key.name, key.fallback, key.help);
  return text;
}

std::string key_tables() {
  std::string text = "| Key | Flag | Default | Meaning |\n|---|---|---|---|\n";
  for (const Key<Config>& key : keys()) {
    text += fmt::format("| `{}` | {} | {} | {}{} |\n", key.name,
                        key.flag.empty() ? "" : fmt::format("`{}`", key.flag), key.fallback, key.help,
                        key.shape == Shape::list ? "; a list" : "");
  }
  return text + entry_table("Each entry of `ports` takes these, and a later entry wins:", port_keys()) +
         entry_table("Each entry of `silences` takes these:", silence_keys());
}

TEST(Config, TheManualListsEveryKey) {
  const std::string path = test::source_path("docs/configuration.md");
  const std::string manual = read_user_file(path, 1U << 20U).value();
  const std::string current = manual.substr(0, manual.find("| Key | Flag |")) + key_tables();
  if (std::getenv("UPDATE_GOLDEN") != nullptr) std::ofstream(path) << current;
  EXPECT_EQ(manual, current) << "run again with UPDATE_GOLDEN=1";
}

}  // namespace
}  // namespace rdmawatch::config
