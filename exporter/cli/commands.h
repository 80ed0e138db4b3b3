#pragma once

#include <string>

#include "exporter/fleet/status/asking.h"
#include "exporter/fleet/timeline/period.h"
#include "exporter/node/config/config.h"

namespace rdmawatch::verbs {
class Library;
}

// Each command returns the program's exit code.
namespace rdmawatch::cli {

struct CheckOptions {
  std::string window = "2s";
  std::string url;
  std::string http_config_file;
  std::string last_line;
  timeline::PeriodFlags period;
  bool json = false;
  bool detail = false;
  bool gate = false;
};

struct ConditionOptions {
  std::string node;
  std::string url = "localhost";
  std::string http_config_file;
  std::string type = "RDMAFault";
  std::string interval = "30s";
  std::string grace = "1m";
  std::string account = "/var/run/secrets/kubernetes.io/serviceaccount";
};

struct FleetOptions {
  std::vector<std::string> targets;
  std::string targets_file;
  std::string html_file;
  bool json = false;
};

struct FleetStatusOptions : FleetOptions {
  std::string timeout = "10s";
  std::string workload;
  timeline::PeriodFlags period;
  std::string http_config_file;
};

// An empty string keeps the test plan's default.
struct FleetTestOptions : FleetOptions {
  std::string secret_file;
  std::string baseline_file;
  std::string include;
  std::string exclude;
  std::string size;
  std::string probe_duration;
  std::string required_share;
  std::string senders;
  std::string burn_in;
  bool all_pairs = false;
  bool across_rails = false;
  bool all_rails = false;
  bool across_leaves = false;
  bool csv = false;
};

struct RulesOptions {
  std::vector<std::string> thresholds;
  std::string grafana_url;
  std::string docs_url;
};

int serve(config::Origin origin, verbs::Library& library);
int check_configuration(const config::Origin& origin);
int check(const config::Origin& origin, const CheckOptions& options, verbs::Library& library);
int keep_condition(const ConditionOptions& options);
int fleet_status(const FleetStatusOptions& options);
// Prints what the targets remember of `options.period`.
int show_timeline(const fleet::Targets& targets, const FleetStatusOptions& options);
int fleet_test(const FleetTestOptions& options);
int capture(const config::Origin& origin, const std::string& folder);
int gather(const config::Origin& origin, const std::string& folder);
int print_reference();
int print_rules(const config::Origin& origin, const RulesOptions& options);
int save_pcie(const config::Origin& origin, const std::string& file);

// Parses the command line and runs the command. Threads may be left running, so end with _exit.
int run(int count, const char* const* arguments, verbs::Library& library);

// Prints the message on standard error, and returns `code`.
int complain(std::string_view message, int code = 1);
// The same for `check --gate`, which also prints its line.
int complain_at_the_gate(std::string_view message);
// Writes a fleet command's HTML page. Returns `status`, or unknown if that was 0 and the write failed.
int save_page(const std::string& file, const std::string& page, int status);
// One line that each step overwrites, on a terminal only.
void show_progress(std::string_view step);
bool wants_colour();

}  // namespace rdmawatch::cli
