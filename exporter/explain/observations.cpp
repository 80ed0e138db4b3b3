// What the paste shows that is worth saying, and is no finding.

#include <fmt/format.h>

#include <cmath>

#include "exporter/explain/answer.h"
#include "exporter/rules/input/completions.h"
#include "exporter/rules/input/known_errors.h"
#include "probes/common/base/text.h"

namespace rdmawatch::explain {
namespace {

void note_unknown_slot(const Question& question, CeilingAnswer& answer) {
  const PastedCard* card = question.card();
  if (card == nullptr) return;
  const host::PcieLink& own = card->reading.links.front();
  const bool outgrows_slot =
      card->tool_warned ||
      (own.lower.capable && ceiling::common_link(*own.lower.capable, *own.current) != own.lower.capable);
  if (!outgrows_slot || (own.upper && own.upper->capable)) return;
  const std::string runs = ceiling::pcie_name(*own.current);
  answer.notes.push_back(
      (own.lower.capable
           ? fmt::format("The card supports {} and runs at {}.", ceiling::pcie_name(*own.lower.capable), runs)
           : fmt::format(
                 "mlnx_tune says to check the BIOS whenever a card supports more than it runs at, here {}.",
                 runs)) +
      " That is a fault only if the slot supports more too; the whole of sudo lspci -vv would show it.");
}

void describe_settings(const diagnosis::Reported& facts, CeilingAnswer& answer) {
  const auto unless_in_a_finding = [&answer](const std::string& text) {
    const auto has_it = [&text](const Finding& one) {
      return one.advice == text || std::ranges::count(one.evidence, text) > 0;
    };
    if (std::ranges::none_of(answer.findings, has_it)) answer.observations.push_back(text);
  };
  for (const diagnosis::ReportedQos& qos : facts.qos) {
    if (!qos.netdev.pfc_priorities) continue;
    unless_in_a_finding(
        *qos.netdev.pfc_priorities != 0
            ? qos.lossless_text()
            : fmt::format("mlnx_qos shows PFC off on {}, so only ECN or global pause can prevent loss.",
                          qos.name));
  }
  for (const diagnosis::ReportedGids& table : facts.gids) {
    const std::string advice = table.advice();
    unless_in_a_finding(
        !advice.empty()
            ? advice
            : fmt::format("On {} no RoCE v2 GID has an address, so it cannot cross a router.", table.name));
  }
}

void describe_logs(const diagnosis::Reported& facts, CeilingAnswer& answer) {
  const auto say = [&answer](std::string text) { answer.observations.push_back(std::move(text)); };
  const ApplicationLog& log = facts.log;
  const NcclLog& nccl = facts.nccl;
  if (log.completions.size() > 1 && log.completions.contains(diagnosis::kFlushed))
    say("The flushes (status 5) only follow from the other errors.");
  if (log.memlock_bytes && std::isinf(*log.memlock_bytes))
    say(!log.out_of_memory
            ? "Locked memory is unlimited, at least in that shell."
            : fmt::format(
                  "Memory ran out ({}) although that shell has no limit on locking it. A job's limit may "
                  "differ: run `ulimit -l` inside it.",
                  log.out_of_memory.quoted));
  for (const auto& [error, complaint] : log.known) {
    const auto quotes_it = [sentence = complaint.sentence()](const Finding& finding) {
      return std::ranges::count(finding.evidence, sentence) > 0;
    };
    if (std::ranges::any_of(answer.findings, quotes_it)) continue;
    say(complaint.sentence() + (error->weight == diagnosis::LineWeight::symptom
                                    ? " That follows from another error."
                                    : " Healthy hosts print that too."));
  }
  if (log.port_up && !log.port_down) say(log.port_up.sentence() + " So a port came up, and was down before.");
  if (!nccl.devices.empty()) say(fmt::format("NCCL found {}.", join_first_few(nccl.devices)));
  if (nccl.lacks_rdma() && !answer.has(Cause::rdma_unused))
    say("NCCL has no RDMA here, but this run was on one node and needed none.");
  if (log.unregistered && !answer.has(Cause::memlock_limit)) {
    if (!facts.shows_a_gpu)
      say(fmt::format(
          "The card was refused memory ({}). Check `ulimit -l`, and on GPU memory nvidia_peermem.",
          log.unregistered.quoted));
  } else if (nccl.gpudirect) {
    say(nccl.staged ? "NCCL uses GPUDirect on some channels, and host memory on others."
                    : "NCCL uses GPUDirect.");
  }
}

// Runs on one device are more often repeats, unless their commands or their sum say otherwise.
bool sum_is_possible(const Question& question, const CeilingAnswer& answer) {
  const RunChoice& runs = question.runs;
  if (!runs.sum) return false;
  return runs.sum_of_devices || (answer.bound ? *runs.sum <= *answer.bound * kOverlap : runs.sum_was_planned);
}

void describe_runs(const Question& question, const Paste& paste, CeilingAnswer& answer) {
  if (sum_is_possible(question, answer) && answer.open_verdict.empty())
    answer.observations.push_back(fmt::format("If the runs of that size were made at once, their sum is {}.",
                                              format_bandwidth(*question.runs.sum)));
  for (const Run& run : paste.runs) {
    if (run.failed && !run.rows.empty())
      answer.observations.push_back(
          fmt::format("A run failed after its row of {}.", format_size(run.rows.back().size)));
    if (!run.latency || run.rows.empty()) continue;
    const auto time_of = [&run](const Row& row) {
      return fmt::format("{} for {}", format_rate_of_row(run, row), format_size(row.size));
    };
    answer.observations.push_back(fmt::format("A latency test took {}{}. It measures no bandwidth.",
                                              time_of(run.rows.front()),
                                              run.rows.size() > 1 ? " and " + time_of(run.rows.back()) : ""));
  }
}

void describe_topology(const Question& question, const Paste& paste, CeilingAnswer& answer) {
  const Topology& topology = paste.topology;
  std::set<std::string> near;
  std::set<std::string> far;
  for (const auto& [gpu, cards] : topology) {
    if (cards.empty()) continue;
    const auto& [card, distance] =
        *std::ranges::min_element(cards, {}, [](const auto& entry) { return entry.second; });
    (distance <= host::GpuDistance::pxb ? near : far)
        .insert(fmt::format("GPU{} ({} to {})", gpu, name_of(distance), card));
  }
  if (!near.empty())
    answer.observations.push_back(
        fmt::format("These share a PCIe switch with a card: {}.", join_first_few(near)));
  if (!far.empty())
    answer.observations.push_back(
        fmt::format("{}: {}.",
                    paste.grace ? "This looks like Grace, whose GPUs reach the cards over NVLink-C2C. There "
                                  "NODE or SYS is no fault, and GPUDirect works"
                                : "These reach every card through a CPU, where GPUDirect is slow or off",
                    join_first_few(far)));
  const Run* run = question.runs.run;
  if (run == nullptr || !run->gpu || !topology.contains(*run->gpu) ||
      !topology.at(*run->gpu).contains(run->device))
    return;
  answer.observations.push_back(fmt::format("The run paired GPU{} with {}, which are {} apart.", *run->gpu,
                                            run->device, name_of(topology.at(*run->gpu).at(run->device))));
}

}  // namespace

void add_observations(const Question& question, const Paste& paste, const diagnosis::Reported& facts,
                      CeilingAnswer& answer) {
  note_unknown_slot(question, answer);
  describe_settings(facts, answer);
  describe_logs(facts, answer);
  if (facts.test.series && !answer.has(Cause::rate_unsteady))
    answer.observations.push_back(facts.test.series->spread_text() + '.');
  describe_runs(question, paste, answer);
  if (shows_only_acs(question, paste) && facts.acs_ports.empty())
    answer.observations.emplace_back(
        paste.grace ? "On Grace, Data Direct needs ACS on at some ports, so ACS was not judged."
        : paste.pci.virtual_machine ? "This is a virtual machine, whose ACS only its host can see."
                                    : "No switch port in the input redirects with ACS.");
  describe_topology(question, paste, answer);
}

}  // namespace rdmawatch::explain
