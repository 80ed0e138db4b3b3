#pragma once

#include <fmt/format.h>

#include "exporter/rules/input/rule_input.h"
#include "probes/active/ceiling/names.h"

// What the rules in exporter/rules/causes share: raising a finding, and wording its evidence and advice.
namespace rdmawatch::diagnosis {

using ceiling::pcie_name;
using host::Signal;

// Appends a finding that has its subject and summary, for the caller to complete.
Finding& raise(Findings& findings, Cause cause, Severity severity, const PortId& port, std::string summary);
Finding& raise(Findings& findings, Cause cause, Severity severity, const CardView& card, std::string summary);

bool has(const Findings& findings, Cause cause);

// Still rising, and at this rate or more. A single event is never a rate. An untimed rise is taken to last a
// minute.
bool rises_at(const Rise& rise, double per_minute);
bool drops_matter(const Thresholds& thresholds, const Rise& drops, double of_packets);

// Each adds evidence, if there is any.
void add_rise(Finding& finding, const PortView& view, Signal signal, std::string_view what);
void add_untimed_counters(Finding& finding, const PortView& view, Signal signal);
void add_packets(Finding& finding, const Rise& drops, double of_packets);
void describe_links(const host::PcieReading& pcie, Finding& finding);

// Ports are read at slightly different times, so their rates are comparable only over a window this long.
inline constexpr double kLeastComparableSeconds = 1.5;

// Whether path probes place this port's packet loss beyond its own link.
bool loses_beyond_its_link(const RuleInput& input, const PortView& view);
// Adds the route of one bad flow and the links that the port suspects, or the reason that there is no trace.
void describe_bad_path(Finding& finding, const PortView& view, const paths::PairEvidence& pair,
                       const paths::FlowEvidence& flow, localise::Symptom symptom);

// What to do about drops, which depends on whether PFC is on for the priority in use.
std::string flow_control_advice(const RuleInput& input, const PortView& view);
// The same for a port whose settings and priority in use are not known.
std::string_view flow_control_advice(LinkLayer layer);

// "At 2026-03-01 14:05:09 UTC". Not an age, which would stand still while its finding is held.
std::string format_when(const Snapshot& snapshot, TimePoint then);
std::string format_count(double count);                            // "34,547"
std::string format_rise(const Rise& rise, std::string_view what);  // "40 errors in 2 s", or "40 errors"

}  // namespace rdmawatch::diagnosis
