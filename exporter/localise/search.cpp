#include "exporter/localise/search.h"

#include <algorithm>
#include <cmath>

#include "exporter/localise/episode.h"
#include "probes/base/random.h"
#include "probes/paths/spread.h"

namespace rdmawatch::localise {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostPicks = 50;
constexpr double kLeastScore = 8;
constexpr double kRivalMargin = 2.5;  // odds of 12 to 1

// Loss is seen on one leg, and delay only on both.
struct Sighting {
  const Flow* flow;
  std::array<const Leg*, 2> legs;
  bool bad;
  bool explained = false;
};

std::vector<Sighting> sightings_of(const Evidence& evidence, Symptom symptom) {
  std::vector<Sighting> all;
  for (const Flow& flow : evidence.flows()) {
    if (symptom == Symptom::delay) {
      // One slow round may be a passing queue, and says nothing either way.
      if (flow.slow_rounds && flow.slow_rounds != 1)
        all.push_back({&flow, {&flow.out, &flow.back}, flow.slow_rounds > 0});
    } else if (flow.unreachable) {
      all.push_back({&flow, {&flow.out, &flow.back}, true});
    } else {
      for (const Leg* leg : {&flow.out, &flow.back}) {
        if (leg->tally.sent > 0) all.push_back({&flow, {leg}, leg->losing.has_value()});
      }
    }
  }
  return all;
}

// Among parts that fit alike, a cable is the likeliest to fail, and a whole switch the least.
double prior_of(Part::Kind kind) {
  constexpr std::array kByKind{1.1, 1.0, 1.0, -1.0, -3.0, 0.0, 0.0, -0.5};
  return kByKind.at(kind);
}

struct PartHash {
  std::size_t operator()(const Part& part) const {
    return scramble((std::uint64_t{part.one} << 32U | part.other) * 8 + part.kind);
  }
};

class Search {
 public:
  Search(const Evidence& evidence, const Topology& topology, Symptom symptom)
      : evidence_(evidence),
        topology_(topology),
        symptom_(symptom),
        sightings_(sightings_of(evidence, symptom)),
        nodes_(evidence.ports().size()) {
    std::map<std::string_view, Id> first_ports;
    for (Id port = 1; port < nodes_.size(); ++port) {
      const auto [first, added] = first_ports.try_emplace(evidence.ports()[port].node, port);
      if (!added) nodes_[port] = nodes_[first->second] = first->second;
    }
    for (const Sighting& sighting : sightings_) {
      if (sighting.bad) each_part(sighting, [this](const Part& part) { through_[part]; });
    }
    for (std::uint32_t index = 0; index < sightings_.size() && !through_.empty(); ++index) {
      each_part(sightings_[index], [&](const Part& part) {
        const auto found = through_.find(part);
        if (found != through_.end() && (found->second.empty() || found->second.back() != index))
          found->second.push_back(index);
      });
    }
  }

  std::optional<Pick> next() {
    std::vector<Fit> fits;
    std::erase_if(through_, [this](const auto& entry) { return count_bad(entry.second) == 0; });
    for (const auto& [part, sightings] : through_) {
      if (const auto fit = fit_of(part, sightings)) fits.push_back(*fit);
    }
    std::ranges::sort(fits, {}, [](const Fit& fit) {
      return std::tuple(-fit.score, fit.part.kind, fit.part.one, fit.part.other);
    });
    if (fits.empty() || fits.front().score < kLeastScore) return std::nullopt;
    Pick pick{fits.front()};
    for (const std::uint32_t index : through_[pick.best.part]) {
      Sighting& sighting = sightings_[index];
      if (!sighting.bad || std::exchange(sighting.explained, true)) continue;
      for (const Id port : {sighting.flow->out.from, sighting.flow->out.to})
        pick.nodes.insert(evidence_.ports()[port].node);
    }
    for (const Fit& fit : fits) add_if_related(fit, pick);
    return pick;
  }

 private:
  void each_part(const Sighting& sighting, const auto& visit) {
    for (const Leg* leg : sighting.legs) {
      if (leg == nullptr) continue;
      for (const auto& [port, way] : {std::pair{leg->from, Part::cable_out}, {leg->to, Part::cable_in}}) {
        visit({Part::cable, port});
        visit({way, port});
        if (nodes_[port] != 0) visit({Part::node, nodes_[port]});
        if (const Id leaf = topology_.leaf_of(port); leaf != 0) visit({Part::whole_switch, leaf});
      }
      topology_.steps_of(*leg, steps_);
      for (const Step& step : steps_) each_part(step, visit);
    }
  }

  static void each_part(const Step& step, const auto& visit) {
    if (step.to != 0) visit({Part::whole_switch, step.to});
    if (step.own_address != 0) {
      visit({Part::link_into, step.own_address});
    } else if (step.from != 0 && (step.to != 0 || step.last_heard)) {
      visit({Part::link_from_to, step.from, step.to});
    }
    if (step.from != 0 && step.to != 0)
      visit({Part::link_both_ways, std::min(step.from, step.to), std::max(step.from, step.to)});
  }

