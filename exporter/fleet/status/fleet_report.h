#pragma once

#include "exporter/fleet/compare/cabling.h"
#include "exporter/fleet/compare/settings.h"
#include "exporter/fleet/status/workload.h"

namespace rdmawatch::fleet {

// The nodes that have one cause at one severity.
struct FindingGroup {
  Finding example;
  std::vector<std::string> nodes;  // `example` comes from the first node
};

// The result of `fleet status`.
struct Verdict {
  Health status = Health::ok;
  std::vector<Suspect> suspects;
  std::vector<FindingGroup> findings;  // the worst first, without those that a suspect accounts for
  std::vector<OddSetting> settings;
  std::vector<OddCable> cables;
  std::optional<JobVerdict> job;  // this and `ports`: only with --workload
  std::vector<RankedPort> ports;  // they point into the survey
  render::NodesByReason silent;
  render::NodesByReason path_gaps;  // where a bad link could go unseen or unnamed
  render::NodesByReason off;
  std::string headline;
};

// Call it before the survey is narrowed to a workload, since the root of its trouble may be outside it.
std::vector<Suspect> suspects_in(const Survey& survey);
Verdict judge(const Survey& survey, std::vector<Suspect> found);

std::string fleet_text(const Verdict& verdict, bool colour);
std::string fleet_page(const Survey& survey, const Verdict& verdict);
std::string fleet_json(const Survey& survey, const Verdict& verdict);

}  // namespace rdmawatch::fleet
