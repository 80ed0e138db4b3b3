#pragma once

#include "exporter/fleet/status/survey.h"

namespace rdmawatch::fleet {

// The answer to "is it the network?" for a job that runs.
struct JobVerdict {
  std::string_view verdict;  // "hurt", "stalled", "clean" or "unknown"
  std::string_view network;  // "faulty", "clean" or "unknown"
  std::vector<std::string> lines;
  std::vector<std::string> nodes;  // that the evidence names
  std::vector<job::BrokenPath> paths;
  std::map<std::string, double> light_nodes;  // each with its traffic as a share of the median node's

  bool names(const NodePort& port) const;
};

// `survey` has been narrowed to the job, and `suspects` are those that touch it.
JobVerdict judge_job(const Survey& survey, std::span<const Suspect> suspects);

// "on node3, process 4242 is stopped"
std::string culprits_text(std::span<const job::Culprit> culprits);

}  // namespace rdmawatch::fleet
