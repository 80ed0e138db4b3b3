// Each port's transceiver: vendor, temperature and the optical power of each lane.

#include <fmt/format.h>
#include <linux/capability.h>

#include <algorithm>

#include "probes/passive/host/gathered_source.h"
#include "probes/passive/netdev/kernel_net.h"
#include "probes/passive/netdev/netdev.h"
#include "probes/passive/optics/mlxlink.h"
#include "probes/passive/optics/module_memory.h"

namespace rdmawatch::host {
namespace {

// A read is up to 30 firmware commands under the RTNL lock, or most of a second in mlxlink.
constexpr Duration kModuleLifetime = std::chrono::minutes(5);
constexpr Duration kMlxlinkDeadline = std::chrono::seconds(10);

// The transceiver cages, keyed by netdev or PCI address. The value is true for InfiniBand.
std::map<std::string, bool> cages_of(const Host& host) {
  std::map<std::string, bool> cages;
  const Cables cables = find_cables(host);
  for (const std::string& netdev : cables.ethernet) cages[netdev] = false;
  for (const auto& [port, device] : cables.infiniband) {
    if (device.driver == "mlx5_core") cages[device.pci_address] = true;
  }
  return cages;
}

std::string key_of(const ModuleRange& range) {
  return fmt::format("{:x} {:x} {}", range.address, range.page, range.offset);
}

std::string from_hex(std::string_view digits) {
  std::string bytes;
  for (; digits.size() >= 2; digits.remove_prefix(2))
    bytes += static_cast<char>(parse_integer<std::uint8_t>(digits.substr(0, 2), 16).value_or(0));
  return bytes;
}

// Reads the ranges that the decoder needs. Empty if there is no module, or the driver cannot read it.
KernelAnswer ask_module_memory(const std::string& netdev) {
  KernelAnswer ranges;
  decode_module([&](const ModuleRange& range) {
    std::string bytes = kernel::module_memory(netdev, range).value_or("");
    if (!bytes.empty())
      ranges[key_of(range)] = to_hex({reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()});
    return bytes;
  });
  return ranges;
}

class TransceiverReader final : public GatheredReader {
 public:
  TransceiverReader() : GatheredReader("modules") {}

 private:
  struct Known {
    KernelAnswer fields;
    TimePoint taken;
  };

  // Reads every new module, and refreshes at most one expired module per call.
  std::optional<KernelAnswer> ask(const ReadRequest& request, std::vector<ReadProblem>& problems) override {
    const bool may_ask_kernel = has_capability(CAP_NET_ADMIN);
    const bool may_run_tool = has_capability(CAP_SYS_ADMIN);
    if (!may_ask_kernel && !may_run_tool) return std::nullopt;
    const auto cages = cages_of(request.host);
    std::erase_if(known_, [&cages](const auto& entry) { return !cages.contains(entry.first); });
    const auto oldest =
        std::ranges::min_element(known_, {}, [](const auto& entry) { return entry.second.taken; });
    if (oldest != known_.end() && request.now - oldest->second.taken >= kModuleLifetime) known_.erase(oldest);
    std::vector<KernelAnswer> records;
    for (const auto& [cage, infiniband] : cages) {
      const auto [entry, added] = known_.try_emplace(cage, Known{.taken = request.now});
      Known& known = entry->second;
      if (added && !infiniband) known.fields = ask_module_memory(cage);
      if (added && infiniband && may_run_tool) {
        const auto fields = ask_mlxlink(cage, kMlxlinkDeadline);
        if (!fields) problems.push_back({"mlxlink", fields.error(), true});
        known.fields = fields.value_or(KernelAnswer());
      }
      if (known.fields.empty()) continue;
      KernelAnswer& fields = records.emplace_back(known.fields);
      fields["cage"] = cage;
      fields["age"] =
          std::to_string(std::chrono::floor<std::chrono::seconds>(request.now - known.taken).count());
    }
    return join_records(records);
  }

  std::function<void(HostReading&)> take(const Host& /*host*/, const Gathered& gathered) override {
    std::map<std::string, Module> modules;
    for (KernelAnswer& fields : records_of(gathered.answer)) {
      auto module =
          decode_module([&fields](const ModuleRange& range) { return from_hex(fields[key_of(range)]); });
      if (!module) module = module_from_mlxlink(fields);
      if (!module) continue;
      module->taken =
          gathered.written - std::chrono::seconds(parse_integer<std::uint32_t>(fields["age"]).value_or(0));
      modules[fields["cage"]] = std::move(*module);
    }
    return [modules = std::move(modules)](HostReading& host) { host.modules = modules; };
  }

  std::map<std::string, Known> known_;
};

using enum MetricType;

// clang-format off
constexpr Metric kModules[] = {
  {"rdmawatch_module_info", gauge, "device port netdev? vendor part serial", "Always 1."},
  {"rdmawatch_module_temperature_celsius", gauge, "device port netdev?", "The transceiver's temperature."},
  {"rdmawatch_module_receive_power_watts", gauge, "device port netdev? lane", "Optical power received on each lane."},
  {"rdmawatch_module_transmit_power_watts", gauge, "device port netdev? lane", "Optical power sent on each lane."},
  {"rdmawatch_module_receive_power_limit_watts", gauge, "device port netdev?", "The transceiver's lower limit for received optical power."},
};
// clang-format on

consteval const Metric& module_metric(std::string_view name) { return declared(kModules, name); }

void write_modules(const HostReading& host, const DeviceReading& owner, Samples& out) {
  const std::string_view device = owner.name;
  for (const PortReading& reading : owner.ports) {
    const std::string port = std::to_string(reading.number);
    for (const auto& [netdev, module] : modules_of(host, owner, reading)) {
      out.add(module_metric("module_info"),
              {device, port, netdev, module->vendor, module->part, module->serial}, 1);
      out.add(module_metric("module_temperature_celsius"), {device, port, netdev}, module->celsius);
      for (const Module::Lane& light : module->lanes) {
        const std::string lane = std::to_string(light.number);
        out.add(module_metric("module_receive_power_watts"), {device, port, netdev, lane}, light.received);
        out.add(module_metric("module_transmit_power_watts"), {device, port, netdev, lane}, light.sent);
      }
      if (module->receive_limits && !module->lanes.empty())
        out.add(module_metric("module_receive_power_limit_watts"), {device, port, netdev},
                module->receive_limits->low);
    }
  }
}

}  // namespace

SourceCode module_source() {
  return {.open = make_reader<TransceiverReader>,
          .available = can_be_gathered,
          .covers = [](const DeviceReading& device) { return !device.listed_only; },
          .metrics = {{"Transceivers",
                       "Each is read every five minutes, with privilege. InfiniBand's have no `netdev`.",
                       kModules}},
          .write_device = write_modules};
}

}  // namespace rdmawatch::host
