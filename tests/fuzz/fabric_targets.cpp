#include "exporter/localise/localise.h"
#include "exporter/report/paths_json.h"
#include "probes/base/text.h"
#include "tests/fuzz/targets.h"

namespace rdmawatch::fuzz {

void paths_of_nodes(std::string_view input) {
  localise::Evidence evidence;
  int node = 0;
  for (const std::string_view line : split(input, '\n')) {
    if (const auto pairs = report::read_paths(line)) evidence.add(std::to_string(node++), *pairs);
  }
  for (const localise::Suspect& suspect : localise::localise(evidence)) require_printable(suspect.summary);
  for (const localise::DoubtedLink& link : localise::doubted_links(evidence)) require_printable(link.name);
}

}  // namespace rdmawatch::fuzz
