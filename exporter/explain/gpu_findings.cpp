// The way between a card and a GPU.

#include <fmt/format.h>

#include "exporter/explain/answer.h"

namespace rdmawatch::explain {
namespace {

void add_blocked(Severity severity, std::string summary, std::string evidence, std::string advice,
                 CeilingAnswer& answer) {
  answer.findings.push_back({.cause = Cause::gpudirect_blocked,
                             .severity = severity,
                             .summary = std::move(summary),
                             .evidence = {std::move(evidence)},
                             .advice = std::move(advice)});
}

void judge_acs(const Question& question, const Paste& paste, CeilingAnswer& answer) {
  constexpr std::size_t kMostDevices = 64;
  const PciFacts& pci = paste.pci;
  const auto has_bridges = [](const host::PcieReading& path) { return path.links.front().upper.has_value(); };
  const auto& cards = question.cards.all;
  if (!cards.empty() && !pci.gpus.empty() && has_bridges(cards.front()->reading) &&
      has_bridges(pci.gpus.front().pcie) && std::max(cards.size(), pci.gpus.size()) <= kMostDevices) {
    for (const PastedCard* card : cards) {
      diagnosis::PastedDevice device = device_with({}, "", name_of(*card));
      device.reading.pcie = card->reading;
      device.whole.gpus = {pci.gpus, pci.virtual_machine};
      add_judged(device, Cause::gpudirect_blocked, card->address, answer);
    }
    return;
  }
  // A whole listing with no GPU in it is of a host where ACS does no harm.
  if (pci.acs_ports == 0 || (!cards.empty() && !shows_a_gpu(paste))) return;
  if (pci.redirecting.empty() || pci.virtual_machine) {
    answer.observations.emplace_back(pci.virtual_machine
                                         ? "This is a virtual machine, whose ACS only its host can see."
                                         : "No switch port in the input redirects with ACS.");
    return;
  }
  std::set<std::string> ports = pci.redirecting;
  ports.erase("");
  add_blocked(Severity::warning,
              "ACS redirects peer-to-peer traffic to the CPU, which slows or breaks GPUDirect.",
              fmt::format("{} The input does not show whether these lie between a card and a GPU.",
                          ports.empty() ? "ACSCtl has ReqRedir+ or CmpltRedir+."
                                        : fmt::format("The ports that redirect: {}.", some_of(ports))),
              "On the PCIe switches' ports, turn ACS off in the BIOS, or at each boot with `setpci -s PORT "
              "ECAP_ACS+6.w=0`. "
              "Leave it on if virtual machines are given these devices.",
              answer);
}

void judge_registration(const Paste& paste, CeilingAnswer& answer) {
  constexpr std::string_view kLoad =
      "Run `modprobe nvidia_peermem`, or change to NVIDIA's open kernel modules, which have dma-buf.";
  const std::string& failure = paste.complaints.unregistered;
  const NcclLog& log = paste.nccl;
  if (!failure.empty() && !answer.has(Cause::memlock_limit)) {
    if (shows_a_gpu(paste)) {
      add_blocked(Severity::warning, "The card could not register memory, most likely the GPU's.",
                  fmt::format("The application said {}.", failure),
                  fmt::format("{} If that is so already, check `ulimit -l`.", kLoad), answer);
    } else {
      answer.observations.push_back(fmt::format(
          "The card was refused memory ({}). Check `ulimit -l`, and on GPU memory nvidia_peermem.", failure));
    }
  } else if (log.gpudirect) {
    answer.observations.emplace_back(log.staged
                                         ? "NCCL uses GPUDirect on some channels, and host memory on others."
                                         : "NCCL uses GPUDirect.");
  } else if (log.cannot_register || log.too_far || log.staged) {
    // Many GPUs and boards have no GPUDirect to give.
    add_blocked(log.cannot_register ? Severity::warning : Severity::info,
                "NCCL sends through host memory, without GPUDirect.",
                log.cannot_register ? "It says that the card cannot reach GPU memory."
                : log.too_far       ? "It says that the card is too far from the GPU."
                                    : "No channel has GDRDMA.",
                log.too_far && !log.cannot_register
                    ? "Give each GPU the card on its own PCIe switch, or try NCCL_NET_GDR_LEVEL=SYS."
                    : std::string(kLoad),
                answer);
  }
}

void describe_topology(const Question& question, const Topology& topology, CeilingAnswer& answer) {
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
    answer.observations.push_back(fmt::format("These share a PCIe switch with a card: {}.", some_of(near)));
  if (!far.empty())
    answer.observations.push_back(fmt::format(
        "These reach every card through a CPU, where GPUDirect is slow or off: {}.", some_of(far)));
  const Run* run = question.runs.run;
  if (run == nullptr || !run->gpu || !topology.contains(*run->gpu) ||
      !topology.at(*run->gpu).contains(run->device))
    return;
  answer.observations.push_back(fmt::format("The run paired GPU{} with {}, which are {} apart.", *run->gpu,
                                            run->device, name_of(topology.at(*run->gpu).at(run->device))));
}

void judge_gpu_run(const Question& question, CeilingAnswer& answer) {
  const RunChoice& runs = question.runs;
  if (runs.row == nullptr || !runs.run->gpu_memory || runs.row->size < kBulk || runs.collapse) return;
  Finding finding{.cause = Cause::gpu_path_slow,
                  .severity = Severity::warning,
                  .device = runs.run->device,
                  .advice =
                      "Use the card that shares the GPU's PCIe switch, then check ACS, the IOMMU and the "
                      "width of the GPU's link."};
  const std::string rate = format_rate_of_row(*runs.run, *runs.row);
  if (runs.host_memory) {
    if (runs.row->rate >= runs.host_memory->rate * kThresholds.peer_share) return;
    finding.summary =
        fmt::format("GPU memory gets {} where host memory gets {}, so the network is not the limit.", rate,
                    format_rate_of_row(*runs.run, *runs.host_memory));
  } else {
    if (!answer.has(Cause::below_ceiling)) return;
    finding.summary = fmt::format("GPU memory gets {} of {}, and the way to the GPU is the first suspect.",
                                  rate, format_rate(question, answer.ceiling->overall.expected));
    finding.evidence.emplace_back("There is no run on host memory to rule the network out.");
  }
  answer.findings.push_back(std::move(finding));
}

}  // namespace

bool has_a_far_gpu(const Topology& topology) {
  return std::ranges::any_of(topology, [](const auto& gpu) {
    return !gpu.second.empty() && std::ranges::all_of(gpu.second, [](const auto& card) {
      return card.second > host::GpuDistance::pxb;
    });
  });
}

bool shows_a_gpu(const Paste& paste) {
  return paste.nccl.seen || !paste.topology.empty() || !paste.pci.gpus.empty() ||
         std::ranges::any_of(paste.runs, [](const Run& run) { return run.gpu_memory || run.collective; });
}

void add_gpu_findings(const Question& question, const Paste& paste, CeilingAnswer& answer) {
  judge_acs(question, paste, answer);
  judge_registration(paste, answer);
  describe_topology(question, paste.topology, answer);
  judge_gpu_run(question, answer);
}

}  // namespace rdmawatch::explain
