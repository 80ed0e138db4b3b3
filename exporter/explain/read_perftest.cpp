#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "exporter/explain/paste.h"
#include "probes/base/text.h"

namespace rdmawatch::explain {
namespace {

// perftest's two units, in bytes a second. What it prints as MB is MiB.
constexpr double kMebibyte = 1 << 20;
constexpr double kGigabit = 1e9 / 8;
constexpr double kFastest = 1e15;

// The banner's "Link type" and the JSON's "Link_type" both give "linktype".
std::string key_of(std::string_view text) {
  std::string key(text);
  std::erase_if(key, [](char c) { return c < 'a' || c > 'z'; });
  return key;
}

std::optional<ceiling::Operation> operation_in(std::string_view text) {
  if (text.find("write") != std::string_view::npos) return ceiling::Operation::write;
  if (text.find("read") != std::string_view::npos) return ceiling::Operation::read;
  if (text.find("send") != std::string_view::npos) return ceiling::Operation::send;
  return std::nullopt;
}

// Returns whether `key` is one of perftest's.
bool set_field(Run& run, std::string_view key, std::string_view value) {
  const auto integer = leading_integer(value);
  if (key == "dualport") {
    run.dual_port = value.starts_with("on");
  } else if (key == "linktype") {
    run.layer = value.starts_with("eth") ? LinkLayer::ethernet
                : value.starts_with('i') ? LinkLayer::infiniband
                                         : LinkLayer::unknown;
  } else if (key == "mtu" && is_power_of_two_in(integer.value_or(0), 256, ceiling::kLargestMtu)) {
    run.mtu = integer;
  } else if (key == "numberofqps") {
    run.queue_pairs = integer;
  } else if (key == "maxinlinedata") {
    run.inline_limit = integer;
  } else if (key == "postlist") {
    run.list_length = integer;
  } else if (key == "cqmoderation") {
    run.signal_every = integer;
  } else if (key == "usecudamemory" || key == "userocmmemory") {
    run.gpu_memory |= value.starts_with("on");
  } else {
    return false;
  }
  return true;
}

void set_title(Run& run, std::string_view title) {
  run.operation = operation_in(title);
  run.bidirectional = title.find("bidirectional") != std::string_view::npos;
}

// The unit in which `average` agrees with the message rate, to within a factor.
std::optional<double> implied_unit(double size, double average, double mpps, double factor) {
  for (const double unit : {kMebibyte, kGigabit}) {
    const double ratio = average * unit / (size * mpps * 1e6);
    if (ratio < factor && ratio > 1 / factor) return unit;
  }
  return std::nullopt;
}

std::optional<Row> make_row(double size, double average, double mpps, double unit) {
  if (size < 1 || size > kLargestMessage || size != std::floor(size) || average * unit > kFastest) return {};
  // For small messages the message rate has more digits than the bandwidth.
  const double exact = size * mpps * 1e6 / unit;
  const bool finer = mpps > average / 1000 && std::abs(exact - average) <= 0.005 && average < 10;
  return Row{static_cast<std::uint64_t>(size),
             Bandwidth::from_bytes_per_second((finer ? exact : average) * unit)};
}

std::string latency_note(double size, double microseconds) {
  return fmt::format(
      "perftest measured a latency of {:g} us at {:g} B. Latency has no ceiling here; for one, paste a "
      "bandwidth test such as ib_write_bw.",
      microseconds, size);
}

// --out_json. Older versions write it with no quotes and stray commas, so no JSON parser can
// read it. Its keys are unique, which lets it be read as a flat list of "key: value".
class JsonReader {
 public:
  explicit JsonReader(Paste& paste) : paste_(paste) {}

  bool wants(const Line& line) const {
    if (depth_ > 0) return line.text.find_first_of(":{}") != std::string::npos;
    return line.text.starts_with('{') || (line.has("{") && (line.has("test_info") || line.has("results")));
  }

  Result<void> read(const Line& line) {
    for (std::string_view rest = line.text; !rest.empty();) {
      const std::size_t end = std::min(rest.find_first_of("{},"), rest.size() - 1);
      std::string piece(rest.substr(0, end + 1));
      std::erase_if(piece, [](char c) { return c == '"' || c == ',' || c == '{' || c == '}'; });
      if (const auto colon = piece.find(':'); colon != std::string::npos) {
        RDMAWATCH_TRY(field(key_of(piece.substr(0, colon)), trim(std::string_view(piece).substr(colon + 1))));
      }
      if (rest[end] == '{' && ++depth_ > kDeepestNesting) {
        return error(
            fmt::format("line {}: JSON nested over {} deep is not perftest's", line.number, kDeepestNesting));
      }
      if (rest[end] == '}') {
        depth_ = std::max(depth_ - 1, 0);
        RDMAWATCH_TRY(end_result());
        if (depth_ == 0 && !run_.rows.empty()) paste_.runs.push_back(std::exchange(run_, {}));
      }
      rest.remove_prefix(end + 1);
    }
    return {};
  }

