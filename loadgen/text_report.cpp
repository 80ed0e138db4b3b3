#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "loadgen/report.h"
#include "probes/common/base/text.h"

namespace rdmawatch::load {
namespace {

constexpr std::string_view kAboveBound =
    "more than the link can carry: the port's rate or --expect-rate is too low, or the figure is wrong";

std::string path_text(const Flow& flow) {
  return printable(flow.peer_capacity
                       ? fmt::format("{} to {} {}", flow.port.name(), flow.peer, flow.peer_port.name())
                       : flow.port.name() + " in loopback");
}

// Empty if both ends use host memory.
std::string memory_line(const Trial& trial) {
  std::set<std::string> here;
  std::set<std::string> there;
  for (const Flow& flow : trial.flows) {
    if (!flow.gpu_registration.empty())
      here.insert(fmt::format("{} from {}, by {}",
                              flow.gpu_distance.empty() ? "an unknown distance" : flow.gpu_distance,
                              flow.port.device, flow.gpu_registration));
    if (!flow.peer_memory.empty()) there.insert(flow.peer_memory);
  }
  if (here.empty() && there.size() == there.count("host")) return "";
  std::string text = trial.memory;
  if (!here.empty()) text += fmt::format(" at {} ({})", trial.gpu_address, fmt::join(here, "; "));
  if (!there.empty()) text += fmt::format(" here, {} there", fmt::join(there, " and "));
  return fmt::format("  {:<12} {}\n", "Memory", printable(text));
}

std::string heading(const Trial& trial, std::string_view sizes) {
  return fmt::format(
      "{}{}, {}, {}\n{}", trial.workload.duplex ? "duplex " : "", name(trial.workload.operation), sizes,
      trial.flows.size() == 1 ? path_text(trial.flows[0]) : counted(trial.flows.size(), "path"),
      memory_line(trial));
}

std::string cost_text(const traffic::Cost& cost, Duration time) {
  return fmt::format("{} ({:.0f}% of a core), {} context switches; {} polls, {} of them empty; {}",
                     format_duration(cost.cpu),
                     100 * to_seconds(cost.cpu) / to_seconds(std::max(time, Duration(1))),
                     cost.context_switches, cost.polls, cost.empty_polls, counted(cost.events, "event"));
}

std::string settings_text(const Trial& trial) {
  const traffic::Workload& workload = trial.workload;
  return fmt::format("{} x {} x depth {}, lists of {}, 1 in {} signaled{}{}",
                     counted(trial.threads, "thread"), counted(workload.queue_pairs, "queue pair"),
                     workload.depth, workload.post_list, workload.signal_every,
                     workload.inline_data ? ", inline" : "",
                     workload.rate ? ", at most " + format_bandwidth(*workload.rate) + " a thread" : "");
}

std::string completions_text(const traffic::Workload& workload) {
  constexpr std::array<std::string_view, 3> kWays{"busy polling", "events", "events, then polling"};
  const auto [count, microseconds] = workload.moderation;
  return fmt::format("{}, up to {} a poll, {}{}", workload.split_completions ? "split queues" : "one queue",
                     workload.poll_batch, kWays.at(static_cast<std::size_t>(workload.waiting)),
                     count > 0 ? fmt::format(", moderated to {} or {} us", count, microseconds) : "");
}

std::string bar_of(double value, std::optional<double> mark, double full) {
  constexpr double kWidth = 36;
  const auto cells = [&](double amount) {
    return static_cast<std::size_t>(full > 0 ? std::lround(kWidth * amount / full) : 0);
  };
  std::string bar(cells(value), '#');
  if (mark) {
    bar.resize(std::max(bar.size(), cells(*mark) + 1), ' ');
    bar[cells(*mark)] = '|';
  }
  return bar;
}

std::string gain_text(const Contender& contender) {
  return fmt::format("{:+.1f}% ({:+.1f} to {:+.1f})", 100 * contender.gain, 100 * contender.least_gain,
                     100 * contender.most_gain);
}

std::string contender_row(const Contender& contender) {
  const bool first = contender.verdict == Contender::Verdict::baseline;
  const std::string start = fmt::format("{:<12} {:<14} ", first ? contender.setting : "", contender.value);
  if (contender.verdict == Contender::Verdict::refused)
    return start + "cannot run: " + printable(contender.refusal) + '\n';
  const Trial& last = *contender.last;
  const auto interrupts = last.interrupts ? last.interrupts : last.host_interrupts;
  return start + fmt::format("{:>12} {:>27} {:>4.0f}% {:>8} {:>7} {:>9} {:>9}  {}\n",
                             last.workload.size < ceiling::kLargeMessage
                                 ? format_message_rate(contender.median())
                                 : format_bandwidth(Bandwidth::from_bytes_per_second(contender.median() *
                                                                                     last.workload.size)),
                             gain_text(contender), 100 * last.cpu_share(), last.cost.context_switches,
                             interrupts ? fmt::format("{:.0f}", *interrupts) : "-", last.cost.polls,
                             last.cost.empty_polls, name(contender.verdict));
}

}  // namespace

std::string as_text(std::span<const MovedCounter> counters) {
  std::vector<std::string> parts;
  for (const MovedCounter& counter : counters)
    parts.push_back(fmt::format("{} +{:.10g} ({})", counter.name, counter.rise, counter.where));
  return printable(fmt::format("{}", fmt::join(parts, ", ")));
}

std::string as_text(const Trial& trial) {
  std::string text = heading(trial, format_size(trial.workload.size));
  const auto line = [&text](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<12} {}\n", label, value);
  };
  if (const auto& times = trial.round_trips) {
    const auto at = [&times](double share) { return format_duration(times->quantile(share)); };
    line("Round trip", fmt::format("median {}, mean {}, over {}", at(0.5), format_duration(times->mean()),
                                   counted(times->count(), "sample")));
    line("",
         fmt::format("min {}, p90 {}, p99 {}, p99.9 {}, max {}", at(0), at(0.9), at(0.99), at(0.999), at(1)));
  }
  line("Throughput",
       fmt::format("{}, {} messages, over {}{}", format_bandwidth(trial.bandwidth()),
                   format_message_rate(trial.messages_per_second()), format_duration(trial.posted.time),
                   trial.interrupted ? " (interrupted)" : ""));
  if (trial.workload.duplex) {
    line("", fmt::format("{} posted here, {} by the other end", format_bandwidth(trial.posted.bandwidth()),
                         format_bandwidth(trial.returned.bandwidth())));
  }
  for (const Flow& flow : trial.flows) {
    if (trial.flows.size() > 1)
      line("", fmt::format("{} on {}", format_bandwidth(flow.posted.bandwidth() + flow.returned.bandwidth()),
                           path_text(flow)));
  }
  if (!trial.round_trips) {
    line("Ceiling", trial.ceiling ? fmt::format("{:.1f}% of {}", 100 * (trial.bandwidth() / *trial.ceiling),
                                                format_bandwidth(*trial.ceiling))
                                  : "unknown; --expect-rate gives a port without a line rate one");
  }
  if (trial.above_bound()) line("Warning", std::string(kAboveBound));
  line("Posting", settings_text(trial));
  line("Completions", completions_text(trial.workload));
  line("CPU", cost_text(trial.cost, trial.posted.time));
  if (trial.peer_cost) line("Server CPU", cost_text(*trial.peer_cost, trial.posted.time));
  std::vector<std::string> interrupts;
  if (trial.interrupts) interrupts.push_back(fmt::format("{:.0f} from the adapter", *trial.interrupts));
  if (trial.host_interrupts)
    interrupts.push_back(fmt::format("{:.0f} on the whole host", *trial.host_interrupts));
  if (!interrupts.empty()) line("Interrupts", fmt::format("{}", fmt::join(interrupts, ", ")));
  line("Errors", trial.errors.empty() ? "no counter moved" : as_text(trial.errors));
  line("Data", trial.verified ? "verified" : "not checked");
  return text;
}

