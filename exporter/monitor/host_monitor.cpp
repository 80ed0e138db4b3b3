#include "exporter/monitor/host_monitor.h"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <set>
#include <system_error>

#include "probes/base/log.h"
#include "probes/base/worker.h"
#include "probes/host/device_reader.h"

namespace rdmawatch::monitor {
namespace {

using namespace std::chrono_literals;
using host::Depth;
using Lock = std::unique_lock<std::mutex>;

TimePoint real_now() { return std::chrono::steady_clock::now(); }

// What outlives the monitor if a thread is stuck.
struct Shared {
  std::mutex mutex;
  Clock* clock = nullptr;  // null once the monitor is gone
  std::shared_ptr<const host::Host> host;
  log::Problems problems;
};

struct Answer {
  std::shared_ptr<const host::DeviceReading> reading;
  std::uint64_t number = 0;  // which of the device's reads gave it
};

// One device, guarded by the shared mutex.
struct Slot {
  struct Running {
    Depth depth;
    TimePoint since;
    TimePoint really_since;
  };

  std::string name;
  std::uint64_t incarnation = 0;
  bool listing_only = false;
  bool removed = false;
  std::optional<Depth> wanted;
  std::optional<Running> running;
  std::uint64_t started = 0;
  Answer newest;
  Answer newest_full;
  std::condition_variable asked;
  std::condition_variable answered;

  const Answer& answer(Depth depth) const { return depth == Depth::full ? newest_full : newest; }
};

// Logs each kind of problem when it starts, and a device's own when it ends.
void log_problems(const host::DeviceReading& reading, std::set<std::string>& open, log::Problems& problems) {
  std::set<std::string> current;
  for (const host::ReadProblem& problem : reading.problems) {
    if (problem.whole_host) {
      problems.report(problem.kind, problem.kind, problem.message);
    } else {
      current.insert(problem.kind);
      problems.report(reading.name + '/' + problem.kind, problem.kind, reading.name + ": " + problem.message);
    }
  }
  for (const std::string& kind : open) {
    if (current.contains(kind)) continue;
    problems.resolve(reading.name + '/' + kind, fmt::format("{}: {} can be read again", reading.name, kind));
  }
  open = std::move(current);
}

void serve(Shared& shared, Slot& slot) {
  std::shared_ptr<const host::Host> host;
  std::optional<host::DeviceReader> reader;
  std::set<std::string> open_problems;
  Lock lock(shared.mutex);
  while (true) {
    slot.asked.wait(lock, [&slot] { return slot.wanted || slot.removed; });
    if (slot.removed) return;
    const Slot::Running running{*slot.wanted, shared.clock->now(), real_now()};
    slot.wanted.reset();
    slot.running = running;
    const std::uint64_t number = ++slot.started;
    if (!reader) reader.emplace(host = shared.host, slot.name);
    if (host != shared.host) reader->reconfigure(host = shared.host);
    lock.unlock();

    auto reading = std::make_shared<const host::DeviceReading>(reader->read(running.since, running.depth));
    if (running.depth == Depth::full) log_problems(*reading, open_problems, shared.problems);

    lock.lock();
    slot.running.reset();
    slot.newest = {std::move(reading), number};
    if (running.depth == Depth::full) slot.newest_full = slot.newest;
    slot.answered.notify_all();
  }
}

}  // namespace

class HostMonitor::Devices {
 public:
  Devices(host::ReadOptions options, Clock& clock) {
    shared_->clock = &clock;
    shared_->host = std::make_shared<host::Host>(std::move(options));
  }

  ~Devices() {
    {
      const Lock lock(shared_->mutex);
      shared_->clock = nullptr;
      for (auto& [name, device] : devices_) retire(*device.slot);
    }
    const TimePoint deadline = real_now() + 200ms;
    for (auto& [name, device] : devices_) {
      if (device.worker) device.worker->stop(deadline);
    }
  }

  void reconfigure(host::ReadOptions options) {
    const Lock lock(shared_->mutex);
    if (options == shared_->host->options()) return;
    shared_->host = std::make_shared<host::Host>(std::move(options));
    // Threads are kept, or each reload would leave another one stuck.
    std::erase_if(devices_, [this](const auto& entry) {
      Slot& slot = *entry.second.slot;
      slot.newest = slot.newest_full = {};
      if (!slot.listing_only && !host::listing_of(*shared_->host, slot.name)) return false;
      retire(slot);
      return true;
    });
    list();
  }

  // All the devices if `names` is null.
  HostState read(const std::vector<std::string>* names, Duration max_age, Duration deadline) {
    const Depth depth = names == nullptr ? Depth::full : Depth::brief;
    const TimePoint give_up = real_now() + deadline;
    Lock lock(shared_->mutex);
    if (names == nullptr || !listed_) list();

    struct Request {
      std::shared_ptr<Slot> slot;
      std::uint64_t number;
      bool worth_waiting;
    };
    std::vector<Request> requests;
    for (const auto& [name, device] : devices_) {
      if (names != nullptr && std::ranges::count(*names, name) == 0) continue;
      Slot& slot = *device.slot;
      const bool stuck = slot.running && real_now() - slot.running->really_since >= deadline;
      requests.push_back({device.slot, ask(slot, depth, max_age), !stuck});
    }
    // Woken while the lock is held, every thread would only go to sleep on it again.
    lock.unlock();
    for (const Request& request : requests) request.slot->asked.notify_one();
    lock.lock();

    const auto done = [depth](const Request& request) {
      return request.slot->answer(depth).reading && request.slot->answer(depth).number >= request.number;
    };
    // The last one asked tends to answer last, so this order sleeps least often.
    for (auto request = requests.rbegin(); request != requests.rend(); ++request) {
      if (!request->worth_waiting) continue;
      request->slot->answered.wait_until(lock, give_up,
                                         [&] { return done(*request) || request->slot->removed; });
    }
    HostState state;
    for (const Request& request : requests) {
      if (request.slot->removed) continue;
      state.devices.push_back(state_of(*request.slot, request.slot->answer(depth), done(request)));
      if (depth == Depth::full) log_stall(state.devices.back(), deadline);
    }
    return state;
  }

