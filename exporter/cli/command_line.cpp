#include <fmt/format.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <system_error>

#include "exporter/cli/commands.h"
#include "exporter/cli/explain_command.h"
#include "exporter/node/config/keys.h"
#include "probes/common/base/text.h"
#include "probes/passive/host/folder.h"

namespace rdmawatch::cli {
namespace {

constexpr int kUsageError = 2;
// For `check` and `fleet`, 2 would mean a critical finding.
constexpr int kUnknown = 3;

void add_setting(CLI::App& command, const config::Key<config::Config>& key, config::Origin& origin) {
  using config::Shape;
  const std::string& flag = key.flag;
  const std::string& help = key.help;
  if (key.shape == Shape::switch_on || key.shape == Shape::switch_off) {
    const bool on = key.shape == Shape::switch_on;
    command.add_flag_function(
        flag,
        [&origin, &key, on](std::int64_t count) {
          origin.flags[key.name] = {(count > 0) == on ? "true" : "false"};
        },
        on ? help : "Do not " + lower(help.substr(0, 1)) + help.substr(1));
    return;
  }
  command
      .add_option(
          flag,
          [&origin, &key](const CLI::results_t& values) {
            return !(origin.flags[key.name] = values).empty();
          },
          help + (key.shape == Shape::list ? "; repeatable" : "") +
              (key.fallback.empty() ? "" : " [" + key.fallback + "]"))
      ->type_name("VALUE")
      ->multi_option_policy(key.shape == Shape::list ? CLI::MultiOptionPolicy::TakeAll
                                                     : CLI::MultiOptionPolicy::TakeLast);
}

// The settings whose keys start with one of `sections`, or all of them.
void add_settings(CLI::App& command, config::Origin& origin,
                  std::initializer_list<std::string_view> sections = {""}) {
  command.add_option("--config.file", origin.file, "A YAML file; flags win over it")->type_name("FILE");
  for (const auto& key : config::keys()) {
    const auto wanted = [&key](std::string_view section) { return key.name.starts_with(section); };
    if (!key.flag.empty() && std::ranges::any_of(sections, wanted)) add_setting(command, key, origin);
  }
}

CLI::Option* add_http_config(CLI::App& command, std::string& file) {
  return command
      .add_option("--http.config.file", file, "TLS and credentials for the exporter, in promtool's format")
      ->type_name("FILE");
}

std::array<CLI::Option*, 3> add_period(CLI::App& command, timeline::PeriodFlags& period) {
  // An unset shell variable must not turn a question about the past into one about now.
  const auto add = [&command](const char* flag, std::string& value, const char* help) {
    return command.add_option(flag, value, help)->type_name("TIME")->check([](const std::string& given) {
      return given.empty() ? "give a time, like 8h" : "";
    });
  };
  CLI::Option* since =
      add("--since", period.since, "Print a timeline from the nodes' memory, like 8h or 'yesterday 22:00'");
  return {since, add("--from", period.from, "The same as --since")->excludes(since),
          add("--to", period.to, "Where the timeline ends [now]")};
}

void hide_rare_flags(CLI::App& check) {
  constexpr std::array kUsual{"--help",         "--url",         "--json",          "--detail",
                              "--gate",         "--window",      "--config.file",   "--no-probes",
                              "--expect-ports", "--expect-rate", "--device.include"};
  for (CLI::Option* option : check.get_options()) {
    if (std::ranges::none_of(kUsual, [option](const char* name) { return option->check_name(name); }))
      option->group("");
  }
  check.footer(
      "With --url, `--since 8h` prints a timeline. Every setting of the exporter is a flag here too; "
      "--help-all lists them.");
}

CLI::App* add_check(CLI::App& app, CheckOptions& options, config::Origin& origin) {
  CLI::App* command = app.add_subcommand(
      "check", "Check this node once and print a report; exits 0 ok, 1 warning, 2 critical, 3 unknown");
  command->set_help_flag("-h,--help,--help-all", "Print the usual flags, or all of them");
  command->add_option("--window", options.window, "How long to watch the counters [2s]");
  command->add_option("--url", options.url, "Report a running exporter's state, like http://node7:14791");
  add_http_config(*command, options.http_config_file)->needs("--url");
  command->add_flag("--json", options.json, "Print JSON");
  command->add_flag("--detail", options.detail,
                    "Also list each peer's probes, the GIDs, the transceivers and the GPUs");
  command
      ->add_flag("--gate", options.gate,
                 "One line for a scheduler; exits 0 keep, 1 take out of service, 2 unknown")
      ->excludes("--json", "--detail");
  command
      ->add_option("--gate.last-line", options.last_line,
                   "Without --path.state: the last gate output; the ports that it names must be up again")
      ->type_name("TEXT")
      ->needs("--gate");
  for (CLI::Option* time : add_period(*command, options.period)) time->needs("--url")->excludes("--gate");
  add_settings(*command, origin);
  return command;
}

const CLI::App* add_node_condition(CLI::App& app, ConditionOptions& options) {
  CLI::App* command = app.add_subcommand(
      "node-condition", "In a pod, keep the gate's verdict as a condition of a Kubernetes Node");
  command->add_option("NODE", options.node, "The Node's name")->required();
  command->add_option("--url", options.url, "The node's exporter [localhost:14791]");
  add_http_config(*command, options.http_config_file);
  command->add_option("--type", options.type, "The condition's type [RDMAFault]");
  command->add_option("--interval", options.interval, "How often to ask the exporter [30s]");
  command->add_option("--grace", options.grace, "How long an unknown verdict is ignored [1m]");
  command->add_option("--service-account", options.account, "The folder with `token` and `ca.crt` [a pod's]")
      ->type_name("DIR");
  return command;
}

CLI::App* add_fleet_command(CLI::App& fleet, const char* name, const char* help, FleetOptions& options) {
  CLI::App* command = fleet.add_subcommand(name, help);
  command->add_option("TARGET", options.targets, "host[:port], or a list like 'gpu[01-32]'");
  command->add_option("--targets-file", options.targets_file, "A file_sd file, or one target a line")
      ->type_name("FILE");
  command->add_option("--html", options.html_file, "Also write an HTML report with diagrams")
      ->type_name("FILE");
  command->add_flag("--json", options.json, "Print JSON");
  return command;
}

const CLI::App* add_fleet_status(CLI::App& fleet, FleetStatusOptions& options) {
  CLI::App* status = add_fleet_command(
      fleet, "status", "Ask many exporters, and name the likeliest faulty links; exits as `check` does",
      options);
  status
      ->add_option("--workload", options.workload,
                   "Tell whether the network hurts this Slurm job, pod or command")
      ->type_name("NAME");
  add_period(*status, options.period);
  status->add_option("--timeout", options.timeout, "How long to wait for each node [10s]");
  add_http_config(*status, options.http_config_file);
  return status;
}

void add_fleet_test(CLI::App& fleet, FleetTestOptions& options) {
  CLI::App* test = add_fleet_command(
      fleet, "test", "Have idle nodes probe each other on every rail; exits as `check` does", options);
  const auto add = [test](const char* flag, const char* kind, std::string& value, const char* help) {
    test->add_option(flag, value, help)->type_name(kind);
  };
  test->add_flag("--csv", options.csv, "Print every figure as CSV")->excludes("--json");
  add("--peer.secret-file", "FILE", options.secret_file, "The nodes' shared secret");
  add("--device.include", "PATTERN", options.include, "Test only devices whose names match");
  add("--device.exclude", "PATTERN", options.exclude, "Skip devices whose names match");
  add("--require", "SHARE", options.required_share, "The share of its ceiling that a port must reach [80%]");
  add("--baseline", "FILE", options.baseline_file,
      "Earlier --json output; a port under 90% of its earlier rate is a suspect");
  add("--size", "SIZE", options.size, "Message size [128KiB]");
  add("--probe.duration", "TIME", options.probe_duration, "The length of each write and read probe [100ms]");
  test->add_flag("--all-pairs", options.all_pairs, "Test every pair of nodes instead of three rounds");
  test->add_flag("--across-rails", options.across_rails, "Also test from each rail to other rails");
  test->add_flag("--all-rails", options.all_rails,
                 "Also load all of a node's rails at once, to find a shared PCIe link");
  test->add_flag("--across-leaves", options.across_leaves,
                 "Also run all pairs across leaf switches at once, to find oversubscription");
  add("--incast", "N", options.senders, "Also run N senders to each port, to find missing flow control");
  add("--duration", "TIME", options.burn_in, "Also load all ports for this long, as a burn-in");
}

const CLI::App* add_rules(CLI::App& app, RulesOptions& options, config::Origin& origin) {
  CLI::App* command = app.add_subcommand("rules", "Print Prometheus's rules, with your thresholds");
  command->add_option("--config.file", origin.file, "The nodes' file, whose thresholds the rules then follow")
      ->type_name("FILE");
  command->add_option("--threshold", options.thresholds, "One alert's own, like RdmaPaused=10%; repeatable")
      ->type_name("ALERT=VALUE");
  command->add_option("--grafana-url", options.grafana_url, "For the links to dashboards")->type_name("URL");
  command->add_option("--docs-url", options.docs_url, "Where docs/ is published, for the links to runbooks")
      ->type_name("URL");
  return command;
}

}  // namespace

int complain(std::string_view message, int code) {
  fmt::print(stderr, "rdmawatch: {}\n", printable(message));
  return code;
}

void show_progress(std::string_view step) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r\033[K{}", printable(step));
}

bool wants_colour() { return isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr; }

int run(int count, const char* const* arguments, verbs::Library& library) {
  CLI::App app("Watches RDMA ports: what each should reach, what it does reach, and why those differ.",
               "rdmawatch");
  app.set_version_flag("--version", "rdmawatch " RDMAWATCH_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(38);
  config::Origin origin;

  bool only_check = false;
  for (CLI::App* command : {&app, app.add_subcommand("serve", "Run the exporter (the default)")}) {
    add_settings(*command, origin);
    command->add_flag("--config.check", only_check, "Check the configuration and exit");
  }

  CheckOptions check_options;
  const auto is_given = [&](std::string_view flag) {
    return std::count(arguments, arguments + count, flag) > 0;
  };
  CLI::App* check_command = add_check(app, check_options, origin);
  if (!is_given("--help-all")) hide_rare_flags(*check_command);
  ConditionOptions condition_options;
  const CLI::App* keeping = add_node_condition(app, condition_options);

  CLI::App* fleet =
      app.add_subcommand("fleet", "Look at many nodes at once, or test them")->require_subcommand(1);
  FleetStatusOptions status_options;
  const CLI::App* surveying = add_fleet_status(*fleet, status_options);
  FleetTestOptions test_options;
  add_fleet_test(*fleet, test_options);

  explain::Options explain_options;
  const CLI::App* explaining = add_explain_command(app, explain_options);

  std::string folder;
  CLI::App* capture_command = app.add_subcommand("capture", "Save what the exporter reads, for a bug report");
  capture_command->add_option("DIR", folder, "A new or empty folder")->required();
  add_settings(*capture_command, origin, {"path.", "device.", "collector."});

  CLI::App* gathering = app.add_subcommand(
      "gather", "Run privileged, with no listener, and keep writing data for --path.gathered");
  gathering->add_option("DIR", folder, "The output folder, preferably on tmpfs")->required();
  add_settings(*gathering, origin,
               {"path.sysfs", "path.pod_logs", "path.wanted_routes", "device.", "log.", "collector.pcie",
                "collector.modules", "collector.kernel_log", "collector.workloads", "collector.lldp",
                "collector.ib_switch"});

  std::string file;
  CLI::App* saving =
      app.add_subcommand("save-pcie", "As root, save the PCIe settings that --path.pcie-settings reads");
  saving->add_option("FILE", file, "Where to write them")->required();
  add_settings(*saving, origin, {"path.sysfs"});

  RulesOptions rules_options;
  const CLI::App* printing_rules = add_rules(app, rules_options, origin);
  const CLI::App* listing =
      app.add_subcommand("reference", "Print this build's metrics, keys, causes and thresholds as JSON");

  const auto give_up = [&](std::string_view message, int code) {
    if (!*check_command) return complain(message, *fleet ? kUnknown : code);
    // A mistake in the flags must not read as a verdict, and may come before --gate has been parsed.
    return is_given("--gate") ? complain_at_the_gate(message) : complain(message, kUnknown);
  };
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& failure) {
    return give_up(fmt::format("{}; see --help", failure.what()), kUsageError);
  }
  host::raise_open_file_limit();
  try {
    if (*keeping) return keep_condition(condition_options);
    if (*check_command) return check(origin, check_options, library);
    if (*fleet) return *surveying ? fleet_status(status_options) : fleet_test(test_options);
    if (*explaining) return explain_command(explain_options);
    if (*capture_command) return capture(origin, folder);
    if (*gathering) return gather(origin, folder);
    if (*printing_rules) return print_rules(origin, rules_options);
    if (*listing) return print_reference();
    if (*saving) return save_pcie(origin, file);
    return only_check ? check_configuration(origin) : serve(origin, library);
  } catch (const std::bad_alloc&) {
    return give_up("out of memory; raise the limit on address space (ulimit -v) or on memory", 1);
  } catch (const std::system_error& failure) {
    if (failure.code() != std::errc::resource_unavailable_try_again) return give_up(failure.what(), 1);
    return give_up(
        "cannot start enough threads; raise the limit on tasks (ulimit -u, TasksMax or pids.max) or on "
        "address space (ulimit -v)",
        1);
  }
}

}  // namespace rdmawatch::cli