std::string as_text(const Sweep& sweep) {
  if (sweep.rows.empty()) return "";
  const bool latency = sweep.rows[0].workload.time_each;
  const auto length = [](const Trial& row) {
    return row.round_trips ? to_seconds(row.round_trips->quantile(0.5)) : row.bandwidth().gbps();
  };
  const auto mark = [latency](const Trial& row) {
    return row.ceiling && !latency ? std::optional(row.ceiling->gbps()) : std::nullopt;
  };
  double full = 0;
  for (const Trial& row : sweep.rows) full = std::max({full, length(row), mark(row).value_or(0)});

  std::string text = heading(sweep.rows[0], format_size(sweep.rows.front().workload.size) + " to " +
                                                format_size(sweep.rows.back().workload.size));
  text += fmt::format("{:>9} {:>12} {:>11} {:>8}{}\n", "size", latency ? "median" : "throughput",
                      latency ? "p99" : "messages", latency ? "" : "ceiling",
                      mark(sweep.rows[0]) ? "  (| marks it)" : "");
  for (const Trial& row : sweep.rows) {
    const bool cliff = std::ranges::count(sweep.cliffs, row.workload.size, &Cliff::size) > 0;
    text += fmt::format(
        "{:>9} {:>12} {:>11} {:>8}  {}{}{}\n", format_size(row.workload.size),
        row.round_trips ? format_duration(row.round_trips->quantile(0.5)) : format_bandwidth(row.bandwidth()),
        row.round_trips ? format_duration(row.round_trips->quantile(0.99))
                        : format_message_rate(row.messages_per_second()),
        mark(row) ? fmt::format("{:.0f}%", 100 * length(row) / *mark(row)) : "",
        bar_of(length(row), mark(row), full), cliff ? "  <- cliff" : "",
        row.errors.empty() ? "" : "  " + as_text(row.errors));
  }
  if (const auto above = std::ranges::find_if(sweep.rows, &Trial::above_bound); above != sweep.rows.end())
    text += fmt::format("Warning: {} gave {}.\n", format_size(above->workload.size), kAboveBound);
  for (const Cliff& cliff : sweep.cliffs) text += "Cliff: " + printable(cliff.summary) + ".\n";
  return sweep.cliffs.empty() ? text + "No cliff among these sizes.\n" : text;
}

