#pragma once

#include "loadgen/trial.h"

namespace rdmawatch::load {

// One way of posting, measured in turns with the best so far.
struct Contender {
  std::string setting;
  std::string value;
  traffic::Workload workload;
  std::vector<double> rates;  // messages a second, by round
  std::optional<Trial> last;
  std::string refusal;  // why it could not run
  // Its median against the holder's: 0.1 is 10% faster. The two beside it are its slowest and fastest round.
  double gain = 0;
  double least_gain = 0;
  double most_gain = 0;
  enum class Standing { holder, noise, slower, faster, chosen, refused } verdict = Standing::holder;

  double median() const;
};

std::string_view name(Contender::Standing verdict);

struct Tuning {
  traffic::Workload start;
  traffic::Workload winner;
  std::vector<Contender> contenders;
  // The winner against the start, in fresh rounds. Absent if they are the same, or the search was cut short.
  std::optional<Contender> overall;
  std::optional<Trial> ended_by;
};

// Varies one setting at a time, except those that `held` gives, and keeps a change only if it is beyond
// noise.
Tuning run_tuning(const traffic::Workload& start, const WorkloadOverrides& held, std::uint32_t rounds,
                  const Measure& measure);

// Makes the exporter's probes post this way. Absent if no probe is like this workload.
std::optional<std::string> exporter_yaml(const traffic::Workload& workload);

}  // namespace rdmawatch::load
