#include "probes/host/gathered.h"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include "probes/base/units.h"

namespace rdmawatch::host {
namespace {

// In seconds of the monotonic clock, which both processes share and nobody can set.
constexpr const char* kWritten = "written";

Result<std::optional<Gathered>> read_gathered(const std::string& path, const std::string& file,
                                              Duration period, TimePoint now) {
  constexpr std::size_t kLargestFile = 1U << 20U;
  const Folder folder(path, nullptr);
  const auto text = folder.read_all(file.c_str(), kLargestFile);
  // With no folder, nobody has set a gatherer up. With other files, it was told to leave this source out.
  if (folder.failure() == ENOENT || (!text && text.error() == ENOENT && !folder.entries().empty()))
    return std::nullopt;
  if (!text) {
    return error(fmt::format("cannot read {}: {}; is `rdmawatch gather` running?", quote(path + '/' + file),
                             errno_text(folder ? text.error() : folder.failure())));
  }
  Gathered gathered{parse_answer(*text)};
  gathered.written +=
      std::chrono::seconds(parse_integer<std::uint32_t>(gathered.answer[kWritten]).value_or(0));
  const Duration patience = 3 * std::max(period, kGatherPace) + std::chrono::seconds(10);
  if (std::chrono::abs(now - gathered.written) <= patience) return gathered;
  return error(fmt::format(
      "{} is stale, from {}; is `rdmawatch gather` running?", quote(path + '/' + file),
      gathered.written > now ? "before the last boot" : format_age(now - gathered.written) + " ago"));
}

}  // namespace

Result<std::optional<Gathered>> ask_or_gather(const Host& host, std::string_view source, Duration period,
                                              TimePoint now,
                                              const std::function<std::optional<KernelAnswer>()>& ask) {
  const std::string file = fmt::format("{}{}", source, kGatheredSuffix);
  Result<std::optional<Gathered>> found = std::nullopt;
  if (!host.options().gathered_folder.empty())
    found = read_gathered(host.options().gathered_folder, file, period, now);
  RDMAWATCH_TRY(found);
  if (!*found && !asks_kernel(host)) {
    // A capture does not age.
    if (const auto text = replayed_file(host, file)) found = Gathered{parse_answer(*text), now};
  } else if (!*found) {
    if (auto answer = ask()) {
      (*answer)[kWritten] =
          std::to_string(std::chrono::floor<std::chrono::seconds>(now.time_since_epoch()).count());
      found = Gathered{std::move(*answer), now};
    }
  }
  if (*found) record_answer(host, file, (*found)->answer);
  return found;
}

bool has_capability(unsigned number) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets.at(CAP_TO_INDEX(number)).effective & 1U << number % 32) != 0;
}

}  // namespace rdmawatch::host
