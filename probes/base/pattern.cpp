#include "probes/base/pattern.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "probes/base/text.h"

namespace rdmawatch {

Result<Pattern> Pattern::parse(std::string_view text) {
  constexpr std::size_t kLongest = 1024;
  if (text.size() > kLongest) return error(fmt::format("a pattern may have {} characters at most", kLongest));
  RE2::Options options(RE2::Quiet);
  options.set_max_mem(1 << 20);
  Pattern pattern;
  pattern.compiled_ = std::make_shared<const RE2>(std::string(text), options);
  if (pattern.compiled_->ok()) return pattern;
  return error(fmt::format("{} is not a regular expression that RE2 takes ({}); write it like ^mlx5_[0-3]$",
                           quote(text), printable(pattern.compiled_->error())));
}

bool Pattern::matches(std::string_view name) const {
  return RE2::PartialMatch({name.data(), name.size()}, *compiled_);
}

}  // namespace rdmawatch
