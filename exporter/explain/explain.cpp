#include "exporter/explain/explain.h"

#include <fmt/format.h>

#include <array>
#include <istream>
#include <ostream>

#include "exporter/explain/answer.h"
#include "probes/base/file.h"
#include "probes/base/text.h"

namespace rdmawatch::explain {
namespace {

Result<std::string> read_stream(std::istream& in) {
  std::string text;
  std::array<char, 65536> block{};
  while (in.read(block.data(), block.size()) || in.gcount() > 0) {
    text.append(block.data(), in.gcount());
    if (text.size() > kLargestInput) {
      return error(fmt::format("standard input is larger than {}; keep only the part about the adapter",
                               format_size(kLargestInput)));
    }
  }
  return utf8_text(std::move(text)).map_error([](const std::string& why) {
    return "standard input: it " + why;
  });
}

Result<void> take(std::string_view text, bool may_be_empty, Paste& paste) {
  const auto lines = split_lines(text);
  if (!lines) return error(lines.error());
  if (lines->empty() && may_be_empty) return {};
  if (lines->empty()) return error(fmt::format("it is empty; give it the output of {}", format_names()));
  const std::size_t before = paste.items();
  RDMAWATCH_TRY(read_formats(*lines, paste));
  if (paste.items() == before) {
    return error(fmt::format("nothing in it is the output of {}; it starts {}", format_names(),
                             quote(lines->front().text)));
  }
  if (paste.items() > kMostItems) {
    return error(fmt::format(
        "it describes over {} ports, cards and runs; keep only the part about the adapter", kMostItems));
  }
  return {};
}

Result<Paste> read_inputs(const Options& options, std::istream& in) {
  Paste paste;
  for (const std::string& file : options.files.empty() ? std::vector<std::string>{"-"} : options.files) {
    const auto text = file == "-" ? read_stream(in) : read_user_file(file, kLargestInput);
    if (!text) return error(text.error());
    if (const auto taken = take(*text, options.files.empty(), paste); !taken) {
      return error(fmt::format("{}: {}", file == "-" ? "standard input" : quote(file), taken.error()));
    }
  }
  return paste;
}

Result<std::string> report(const Options& options, std::istream& in) {
  const auto flags = parse_flags(options);
  if (!flags) return error(flags.error());
  const auto paste = read_inputs(options, in);
  if (!paste) return error(paste.error());
  if (paste->items() == 0 && !flags->link && !flags->pcie) {
    return error(
        fmt::format("there is nothing to reckon from; give --link and --pcie (like --link EDR --pcie 3x16), "
                    "or files with the output of {}",
                    format_names()));
  }
  const auto question = pose(*flags, *paste);
  if (!question) return error(question.error());
  const CeilingAnswer answer = answer_to(*question, *paste);
  return options.json ? json_report(*question, answer) : text_report(*question, answer);
}

}  // namespace

int run(const Options& options, std::istream& in, std::ostream& out, std::ostream& err) {
  const auto text = report(options, in);
  if (!text) {
    err << "rdmawatch explain: " << text.error() << '\n';
    return kBadInput;
  }
  out << *text;
  return 0;
}

}  // namespace rdmawatch::explain