  Result<void> finish() {
    if (depth_ > 0 && (!result_.empty() || !run_.rows.empty() || run_.operation)) {
      return error("perftest's JSON is cut short; paste all of it");
    }
    return {};
  }

 private:
  Result<void> field(const std::string& key, std::string_view value) {
    if (key == "test") set_title(run_, value);
    if (key == "device") run_.device = printable(value.substr(0, 64));
    set_field(run_, key, value);
    if (key == "msgsize" || key == "bwaverage" || key == "msgrate" || key == "ttypical" || key == "tavg") {
      if (result_.contains(key)) RDMAWATCH_TRY(end_result());
      result_[key] = number(value);
    }
    return {};
  }

  Result<void> end_result() {
    if (result_.empty()) return {};
    auto result = std::exchange(result_, {});
    const auto size = result["msgsize"];
    if (const auto latency = result["ttypical"] ? result["ttypical"] : result["tavg"]; size && latency) {
      paste_.notes.push_back(latency_note(*size, *latency));
      return {};
    }
    const auto average = result["bwaverage"];
    const auto mpps = result["msgrate"];
    if (!size || !average || !mpps) {
      return error(
          "perftest's JSON needs a number for each of MsgSize, BW_average and MsgRate; or give --measured");
    }
    const auto unit = implied_unit(*size, *average, *mpps, 3);
    const auto row = unit ? make_row(*size, *average, *mpps, *unit) : std::nullopt;
    if (!row) {
      return error(
          fmt::format("perftest's JSON names no unit, and BW_average {:g} fits MsgSize x MsgRate neither as "
                      "MiB/s nor as Gb/s; "
                      "give the rate with --measured instead",
                      *average));
    }
    run_.rows.push_back(*row);
    return {};
  }

  Paste& paste_;
  int depth_ = 0;
  Run run_;
  std::map<std::string, std::optional<double>> result_;
};

class TextReader {
 public:
  explicit TextReader(Paste& paste) : paste_(paste) {}

  void read(const Line& line) {
    if (line.text.ends_with("bw test") || line.text.ends_with("latency test")) {
      finish();
      set_title(banner(), line.text);
    } else if (line.has("bytes") && line.has("iterations")) {
      header(line);
    } else if (line.has("ib_write_") || line.has("ib_read_") || line.has("ib_send_")) {
      command(line);
    } else if (run_ && (line.has("completion with error") || line.has("failed to complete run"))) {
      failed_ = true;
    } else if (run_ && line.text.starts_with("failed status")) {
      status_ = leading_integer(line.after("failed status"));
    } else if (line.has(":")) {
      address(line);
      fields(line);
    } else {
      row(line);
    }
  }

  void finish() {
    if (failed_) paste_.notes.push_back(failure_note());
    if (run_ && table_ != Table::latency) {
      run_->loopback = !local_.empty() && local_ == remote_;
      paste_.runs.push_back(std::move(*run_));
    }
    run_.reset();
    table_ = Table::none;
    failed_ = latency_noted_ = false;
    status_.reset();
    local_ = remote_ = "";
  }

 private:
  enum class Table { none, bandwidth, latency };

  // The run that a line of a banner belongs to.
  Run& banner() {
    if (table_ != Table::none || (run_ && !run_->rows.empty())) finish();
    if (!run_) run_ = std::exchange(command_, {});
    return *run_;
  }

  // For tables that were pasted with their command but without their banner.
  void command(const Line& line) {
    if (line.text.starts_with("command being timed")) return;
    command_ = {.operation = operation_in(first_word(line.after("ib_")))};
    for (const std::string_view word : split(line.after("ib_"), ' ')) {
      command_.bidirectional |= word == "-b" || word == "--bidirectional";
      command_.gpu_memory |= word.starts_with("--use_cuda") || word.starts_with("--use_rocm");
    }
  }

  // "key : value", once or twice in a line.
  void fields(const Line& line) {
    const auto parts = split(line.text, ':');
    const std::string key = key_of(parts[0]);
    if (Run probe; !set_field(probe, key, first_word(parts[1]))) return;
    set_field(banner(), key, first_word(parts[1]));
    if (parts.size() > 2 && trim(parts[1]).ends_with("device")) {
      run_->device = printable(first_word(parts[2]).substr(0, 64));
    }
  }

