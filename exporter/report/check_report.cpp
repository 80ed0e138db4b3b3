#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "exporter/report/document.h"
#include "exporter/report/report.h"
#include "probes/base/text.h"

namespace rdmawatch::report {
namespace {

using diagnosis::Status;

constexpr std::size_t kLineWidth = 100;

enum Column {
  port_column,
  link,
  pcie,
  limit,
  peer,
  expected,
  measured,
  share,
  round_trip,
  messages,
  age,
  columns
};
using Row = std::array<std::string, columns>;

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

std::string upper(std::string text) {
  for (char& letter : text) {
    if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
  }
  return text;
}

// A status or a severity, in capitals.
std::string badge(const std::string& word, bool colour) {
  if (!colour) return upper(word);
  const int code = word == "ok" ? 32 : word == "info" ? 36 : word == "critical" ? 31 : 33;
  return fmt::format("\x1b[1;{}m{}\x1b[0m", code, upper(word));
}

// `lead` starts the first line, and later lines are indented as far.
void wrap(std::string& out, std::string_view lead, std::string_view text) {
  if (text.empty()) return;
  out += lead;
  std::size_t used = lead.size();
  for (const std::string_view word : split(text, ' ')) {
    if (used > lead.size() && used + 1 + width_of(word) > kLineWidth) {
      out += '\n' + std::string(lead.size(), ' ');
      used = lead.size();
    } else if (used > lead.size()) {
      out += ' ';
      ++used;
    }
    out += word;
    used += width_of(word);
  }
  out += '\n';
}

// The worse of the large write and the large read.
Node worst_large(const PeerProbes& probes) {
  const auto rank = [](const Node& probe) {
    if (probe["result"].text() == "failed") return -1.0;
    return probe["share_of_expected"].number().value_or(probe["bytes_per_second"].number().value_or(1e30));
  };
  const Node write = probes.current("write");
  const Node read = probes.current("read");
  return rank(read) < rank(write) ? read : write;
}

void fill(Row& row, const PeerProbes& probes) {
  const auto figure = [](const Node& probe, const std::string& value) {
    return probe["result"].text() == "failed" ? "failed" : value;
  };
  const Node large = worst_large(probes);
  const Node latency = probes.current("latency");
  const Node rate = probes.current("message_rate");
  row[peer] = probes.peer;
  if (large["bytes_per_second"].number()) row[expected] = large["expected_bytes_per_second"].bandwidth();
  row[measured] = figure(large, large["bytes_per_second"].bandwidth());
  row[share] = share_text(large);
  row[round_trip] = figure(latency, latency["round_trip_seconds"].duration());
  row[messages] = figure(rate, rate["messages_per_second"].message_rate());
  // Jobs hold back all but the latency probe, so a row's figures can be far apart.
  const auto age_of = [](const Node& probe) {
    return probe["result"].text() == "skipped" ? std::nullopt : probe["age_seconds"].number();
  };
  const Node oldest = std::ranges::max({large, latency, rate}, {}, age_of);
  if (age_of(oldest)) row[age] = oldest["age_seconds"].age();
}

std::vector<Row> rows_of(const std::vector<Node>& ports) {
  std::vector<Row> rows;
  for (const Node& port : ports) {
    Row row{port_name(port),
            link_text(port),
            port["pcie"].text(),
            limit_text(port),
            "",
            port["expected_bytes_per_second"].bandwidth()};
    const auto peers = port["up"].flag() == true ? probes_by_peer(port) : std::vector<PeerProbes>();
    if (peers.empty()) rows.push_back(row);
    for (const PeerProbes& probes : peers) {
      fill(row, probes);
      rows.push_back(std::exchange(row, {}));
    }
  }
  return rows;
}

// Columns with nothing in them are left out.
void table(std::string& out, std::vector<Row> rows) {
  if (rows.empty()) return;
  std::array<std::size_t, columns> widths{};
  const Row head{"PORT",     "LINK",  "PCIE",       "LIMIT",    "PEER", "EXPECTED",
                 "MEASURED", "SHARE", "ROUND TRIP", "MESSAGES", "AGE"};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < columns; ++i) {
      if (!row[i].empty())
        widths[i] = std::max({widths[i], head[i].size(), std::min<std::size_t>(width_of(row[i]), 40)});
    }
  }
  rows.insert(rows.begin(), head);
  for (const Row& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < columns; ++i) {
      if (widths[i] == 0) continue;
      const std::string cell = row[i].empty() && i >= expected ? "-" : row[i];
      const std::string gap(widths[i] - std::min(widths[i], width_of(cell)), ' ');
      line += (i >= expected ? gap + cell : cell + gap) + "  ";
    }
    out += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  out += '\n';
}

