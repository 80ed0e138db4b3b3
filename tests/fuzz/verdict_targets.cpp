#include "exporter/fleet/timeline/period.h"
#include "exporter/model/json.h"
#include "exporter/node/config/values.h"
#include "exporter/node/gate/gate.h"
#include "exporter/node/memory/memory_file.h"
#include "exporter/rules/node_status.h"
#include "probes/common/base/text.h"
#include "tests/fuzz/targets.h"

namespace rdmawatch::fuzz {

void gate_on_status(std::string_view input) {
  const std::string_view last_line = input.substr(0, input.find('\n'));
  auto status = read_status(input.substr(last_line.size()));
  if (status && !diagnosis::apply_expectations(*status, {.ports = 2}, {}, gate::ports_down_in(last_line)))
    return;
  const gate::Verdict verdict = status ? gate::judge(*status, {}) : gate::unknown_because(status.error());
  require(!verdict.line.empty() && verdict.line.size() <= gate::kLongestLine);
  require_printable(verdict.line);
}

void silence_values(std::string_view input) {
  using namespace std::chrono;
  if (const auto time = config::point_in_time(input); time) {
    require(*time > sys_days(1999y / 12 / 30) && *time < sys_days(2200y / 1 / 3));
  } else {
    require_printable(time.error());
  }
  if (const auto listed = config::node_patterns(input); !listed) require_printable(listed.error());
}

void memory(std::string_view input) {
  const auto read = service::decode_memory(input);
  if (!read) return;
  const std::string saved = service::encode_memory(*read);
  require(service::decode_memory(saved).has_value());
}

void period(std::string_view input) {
  using namespace std::chrono;
  const auto ends = split(input, '\n');
  const auto read = timeline::parse_period(
      {.from = std::string(ends.front()), .to = std::string(ends.size() > 1 ? ends[1] : "")},
      sys_days(2027y / 1 / 5));
  if (!read) return require_printable(read.error());
  require(read->from <= read->to);
  require_printable(timeline::time_text(read->to, read->from));
}

}  // namespace rdmawatch::fuzz