  void address(const Line& line) {
    if (!run_) return;
    if (line.text.starts_with("local address") || line.text.starts_with("remote address")) {
      at_remote_ = line.text.starts_with("remote");
      const std::string_view lid = first_word(line.after(" lid "));
      if (parse_integer<int>(lid.substr(lid.starts_with("0x") ? 2 : 0), 16) > 0)
        (at_remote_ ? remote_ : local_) = lid;
    }
    const auto gid = line.value_of("gid");
    // Forum posts often blank out addresses, which makes both ends look the same.
    if (!gid || std::ranges::count(*gid, ':') != 15 || gid->find_first_not_of("0123456789:") != gid->npos)
      return;
    if (!gid->ends_with("00:00:00:00")) (at_remote_ ? remote_ : local_) = *gid;
    run_->roce_framing = gid->starts_with("00:00:")    ? ceiling::Framing::roce_v2
                         : gid->starts_with("254:128") ? ceiling::Framing::roce_v1
                                                       : ceiling::Framing::roce_v2_ipv6;
  }

  void header(const Line& line) {
    const bool latency = line.has("t_typical") || line.has("t_avg");
    if (!latency && !line.has("average")) return;
    banner();
    table_ = latency ? Table::latency : Table::bandwidth;
    column_ = latency ? (line.has("t_typical") ? 4 : 2) : (line.has("#sl") ? 4 : 3);
    const std::string unit = key_of(line.after("average"));
    unit_ = unit.starts_with('g')                               ? kGigabit
            : unit.starts_with("mb") || unit.starts_with("mib") ? kMebibyte
                                                                : 0;
  }

  void row(const Line& line) {
    std::string text = line.text;
    std::ranges::replace(text, ',', '.');
    std::vector<double> cells;
    for (const std::string_view word : split(text, ' ')) {
      if (word == "|") continue;
      const auto value = number(word);
      if (!value) break;
      cells.push_back(*value);
    }
    if (cells.size() < 2) return;
    const std::size_t column = table_ == Table::none ? 3 : column_;
    if (table_ == Table::latency) {
      if (cells.size() > column && !std::exchange(latency_noted_, true)) {
        paste_.notes.push_back(latency_note(cells[0], cells[column]));
      }
      return;
    }
    cells.resize(std::max(cells.size(), column + 2), -1);
    const double mpps = std::max(cells[column + 1], 0.0);
    // A row with no header is known by its columns agreeing with each other.
    const auto unit =
        table_ == Table::bandwidth && unit_ > 0 ? unit_ : implied_unit(cells[0], cells[column], mpps, 1.05);
    const auto made =
        unit && cells[column] >= 0 ? make_row(cells[0], cells[column], mpps, *unit) : std::nullopt;
    if (made) {
      (run_ ? *run_ : banner()).rows.push_back(*made);
    } else if (table_ == Table::bandwidth && !line.has("==(")) {
      paste_.notes.push_back(fmt::format("Line {} is not a whole perftest row and was left out: {}.",
                                         line.number, quote(line.text)));
    }
  }

  std::string failure_note() const {
    const std::string_view meaning = status_ == 10 ? ": remote access error, as when the two ends were given "
                                                     "different sizes or only one of them -a"
                                     : status_ == 12
                                         ? ": retries ran out, so packets are lost or the other end left"
                                         : "";
    return fmt::format("The perftest run failed{}{}. Only the rows before that count.",
                       status_ ? fmt::format(" with status {}", *status_) : "", meaning);
  }

  Paste& paste_;
  std::optional<Run> run_;
  Run command_;
  Table table_ = Table::none;
  std::size_t column_ = 0;  // of the average bandwidth or the typical latency
  double unit_ = 0;
  std::string local_;
  std::string remote_;
  bool at_remote_ = false;
  bool failed_ = false;
  bool latency_noted_ = false;
  std::optional<int> status_;
};

}  // namespace

Result<void> read_perftest(std::span<const Line> lines, Paste& paste) {
  JsonReader json(paste);
  TextReader text(paste);
  for (const Line& line : lines) {
    if (json.wants(line)) {
      RDMAWATCH_TRY(json.read(line));
    } else {
      text.read(line);
    }
    // The caller refuses it.
    if (paste.items() > kMostItems) return {};
  }
  RDMAWATCH_TRY(json.finish());
  text.finish();
  std::size_t rows = 0;
  for (const Run& run : paste.runs) rows += run.rows.size();
  if (paste.runs.size() > kMostRuns || rows > kMostRows) {
    return error(fmt::format("there are over {} perftest runs or {} rows; keep the ones in question",
                             kMostRuns, kMostRows));
  }
  return {};
}

}  // namespace rdmawatch::explain
