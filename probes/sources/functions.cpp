// The PCI functions whose RDMA device this process cannot see, because a pod or a virtual machine has it.

#include <fmt/format.h>

#include <algorithm>

#include "probes/sources/source.h"

namespace rdmawatch::host {
namespace {

bool shows_no_device(const std::string& function, Recorder* recorder) {
  return Folder(function + "/infiniband", recorder).entries().empty() &&
         Folder(function, recorder).has("driver");
}

// The kernel removes a function's `infiniband` folder along with its last device, as after a firmware crash.
// It stays, and looks empty, while the device is in another network namespace.
bool has_moved(const std::string& function, Recorder* recorder) {
  return Folder(function + "/infiniband", recorder) && shows_no_device(function, recorder);
}

// A capture gets only the functions that are found, not the hundreds that were looked at.
std::vector<HiddenFunction> find_hidden(const Host& host) {
  const Folder all(host.options().sysfs + "/bus/pci/devices", nullptr);
  std::map<std::string, bool> is_virtual;
  for (const Folder::Entry& entry : all.entries()) {
    const std::string path = all.path() + '/' + entry.name;
    if (!all.has((entry.name + "/infiniband").c_str())) continue;
    if (has_moved(path, nullptr) && has_moved(path, host.recorder()))
      is_virtual.try_emplace(entry.name, false);
    const Folder function(path, nullptr);
    for (const Folder::Entry& link : function.entries("virtfn")) {
      const std::string child = fmt::format("{}/{}", path, link.name);
      if (shows_no_device(child, nullptr) && shows_no_device(child, host.recorder()))
        is_virtual[printable(function.link_name(link.name.c_str()))] = true;
    }
  }
  std::vector<HiddenFunction> hidden;
  hidden.reserve(is_virtual.size());
  for (const auto& [address, virtual_function] : is_virtual)
    hidden.push_back({printable(address), virtual_function});
  return hidden;
}

class FunctionReader final : public SourceReader {
 public:
  ReadResult read(const ReadRequest& request) override {
    const Host& host = request.host;
    // The search is long on a large host, so it waits for a device to come or go. That takes the kernel
    // several steps, so the next reading looks again.
    auto listed = host.devices().value_or(std::vector<DeviceEntry>());
    const bool changed = !request.reconfigured && listed != listed_;
    if (std::exchange(unsettled_, changed) || changed || request.reconfigured ||
        request.now - searched_ >= kDescriptionLifetime) {
      hidden_ = find_hidden(host);
      searched_ = request.now;
    }
    listed_ = std::move(listed);
    std::erase_if(hidden_, [&host](const HiddenFunction& function) {
      return !function.virtual_function &&
             !has_moved(fmt::format("{}/bus/pci/devices/{}", host.options().sysfs, function.address),
                        nullptr);
    });
    return {.add_to_host = [hidden = hidden_](HostReading& reading) { reading.hidden = hidden; }};
  }

 private:
  std::vector<DeviceEntry> listed_;
  std::vector<HiddenFunction> hidden_;
  TimePoint searched_;
  bool unsettled_ = true;
};

constexpr Metric kHidden[] = {
    {"rdmawatch_hidden_functions", MetricType::gauge, "function",
     "How many physical or virtual functions a pod's namespace or a virtual machine has, if any. They are "
     "not watched."},
};

void write_hidden(const HostReading& host, Samples& out) {
  for (const bool is_virtual : {false, true}) {
    if (const auto count = std::ranges::count(host.hidden, is_virtual, &HiddenFunction::virtual_function);
        count > 0)
      out.add(kHidden[0], {is_virtual ? "virtual" : "physical"}, static_cast<double>(count));
  }
}

}  // namespace

SourceCode function_source() {
  return {.open = make_reader<FunctionReader>,
          .metrics = {{"Devices that are elsewhere", "", kHidden}},
          .write_host = write_hidden};
}

}  // namespace rdmawatch::host