std::string as_text(const Tuning& tuning) {
  if (tuning.contenders.empty()) return "";
  std::string text = heading(*tuning.contenders[0].last, format_size(tuning.start.size));
  text += fmt::format("{:<12} {:<14} {:>12} {:>27} {:>5} {:>8} {:>7} {:>9} {:>9}\n", "setting", "value",
                      "median", "gain (slowest to fastest)", "CPU", "switches", "irqs", "polls", "empty");
  for (const Contender& contender : tuning.contenders) text += contender_row(contender);
  if (std::ranges::any_of(tuning.contenders,
                          [](const Contender& one) { return one.last && one.last->above_bound(); }))
    text += fmt::format("Warning: some of these are {}.\n", kAboveBound);
  if (tuning.ended_by)
    return text + "\nThe search was cut short. The best so far, unconfirmed:\n  " + flags_of(tuning.winner) +
           '\n';
  if (tuning.winner != tuning.start) {
    text += fmt::format("\nMeasured afresh, the winner gains {} on the starting settings:\n",
                        gain_text(*tuning.overall));
  } else if (tuning.overall) {
    text += "\nMeasured afresh, the gain did not hold, so the starting settings stand:\n";
  } else {
    text += "\nNothing beat the starting settings by more than the noise, so they stand:\n";
  }
  text += "  " + flags_of(tuning.winner) + '\n';
  const auto yaml = exporter_yaml(tuning.winner);
  return text + (yaml ? "\n# For the exporter's --config.file\n" + *yaml
                      : "\nNo probe of the exporter is like this. For YAML, tune one-way writes of 32 B or "
                        "128 KiB.\n");
}

std::string as_text(const Entry& entry) {
  const std::string rates =
      fmt::format("{}, {} messages", format_bandwidth(entry.traffic.bandwidth()),
                  format_message_rate(entry.traffic.per_second(entry.traffic.messages)));
  const std::string time = format_duration(entry.traffic.time);
  switch (entry.kind) {
    case Entry::Kind::now:
      return fmt::format("now, {}: {}\n", counted(entry.clients, "client"), rates);
    case Entry::Kind::total:
      return fmt::format("total of {}: {}, over {}\n", counted(entry.clients, "client"), rates, time);
    case Entry::Kind::client:
      return fmt::format("{} finished its {}: {}, over {}\n", printable(entry.client), entry.workload, rates,
                         time);
    default:
      return fmt::format("{} vanished during its {}; its memory is free again\n", printable(entry.client),
                         entry.workload);
  }
}

}  // namespace rdmawatch::load
