#include "probes/base/yaml.h"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "probes/base/file.h"
#include "probes/base/text.h"

namespace rdmawatch {
namespace {

// Walks the document without keeping it, and throws at the first thing that is over a limit or would be
// misread.
class Inspector final : public YAML::EventHandler {
 public:
  explicit Inspector(const YamlLimits& limits) : limits_(limits) {}

  void OnDocumentStart(const YAML::Mark& /*mark*/) override { ++documents_; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t /*anchor*/) override {
    if (!open_.empty()) count(mark);
  }
  // An alias counts as much as what it stands for, so that a small file cannot unfold into a huge one.
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    values_ += anchored_[anchor];
    count(mark);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& value) override {
    if (!open_.empty() && open_.back().is_map && open_.back().children % 2 == 0 &&
        !open_.back().keys.insert(value).second) {
      throw YAML::ParserException(mark, fmt::format("{} is given twice; keep one", quote(value)));
    }
    count(mark);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    enter(mark, anchor, false);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    enter(mark, anchor, true);
  }
  void OnSequenceEnd() override { leave(); }
  void OnMapEnd() override { leave(); }

 private:
  struct Collection {
    bool is_map;
    YAML::anchor_t anchor;
    std::size_t values_before;
    std::size_t children = 0;
    std::set<std::string> keys;
  };

  void count(const YAML::Mark& mark) {
    if (documents_ > 1)
      throw YAML::ParserException(mark, "a second document starts here; merge it into the first");
    if (++values_ > limits_.values) {
      throw YAML::ParserException(mark,
                                  fmt::format("the file is over its limit of {} values", limits_.values));
    }
    if (!open_.empty()) ++open_.back().children;
  }

  void enter(const YAML::Mark& mark, YAML::anchor_t anchor, bool is_map) {
    count(mark);
    open_.push_back({is_map, anchor, values_});
    if (std::ssize(open_) > limits_.depth) {
      throw YAML::ParserException(mark, fmt::format("it is nested over {} deep", limits_.depth));
    }
  }

  void leave() {
    anchored_[open_.back().anchor] = values_ - open_.back().values_before;
    open_.pop_back();
  }

  YamlLimits limits_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, std::size_t> anchored_;
  std::size_t values_ = 0;
  int documents_ = 0;
};

// yaml-cpp's own words for these are no help, and it takes a no-break space for part of a key.
Result<void> check_pasting(std::string_view text) {
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    const std::string_view content = trim(line.substr(0, line.find('#')));
    const char* mistake =
        content.find("\xc2\xa0") != std::string_view::npos ? "replace the no-break space with a plain one"
        : trim(line).find('\r') != std::string_view::npos  ? "lines end in CR alone; save it with LF or CRLF"
        : content.starts_with("```")                       ? "remove the Markdown fence"
        : content.starts_with("//")                        ? "a comment starts with #, not //"
                                                           : nullptr;
    if (mistake != nullptr) return error(fmt::format("line {}: {}", number, mistake));
  }
  return {};
}

}  // namespace

Result<YAML::Node> load_yaml(const std::string& path, const YamlLimits& limits) {
  const auto text = read_user_file(path, limits.bytes);
  RDMAWATCH_TRY(text);
  if (const auto clean = check_pasting(*text); !clean) return error(quote(path) + ' ' + clean.error());
  // The scanner holds all of a bracketed list before it reports any of it, so those are counted first.
  if (std::cmp_greater(
          std::ranges::count_if(*text,
                                [](char letter) { return letter == ',' || letter == '[' || letter == '{'; }),
          limits.values)) {
    return error(fmt::format("{} is over its limit of {} values", quote(path), limits.values));
  }
  try {
    std::istringstream stream(*text);
    YAML::Parser parser(stream);
    Inspector inspector(limits);
    // A second document is looked at only to refuse it.
    if (parser.HandleNextDocument(inspector)) parser.HandleNextDocument(inspector);
    return YAML::Load(*text);
  } catch (const YAML::Exception& failure) {
    const bool tabs = text->starts_with('\t') || text->find("\n\t") != std::string::npos;
    return error(fmt::format("{} line {}: {}{}", quote(path), failure.mark.line + 1, printable(failure.msg),
                             tabs ? " (YAML is indented with spaces, not tabs)" : ""));
  }
}

std::string at_line(const YAML::Node& node, std::string_view message) {
  return fmt::format("line {}: {}", node.Mark().line + 1, message);
}

}  // namespace rdmawatch
