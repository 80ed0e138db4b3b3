#include "probes/host/folder.h"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

namespace rdmawatch::host {
namespace {

constexpr std::size_t kPage = 4096;

ssize_t read_some(const Fd& file, char* into, std::size_t size) {
  return TEMP_FAILURE_RETRY(::read(file.get(), into, size));
}

}  // namespace

Folder::Folder(std::string path, Recorder* recorder)
    : path_(std::move(path)),
      recorder_(recorder),
      fd_(::open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      failure_(fd_ ? 0 : errno) {
  if (fd_ && recorder_ != nullptr) recorder_->entry(path_);
}

tl::expected<std::string, int> Folder::read(const char* name) const {
  if (!fd_) return tl::unexpected(failure_);
  const Fd file(::openat(fd_.get(), name, O_RDONLY | O_CLOEXEC | O_NOCTTY));
  if (!file) return tl::unexpected(errno);
  // sysfs hands over a whole attribute at once, so a second read would only find the end.
  std::array<char, kPage + 1> buffer;
  const ssize_t count = read_some(file, buffer.data(), buffer.size());
  if (count < 0) return tl::unexpected(errno);
  const std::string_view content(buffer.data(), count);
  if (recorder_ != nullptr) recorder_->file(path_ + '/' + name, content);
  if (content.size() > kPage) return tl::unexpected(EFBIG);
  return std::string(trim(content));
}

tl::expected<std::string, int> Folder::read_all(const char* name, std::size_t limit) const {
  if (!fd_) return tl::unexpected(failure_);
  const Fd file(::openat(fd_.get(), name, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!file) return tl::unexpected(errno);
  std::string content;
  std::array<char, 4 * kPage> buffer;
  for (ssize_t count = 0; (count = read_some(file, buffer.data(), buffer.size())) != 0;) {
    if (count < 0) return tl::unexpected(errno);
    content.append(buffer.data(), count);
    if (content.size() > limit) return tl::unexpected(EFBIG);
  }
  if (recorder_ != nullptr) recorder_->file(path_ + '/' + name, content);
  return content;
}

Fd Folder::open(const char* name) const {
  if (recorder_ != nullptr) static_cast<void>(read_all(name, kPage));
  return Fd(::openat(fd_.get(), name, O_RDONLY | O_CLOEXEC | O_NOCTTY));
}

std::vector<Folder::Entry> Folder::entries(std::string_view prefix) const {
  std::vector<Entry> found;
  if (!fd_) return found;
  ::lseek(fd_.get(), 0, SEEK_SET);
  alignas(dirent64) std::array<char, 2 * kPage> buffer;
  for (ssize_t size = 0; (size = ::getdents64(fd_.get(), buffer.data(), buffer.size())) > 0;) {
    for (ssize_t at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer[at]);
      at += entry->d_reclen;
      const std::string_view name = entry->d_name;
      if (name == "." || name == ".." || !name.starts_with(prefix)) continue;
      found.push_back({std::string(name), entry->d_ino, entry->d_type == DT_DIR});
      if (recorder_ != nullptr) recorder_->entry(path_ + '/' + found.back().name);
    }
  }
  std::ranges::sort(found, {}, &Entry::name);
  return found;
}

bool Folder::has(const char* name) const {
  const bool present = ::faccessat(fd_.get(), name, F_OK, 0) == 0;
  if (present && recorder_ != nullptr) recorder_->entry(path_ + '/' + name);
  return present;
}

std::string Folder::resolve(const char* name) const {
  std::array<char, PATH_MAX> target;
  return has(name) && ::realpath((path_ + '/' + name).c_str(), target.data()) != nullptr ? target.data() : "";
}

std::string Folder::link_name(const char* name) const {
  std::array<char, PATH_MAX> buffer;
  const ssize_t size = ::readlinkat(fd_.get(), name, buffer.data(), buffer.size());
  if (size <= 0) return {};
  if (recorder_ != nullptr) recorder_->entry(path_ + '/' + name);
  const std::string_view target(buffer.data(), size);
  return std::string(target.substr(target.rfind('/') + 1));
}

}  // namespace rdmawatch::host