// A report that is ok because nothing could be measured has to say so.
void notes(std::string& out, const Node& status) {
  const std::size_t before = out.size();
  std::map<std::string, std::pair<int, std::string>> skips;
  bool assumed = false;
  for (const Node& port : status["ports"].items()) {
    if (port["up"].flag() != true) continue;
    assumed = assumed || port["pcie_mps_assumed"].flag() == true;
    for (const Node& probe : port["probes"].items()) {
      if (probe["result"].text() != "skipped") continue;
      auto& [count, first] = skips[probe["reason"].text()];
      const std::string detail = probe["detail"].text();
      if (count++ == 0) first = port_name(port) + (detail.empty() ? "" : ": " + detail);
    }
  }
  for (const auto& [reason, skip] : skips)
    wrap(out, "Note: ",
         fmt::format("{} skipped ({}), {}on {}",
                     skip.first == 1 ? "1 probe was" : fmt::format("{} probes were", skip.first), reason,
                     skip.first == 1 ? "" : "the first ", skip.second));
  for (const Node& other : status["peers"]["chosen"].items()) {
    if (other["reachable"].flag() == true && other["matched_ports"].number() == 0.0)
      wrap(out, "Note: ",
           fmt::format("No port of {} matches one of ours, so it was not probed.", other["name"].text()));
  }
  for (const std::string& caveat : caveats(status)) wrap(out, "Note: ", caveat);
  if (assumed)
    wrap(out, "Note: ", "PCIe ceilings assume a payload size of 256 bytes; reading it needs CAP_SYS_ADMIN.");
  wrap(out, "Note: ", idle_note(status));
  if (out.size() > before) out += '\n';
}

void findings(std::string& out, const std::vector<Node>& group, bool colour) {
  const Node& node = group.front();
  out += fmt::format("{} {}\n", badge(node["severity"].text(), colour), node["cause"].text());
  for (const Node& each : group) {
    wrap(out, "  ", each["summary"].text());
    for (const Node& line : evidence_to_show(group, each)) wrap(out, "  - ", line.text());
  }
  wrap(out, "  Blame: ", node["blame"].text());
  wrap(out, "  Next: ", node["advice"].text());
  out += '\n';
}

}  // namespace

Result<CheckReport> check_report(std::string_view status_json, bool colour) {
  const auto document = read_status(status_json);
  RDMAWATCH_TRY(document);
  const Node& status = *document;
  const std::string word = status["status"].text();

  CheckReport report;
  for (const Status known : {Status::ok, Status::warning, Status::critical}) {
    if (word == name_of(known)) report.status = known;
  }
  const std::vector<Node> ports = status["ports"].items();
  table(report.text, rows_of(ports));
  notes(report.text, status);
  for (const auto& group : group_findings(status)) findings(report.text, group, colour);
  const std::string node = status["node"].text();
  report.text += fmt::format(
      "{}: {} of {} port{} up{}, {}\n", badge(std::string(name_of(report.status)), colour),
      std::ranges::count_if(ports, [](const Node& port) { return port["up"].flag() == true; }), ports.size(),
      ports.size() == 1 ? "" : "s", node.empty() ? "" : " on " + node, count_findings(status));
  return report;
}

}  // namespace rdmawatch::report