  HostState latest() const {
    const Lock lock(shared_->mutex);
    HostState state;
    for (const auto& [name, device] : devices_) {
      const Slot& slot = *device.slot;
      const auto& reading = slot.newest.reading;
      state.devices.push_back(
          state_of(slot, slot.newest, slot.listing_only || (reading && is_younger(reading->taken, 1s))));
    }
    return state;
  }

 private:
  struct Device {
    std::shared_ptr<Slot> slot;
    std::unique_ptr<Worker> worker;
  };

  bool is_younger(TimePoint time, Duration age) const { return shared_->clock->now() - time < age; }

  // Returns the number of the first read that will do.
  std::uint64_t ask(Slot& slot, Depth depth, Duration max_age) const {
    const Answer& last = slot.answer(depth);
    if (slot.listing_only || (last.reading && is_younger(last.reading->taken, max_age))) return last.number;
    if (slot.running && slot.running->depth >= depth && is_younger(slot.running->since, max_age))
      return slot.started;
    slot.wanted = std::max(slot.wanted.value_or(depth), depth);
    return slot.started + 1;
  }

  DeviceState state_of(const Slot& slot, const Answer& answer, bool fresh) const {
    DeviceState state{slot.name, answer.reading ? answer.reading : slot.newest.reading, fresh};
    if (!fresh && slot.running) {
      state.blocked_for =
          std::max(shared_->clock->now() - slot.running->since, real_now() - slot.running->really_since);
    }
    return state;
  }

  void log_stall(const DeviceState& device, Duration deadline) const {
    const std::string subject = device.name + "/stalled";
    if (device.fresh) return shared_->problems.resolve(subject, device.name + " answers again");
    shared_->problems.report(
        subject, "stalled",
        fmt::format("{} did not answer within {}, so its readings are left out; if it is "
                    "merely slow, raise --scrape.deadline",
                    device.name, format_duration(deadline)));
  }

  void retire(Slot& slot) const {
    slot.removed = true;
    slot.asked.notify_one();
    slot.answered.notify_all();
    shared_->problems.forget(slot.name + '/');
  }

  void list() {
    const auto listing = shared_->host->devices();
    const auto entries = listing.value_or(std::vector<host::DeviceEntry>());
    std::erase_if(devices_, [&](const auto& known) {
      const auto entry = std::ranges::lower_bound(entries, known.first, {}, &host::DeviceEntry::name);
      Slot& slot = *known.second.slot;
      if (entry != entries.end() && entry->name == slot.name && entry->incarnation == slot.incarnation)
        return false;
      log_change(slot, "is gone");
      retire(slot);
      return true;
    });
    for (const host::DeviceEntry& entry : entries) {
      if (!devices_.contains(entry.name)) add(entry);
    }
    listed_ = true;
    if (!listing) {
      shared_->problems.report("devices", "unreadable", listing.error());
    } else if (entries.empty()) {
      const host::ReadOptions& options = shared_->host->options();
      const bool filtered = !options.device_include.empty() || !options.device_exclude.empty();
      shared_->problems.report(
          "devices", "none",
          fmt::format("no RDMA device in {}/class/infiniband{}; waiting for one", options.sysfs,
                      filtered ? " passes --device.include and --device.exclude" : ""));
    } else {
      shared_->problems.forget("devices");
    }
  }

  void add(const host::DeviceEntry& entry) {
    Device device{std::make_shared<Slot>()};
    Slot& slot = *device.slot;
    slot.name = entry.name;
    slot.incarnation = entry.incarnation;
    if (auto listing = host::listing_of(*shared_->host, entry.name)) {
      slot.listing_only = true;
      listing->taken = shared_->clock->now();
      slot.newest = slot.newest_full = {std::make_shared<host::DeviceReading>(std::move(*listing))};
    } else {
      try {
        device.worker = std::make_unique<Worker>(
            "device",
            [shared = shared_, own = device.slot](const std::stop_token&) { serve(*shared, *own); });
      } catch (const std::system_error& failure) {
        shared_->problems.report("threads", "threads",
                                 fmt::format("cannot start a thread for {}: {}; raise the limit on tasks",
                                             entry.name, failure.what()));
        return;
      }
    }
    if (listed_) log_change(slot, "has appeared");
    devices_.emplace(entry.name, std::move(device));
  }

  // VFs come and go with their pods.
  static void log_change(const Slot& slot, std::string_view change) {
    (slot.listing_only ? log::debug : log::info)(fmt::format("{} {}", slot.name, change));
  }

  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  std::map<std::string, Device> devices_;
  bool listed_ = false;
};

HostMonitor::HostMonitor(host::ReadOptions options, Clock& clock)
    : devices_(std::make_unique<Devices>(std::move(options), clock)) {}

HostMonitor::~HostMonitor() = default;

void HostMonitor::reconfigure(host::ReadOptions options) { devices_->reconfigure(std::move(options)); }

HostState HostMonitor::read(Duration max_age, Duration deadline) {
  return devices_->read(nullptr, max_age, deadline);
}

HostState HostMonitor::read_devices(const std::vector<std::string>& names, Duration max_age,
                                    Duration deadline) {
  return devices_->read(&names, max_age, deadline);
}

HostState HostMonitor::latest() const { return devices_->latest(); }

}  // namespace rdmawatch::monitor
