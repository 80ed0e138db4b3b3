#include "probes/passive/capture.h"

#include <fmt/format.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <set>

#include "probes/common/base/worker.h"
#include "probes/passive/guarded_reader.h"
#include "probes/passive/pcie/identity.h"

namespace rdmawatch::host {
namespace {

namespace fs = std::filesystem;

constexpr auto kDeadline = std::chrono::seconds(5);
constexpr int kMostLinks = 40;

bool is_inside(const fs::path& relative) { return !relative.empty() && *relative.begin() != ".."; }

// Copies the parts of sysfs and procfs that the readers visit, keeping the symlinks.
class Mirror final : public Recorder {
 public:
  Mirror(const ReadOptions& options, const fs::path& folder)
      : trees_{Tree{options.sysfs, folder / "sys"}, Tree{options.procfs, folder / "proc"}},
        ethtool_(folder / "ethtool") {}

  void file(const std::string& path, std::string_view content) override {
    const std::scoped_lock lock(mutex_);
    seen_.host[path] = content;
  }

  void entry(const std::string& path) override {
    const std::scoped_lock lock(mutex_);
    seen_.host.try_emplace(path);
  }

  void kernel_answer(const std::string& name, std::string_view content) override {
    const std::scoped_lock lock(mutex_);
    seen_.ethtool[name] = content;
  }

  // Writes the capture and returns the number of files. Nothing is written earlier, because a slow disk would
  // look like a stuck device.
  Result<int> save() {
    const Seen seen = [this] {
      const std::scoped_lock lock(mutex_);
      return std::exchange(seen_, {});
    }();
    try {
      for (const auto& [name, content] : seen.ethtool) write(ethtool_ / name, content);
      for (const auto& [path, content] : seen.host) {
        const auto copy = reproduce(path);
        if (copy && (content || (!made_.contains(*copy) && !written_.contains(*copy))))
          write(*copy, content.value_or(""));
      }
    } catch (const fs::filesystem_error& failure) {
      return error(
          fmt::format("cannot write {}: {}", quote(failure.path1().string()), failure.code().message()));
    }
    return static_cast<int>(written_.size());
  }

 private:
  struct Tree {
    fs::path source;
    fs::path copy;
  };
  struct Seen {
    std::map<std::string, std::optional<std::string>> host;  // no content if the file was not read
    std::map<std::string, std::string> ethtool;
  };

  void write(const fs::path& path, std::string_view content) {
    std::ofstream file(path, std::ios::binary);
    file << content << std::flush;
    if (!file) throw fs::filesystem_error("write", path, {errno, std::generic_category()});
    written_.insert(path);
  }

  std::optional<fs::path> reproduce(const fs::path& path) {
    for (const Tree& tree : trees_) {
      const fs::path relative = path.lexically_relative(tree.source);
      if (is_inside(relative)) return follow(tree, relative, kMostLinks);
    }
    return std::nullopt;
  }

  // Creates the folders and links along the path, and returns its resolved location in the copy. Links that
  // leave the tree are not followed, so nothing is written outside the capture.
  std::optional<fs::path> follow(const Tree& tree, const fs::path& relative, int links_left) {
    fs::path copy = tree.copy;
    for (const fs::path& part : relative) {
      if (part == "." || part.empty()) continue;
      const fs::path parent = tree.source / copy.lexically_relative(tree.copy);
      copy /= part;
      std::error_code absent;
      const fs::file_status status = fs::symlink_status(parent / part, absent);
      if (fs::is_directory(status)) {
        if (made_.insert(copy).second) fs::create_directory(copy);
      } else if (fs::is_symlink(status)) {
        const fs::path target = (parent / fs::read_symlink(parent / part, absent))
                                    .lexically_normal()
                                    .lexically_relative(tree.source);
        if (!is_inside(target) || links_left == 0) return std::nullopt;
        if (made_.insert(copy).second) {
          fs::create_symlink((tree.copy / target).lexically_relative(copy.parent_path()), copy);
        }
        const auto end = follow(tree, target, links_left - 1);
        if (!end) return std::nullopt;
        copy = *end;
      } else if (!fs::exists(status)) {
        return std::nullopt;
      }
    }
    return copy;
  }

  std::array<Tree, 2> trees_;
  fs::path ethtool_;
  std::mutex mutex_;
  Seen seen_;
  std::set<fs::path> made_{trees_[0].copy, trees_[1].copy};  // folders and links
  std::set<fs::path> written_;
};

Result<fs::path> prepare(const std::string& folder) {
  std::error_code failure;
  if (fs::exists(folder, failure) && !(fs::is_directory(folder, failure) && fs::is_empty(folder, failure))) {
    return error(fmt::format("{} is not an empty folder; name a new one", quote(folder)));
  }
  if (folder.empty()) return error("name a folder for the capture");
  for (const char* part : {"sys", "proc", "ethtool"}) {
    fs::create_directories(fs::path(folder) / part, failure);
    if (failure) return error(fmt::format("cannot make {}: {}", quote(folder), failure.message()));
  }
  return fs::canonical(folder, failure);
}

}  // namespace

std::string CaptureSummary::describe() const {
  std::string text = fmt::format(
      "Saved {0} in {1} files; replay with --path.sysfs={2}/sys --path.procfs={2}/proc "
      "--path.ethtool={2}/ethtool",
      counted(devices, "device"), files, folder);
  if (!stuck.empty()) text += fmt::format(" (no answer from {}, saved only in part)", fmt::join(stuck, ", "));
  return printable(text);
}

Result<CaptureSummary> capture(const ReadOptions& options, const std::string& folder) {
  const auto devices = Host(options).devices();
  if (!devices) return error(devices.error());
  const auto destination = prepare(folder);
  if (!destination) return error(destination.error());

  // Canonicalise the roots, so that the targets of resolved links are recognised as inside them.
  ReadOptions real = options;
  std::error_code ignored;
  real.sysfs = fs::weakly_canonical(fs::absolute(options.sysfs, ignored), ignored);
  real.procfs = fs::weakly_canonical(fs::absolute(options.procfs, ignored), ignored);
  auto owned = std::make_unique<Mirror>(real, *destination);
  Mirror& mirror = *owned;
  const auto host = std::make_shared<const Host>(real, std::move(owned));
  // A replay always has a procfs, so it needs an interrupts file even if none was read.
  mirror.file(real.procfs + "/interrupts", "CPU0\n");

  std::vector<std::string> names;
  for (const DeviceEntry& device : *devices) {
    // The exporter treats even a dangling link as a device.
    mirror.entry(real.sysfs + "/class/infiniband/" + device.name);
    if (is_only_located(*host, locate(*host, device.name))) continue;
    names.push_back(device.name);
  }
  names.emplace_back("the host's own files");
  std::vector<char> answered(names.size());
  for_each_at_once(names.size(), names.size(), [&](std::size_t index) {
    GuardedReader reader(host);
    answered[index] = index + 1 < names.size() ? reader.read_device(names[index], kDeadline).has_value()
                                               : reader.read_host(kDeadline).has_value();
  });
  CaptureSummary summary{folder, static_cast<int>(devices->size())};
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (answered[index] == 0) summary.stuck.push_back(names[index]);
  }
  const auto files = mirror.save();
  if (!files) return error(files.error());
  summary.files = *files;
  return summary;
}

}  // namespace rdmawatch::host
