#include "loadgen/machine.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>

#include "probes/common/base/text.h"
#include "probes/passive/gpu/gpu_path.h"
#include "probes/passive/gpu/gpus.h"
#include "probes/passive/host/trouble.h"
#include "probes/passive/pcie/identity.h"

namespace rdmawatch::load {
namespace {

std::optional<double> read_host_interrupts(const std::string& procfs) {
  constexpr std::string_view kMark = "\nintr ";
  const std::string text = host::Folder(procfs, nullptr).read_all("stat", 16U << 20U).value_or("");
  const auto mark = text.find(kMark);
  if (mark == std::string::npos) return std::nullopt;
  const std::string_view rest = std::string_view(text).substr(mark + kMark.size());
  const auto total = parse_integer<std::uint64_t>(rest.substr(0, rest.find_first_of(" \n")));
  return total ? std::optional(static_cast<double>(*total)) : std::nullopt;
}

// Turns off the host-wide sources except interrupts, the only one relevant to a run.
host::ReadOptions without_unused_sources(host::ReadOptions options) {
  for (const host::Source& source : host::all_sources()) {
    if (source.scope == host::Scope::host && source.name != "interrupts")
      options.sources_off.emplace(source.name);
  }
  return options;
}

}  // namespace

traffic::Placement Survey::placement(const PortId& port, const verbs::PathOptions& path) const {
  traffic::Placement placement = ports.at(port).placement(path);
  placement.gpu = gpu;
  placement.data_direct = data_direct.contains(port.device);
  return placement;
}

peer::Description Survey::describe() const {
  peer::Description description;
  if (utsname names{}; uname(&names) == 0) description.node = printable(names.nodename);
  for (const auto& [id, view] : ports) description.ports.push_back(view.describe());
  return description;
}

std::vector<MovedCounter> Survey::errors_since(const Survey& earlier) const {
  const auto identity = [](const host::Counter& counter) {
    return std::tie(counter.origin, counter.name, counter.netdev, counter.priority, counter.lane);
  };
  std::vector<MovedCounter> moved;
  for (const auto& [id, view] : ports) {
    if (!earlier.ports.contains(id)) continue;
    const auto& before = earlier.ports.at(id).port->counters;
    for (const host::Counter& counter : view.port->counters) {
      if (!counts_errors(counter)) continue;
      const auto old = std::ranges::find(before, identity(counter), identity);
      if (old != before.end() && counter.value > old->value) {
        moved.push_back({printable(id.name()), full_name(counter), counter.value - old->value});
      }
    }
  }
  return moved;
}

std::optional<double> Survey::interrupts_since(const Survey& earlier) const {
  std::optional<double> sum;
  for (const auto& [name, after] : whole.interrupts.by_device) {
    const auto before = earlier.whole.interrupts.by_device.find(name);
    const auto is_used = [&device = name](const auto& port) { return port.first.device == device; };
    if (before != earlier.whole.interrupts.by_device.end() && std::ranges::any_of(ports, is_used))
      sum = sum.value_or(0) + after.total - before->second.total;
  }
  return sum;
}

Machine::Machine(host::ReadOptions options)
    : options_(without_unused_sources(std::move(options))), host_reader_(options_) {}

Result<void> Machine::use_gpu(const std::string& cuda_library, int number) {
  auto gpu = open_cuda(cuda_library, number);
  RDMAWATCH_TRY(gpu);
  gpu_ = std::move(*gpu);
  gpus_ = host::find_gpus(host::Host(options_));
  return {};
}

void Machine::add_device(std::shared_ptr<const host::DeviceReading> reading, Survey& survey) const {
  survey.gpu = gpu_;
  if (gpu_ && reading->pcie && !reading->pcie->links.empty() && !reading->software) {
    auto toward_gpu = std::make_shared<host::DeviceReading>(*reading);
    const auto place = std::ranges::find(gpus_.all, gpu_->pci_address(),
                                         [](const host::Gpu& gpu) { return gpu.pcie.address; });
    if (place != gpus_.all.end()) {
      const host::GpuPath path = host::path_between(*reading->pcie, *place);
      toward_gpu->pcie = host::reading_along(*reading->pcie, path);
      survey.gpu_distances[reading->name] = name_of(path.distance);
      if (!path.stays_in_switches() && host::has_data_direct(gpus_, *reading))
        survey.data_direct.insert(reading->name);
    }
    // Data Direct leaves out the uplink. Where the GPU's place is unknown, only the card's own link is
    // certain.
    if (place == gpus_.all.end() || survey.data_direct.contains(reading->name))
      toward_gpu->pcie->links.resize(1);
    reading = std::move(toward_gpu);
  }
  for (const host::PortReading& port : reading->ports)
    survey.ports[{reading->name, port.number}] = {reading, &port};
}

bool Machine::read_device(const std::string& name, Survey& survey) {
  // Well within the time that a client waits for an answer.
  constexpr Duration kPatience = std::chrono::seconds(3);
  std::unique_lock lock(mutex_);
  auto known = devices_.find(name);
  if (known == devices_.end()) known = devices_.emplace(name, std::make_shared<host::Host>(options_)).first;
  host::GuardedReader reader = known->second;
  lock.unlock();
  auto reading = reader.read_device(name, kPatience);
  if (!reading) return false;
  add_device(std::make_shared<const host::DeviceReading>(std::move(*reading)), survey);
  return true;
}

Result<Survey> Machine::survey(std::span<const PortChoice> choices, bool partly) {
  const host::Host listing(options_);
  const auto devices = listing.devices();
  RDMAWATCH_TRY(devices);
  if (devices->empty())
    return error("this host has no RDMA device; load its driver, or add Soft-RoCE with `rdma link add`");
  Survey survey;
  std::vector<std::string> names;
  std::vector<std::string> silent;
  for (const host::DeviceEntry& device : *devices) {
    names.push_back(printable(device.name));
    // A host may have hundreds of virtual functions, and reading each one queries the firmware.
    const bool named = std::ranges::count(choices, device.name, &PortChoice::device) > 0;
    const bool any = choices.empty() || std::ranges::count(choices, "all", &PortChoice::device) > 0;
    const bool wanted = named || (any && !host::is_only_located(listing, host::locate(listing, device.name)));
    if (wanted && !read_device(device.name, survey)) silent.push_back(device.name);
  }
  for (const PortChoice& choice : choices) {
    if (std::ranges::any_of(survey.ports, [&](const auto& port) { return choice.covers(port.first); }))
      continue;
    if (std::ranges::count(silent, choice.device) > 0) {
      if (partly) continue;
      return error(quote(choice.device) + " does not answer; look in the kernel log");
    }
    return error(fmt::format("there is no {} here; the devices are: {}",
                             quote(choice.port ? PortId{choice.device, *choice.port}.name() : choice.device),
                             fmt::join(names, ", ")));
  }
  std::erase_if(survey.ports, [&](const auto& port) {
    return !choices.empty() &&
           std::ranges::none_of(choices, [&](const auto& choice) { return choice.covers(port.first); });
  });
  return survey;
}

Survey Machine::survey(std::span<const PortId> ports) {
  Survey survey;
  for (const PortId& id : ports) {
    if (!survey.ports.contains(id)) read_device(id.device, survey);
  }
  std::erase_if(survey.ports, [&](const auto& port) { return std::ranges::count(ports, port.first) == 0; });
  survey.host_interrupts = read_host_interrupts(options_.procfs);
  const std::scoped_lock lock(mutex_);
  survey.whole = host_reader_.read_host(system_clock().now());
  return survey;
}

}  // namespace rdmawatch::load