  std::ptrdiff_t count_bad(std::span<const std::uint32_t> indexes) const {
    return std::ranges::count_if(indexes, [this](std::uint32_t index) {
      return sightings_[index].bad && !sightings_[index].explained;
    });
  }

  paths::Spell spell_of(const Sighting& bad) const {
    return symptom_ == Symptom::loss ? *bad.legs[0]->losing : paths::Spell{bad.flow->slow_for, bad.flow->age};
  }

  // Absent if too many of the flows through it are good.
  std::optional<Fit> fit_of(const Part& part, std::span<const std::uint32_t> indexes) {
    spells_.clear();
    for (const std::uint32_t index : indexes) {
      const Sighting& sighting = sightings_[index];
      if (sighting.bad && !sighting.explained) spells_.push_back(spell_of(sighting));
    }
    Fit fit{.part = part, .score = prior_of(part.kind), .spell = latest_episode(spells_)};
    bad_sent_.clear();
    good_sent_.clear();
    for (const std::uint32_t index : indexes) {
      const Sighting& sighting = sightings_[index];
      // A flow that was last probed before the fault began clears nothing.
      const Duration age = sighting.bad ? spell_of(sighting).last : sighting.flow->age;
      if (sighting.explained || age > fit.spell.first + 1s) continue;
      paths::Tally tally = sighting.legs[0]->tally;
      if (!sighting.bad) tally.sent = paths::sent_since(fit.spell.first, tally.sent, age);
      (sighting.bad ? bad_sent_ : good_sent_).push_back(tally.sent);
      fit.packets += tally;
    }
    fit.bad_flows = static_cast<int>(bad_sent_.size());
    fit.flows = fit.bad_flows + static_cast<int>(good_sent_.size());
    const bool loss = symptom_ == Symptom::loss;
    const double share = static_cast<double>(fit.packets.lost) / fit.packets.sent;
    // Neither chance is 1, since a trace can be out of date.
    const auto chance = [&](std::uint32_t sent) {
      return loss ? 0.97 * paths::chance_of_loss(share, sent) : 0.9;
    };
    const double by_accident = loss ? 1e-3 : 1e-2;
    for (const std::uint32_t sent : bad_sent_) fit.score += std::log(chance(sent) / by_accident);
    for (const std::uint32_t sent : good_sent_) fit.score += std::log(1 - chance(sent));
    const double expected =
        loss ? paths::expected_to_lose(share, fit.bad_flows, good_sent_) : 0.9 * fit.flows;
    return fit.bad_flows >= paths::kLeastShareOfExpected * expected ? std::optional(fit) : std::nullopt;
  }

  // Whether two parts are one cable, one way or both.
  bool is_same_cable(const Part& one, const Part& other) const {
    if (one.kind <= Part::cable_in && other.kind <= Part::cable_in) return one.one == other.one;
    if (one.kind < Part::link_into || other.kind < Part::link_into ||
        (one.kind == Part::link_into && other.kind == Part::link_into &&
         ends_of(one, topology_) == ends_of(other, topology_)))
      return one == other;
    const auto [from, to] = ends_of(one, topology_);
    return ends_of(other, topology_) == std::pair(from, to) ||
           ends_of(other, topology_) == std::pair(to, from);
  }

  // The pick's flows have just been marked as explained.
  void add_if_related(const Fit& fit, Pick& pick) {
    const bool may_rival = fit.score >= pick.best.score - kRivalMargin;
    if (!may_rival && !fit.part.is_one_way_link()) return;
    if (count_bad(through_[fit.part]) > fit.bad_flows / 5) return;
    if (fit.part.is_one_way_link() && fit.score >= kLeastScore) pick.links.push_back(fit.part);
    const auto same = [&](const Fit& named) { return is_same_cable(named.part, fit.part); };
    if (may_rival && !same(pick.best) && std::ranges::none_of(pick.rivals, same)) pick.rivals.push_back(fit);
  }

  const Evidence& evidence_;
  const Topology& topology_;
  Symptom symptom_;
  std::vector<Sighting> sightings_;
  std::vector<Id> nodes_;  // by port; 0 for a node's only one
  std::unordered_map<Part, std::vector<std::uint32_t>, PartHash>
      through_;  // only parts that a bad flow passes
  std::vector<Step> steps_;
  std::vector<paths::Spell> spells_;
  std::vector<std::uint32_t> bad_sent_;  // by each flow through a part
  std::vector<std::uint32_t> good_sent_;
};

}  // namespace

std::pair<Id, Id> ends_of(const Part& link, const Topology& topology) {
  if (link.kind == Part::link_into) return {topology.feeder_of(link.one), topology.switch_of(link.one)};
  return {link.one, link.other != 0 ? link.other : topology.unreached_neighbour(link.one)};
}

std::vector<Pick> search(const Evidence& evidence, const Topology& topology, Symptom symptom) {
  Search search(evidence, topology, symptom);
  std::vector<Pick> picks;
  for (std::optional<Pick> pick; picks.size() < kMostPicks && (pick = search.next());)
    picks.push_back(std::move(*pick));
  return picks;
}

}  // namespace rdmawatch::localise
