#include "exporter/explain/choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "probes/base/text.h"
#include "probes/ceiling/capacity.h"

namespace rdmawatch::explain {
namespace {

// Below this, a fall in a sweep comes from inline limits and the like, not from bursts.
constexpr std::uint64_t kLeastBurst = 16384;

template <typename T>
std::vector<const T*> pointers(const std::vector<T>& items) {
  std::vector<const T*> result;
  result.reserve(items.size());
  for (const T& item : items) result.push_back(&item);
  return result;
}

// Keeps the items that pass, unless none does.
template <typename T, typename Test>
void prefer(std::vector<const T*>& items, Test passes) {
  if (std::ranges::any_of(items, [&](const T* item) { return passes(*item); })) {
    std::erase_if(items, [&](const T* item) { return !passes(*item); });
  }
}

std::string some_of(const std::set<std::string>& names) {
  constexpr std::size_t kMost = 8;
  const std::vector<std::string> first(
      names.begin(), std::next(names.begin(), std::ptrdiff_t(std::min(kMost, names.size()))));
  return fmt::format("{}{}", fmt::join(first, ", "), names.size() > kMost ? ", ..." : "");
}

bool is_named(const PastedPort& port, std::string_view name) {
  const auto words = split(port.device, ' ');
  return !name.empty() && (name == port.device || name == port.address || name == name_of(port) ||
                           std::ranges::find(words, name) != words.end());
}

bool is_named(const PastedCard& card, std::string_view name) { return !name.empty() && name == card.address; }
bool is_named(const Run& run, std::string_view name) {
  return !name.empty() && name.substr(0, name.find(':')) == run.device;
}

template <typename T>
bool asked_for(const Flags& flags, const T& item) {
  return std::ranges::any_of(flags.devices, [&](const std::string& name) { return is_named(item, name); });
}

// The server prints the client's last row again.
bool repeats(const Run& run, const Run& other) {
  const auto same = [&other](const Row& row) {
    return std::ranges::any_of(
        other.rows, [&row](const Row& each) { return each.size == row.size && each.rate == row.rate; });
  };
  return run.operation == other.operation && std::ranges::all_of(run.rows, same);
}

// Sizes are often tried in separate runs, so all runs of the same kind count.
std::optional<Collapse> collapse_in(const Run& run, const std::vector<const Run*>& runs) {
  const Row& largest = *std::ranges::max_element(run.rows, {}, &Row::size);
  std::vector<Row> rows;
  for (const Run* other : runs) {
    if (other->operation != run.operation || other->device != run.device || other->loopback != run.loopback ||
        other->bidirectional != run.bidirectional || other->dual_port != run.dual_port) {
      continue;
    }
    std::ranges::copy_if(other->rows, std::back_inserter(rows),
                         [&](const Row& row) { return row.size < largest.size; });
  }
  if (rows.empty() || largest.size < kLeastBurst) return std::nullopt;
  Collapse collapse{*std::ranges::max_element(rows, {}, &Row::rate), largest};
  const Bandwidth slow = collapse.fast.rate * kThresholds.collapse_share;
  if (largest.rate >= slow) return std::nullopt;
  for (const Row& row : rows) {
    if (row.size > collapse.fast.size && row.size < collapse.first_slow.size && row.rate < slow)
      collapse.first_slow = row;
  }
  return collapse;
}

const Row* headline(const Run& run, std::optional<std::uint64_t> size, bool collapsed) {
  const auto merit = [&](const Row& row) {
    const std::uint64_t rank = collapsed ? row.size : std::min(row.size, ceiling::kLargeMessage);
    return std::tuple(row.size == size, rank, row.rate);
  };
  return &*std::ranges::max_element(run.rows, {}, merit);
}

Bandwidth each_way(const RunChoice& choice) {
  return choice.row->rate * (choice.run->bidirectional ? 0.5 : 1);
}

ceiling::Pcie narrowest(const PastedCard& card) { return ceiling::path_of(card.reading).value().narrowest; }

}  // namespace

std::string name_of(const PastedPort& port) {
  if (port.device.empty()) return "the port";
  return port.numbered ? fmt::format("{}:{}", port.device, port.reading.number) : port.device;
}

std::string name_of(const PastedCard& card) {
  if (card.address.empty()) return "the card";
  return card.model.empty() ? card.address : fmt::format("{} ({})", card.address, card.model);
}

Result<void> check_devices(const Flags& flags, const Paste& paste) {
  for (const std::string& name : flags.devices) {
    const auto named = [&name](const auto& item) { return is_named(item, name); };
    if (std::ranges::any_of(paste.runs, named) || std::ranges::any_of(paste.ports, named) ||
        std::ranges::any_of(paste.cards, named) ||
        std::ranges::count(paste.counters, name, &Counters::netdev) > 0) {
      continue;
    }
    std::set<std::string> names;
    for (const Run& run : paste.runs) names.insert(run.device);
    for (const PastedPort& port : paste.ports) names.insert(port.device);
    for (const PastedCard& card : paste.cards) names.insert(card.address);
    for (const Counters& counters : paste.counters) names.insert(counters.netdev);
    names.erase("");
    return error(fmt::format("--device: the input has no {}; it names {}", quote(name),
                             names.empty() ? "no device" : some_of(names)));
  }
  return {};
}

Result<RunChoice> choose_run(const Flags& flags, const Paste& paste) {
  auto runs = pointers(paste.runs);
  prefer(runs, [&](const Run& run) { return asked_for(flags, run); });
  prefer(runs, [&](const Run& run) { return run.operation == flags.operation && flags.operation; });
  prefer(runs, [](const Run& run) { return !run.rows.empty(); });
  if (runs.empty()) return RunChoice{};
  if (runs.front()->rows.empty()) return RunChoice{runs.front()};

  std::ranges::sort(runs, {}, [](const Run* run) { return std::pair(-std::ssize(run->rows), run); });
  std::vector<RunChoice> choices;
  for (const Run* run : runs) {
    if (std::ranges::any_of(choices, [run](const RunChoice& kept) { return repeats(*run, *kept.run); }))
      continue;
    const auto collapse = collapse_in(*run, runs);
    choices.push_back({run, headline(*run, flags.size, collapse.has_value()), collapse});
  }
  RunChoice chosen = *std::ranges::min_element(choices, {}, [&](const RunChoice& choice) {
    const bool large = choice.row->size >= ceiling::kLargeMessage;
    return std::tuple(choice.row->size != flags.size, !choice.collapse, !large, each_way(choice));
  });
  if (flags.size && chosen.row->size != flags.size && !flags.measured) {
    return error(
        fmt::format("--size: perftest's output has no row for {}; pick one of its sizes, or add --measured",
                    format_size(*flags.size)));
  }
  for (const RunChoice& other : choices) {
    if (other.run == chosen.run) continue;
    chosen.others.push_back(
        fmt::format("{} {} at {}", format_size(other.row->size),
                    other.run->operation ? fmt::format("{}s", name_of(*other.run->operation)) : "messages",
                    format_bandwidth(each_way(other))));
  }
  return chosen;
}

PortChoice choose_port(const Flags& flags, const Paste& paste, const Run* run,
                       std::optional<Bandwidth> measured) {
  // Each tool has its own names for a port, so a name narrows only the tools that know it.
  std::map<std::string_view, std::vector<const PastedPort*>> by_tool;
  for (const PastedPort& port : paste.ports) by_tool[port.tool].push_back(&port);
  PortChoice choice;
  for (auto& [tool, ports] : by_tool) {
    prefer(ports, [&](const PastedPort& port) { return asked_for(flags, port); });
    if (run != nullptr) prefer(ports, [run](const PastedPort& port) { return is_named(port, run->device); });
    for (const PastedPort* port : ports) (port->down() ? choice.down : choice.active).push_back(port);
  }
  const LinkLayer layer = flags.link && flags.link->layer != LinkLayer::unknown ? flags.link->layer
                          : run != nullptr                                      ? run->layer
                                                                                : LinkLayer::unknown;
  if (layer != LinkLayer::unknown)
    prefer(choice.active, [layer](const PastedPort& port) { return port.reading.link_layer == layer; });
  if (choice.active.empty()) return choice;

  auto ports = choice.active;
  prefer(ports, [](const PastedPort& port) { return port.reading.rate.has_value(); });
  std::map<std::optional<Bandwidth>, const PastedPort*> kinds;
  for (const PastedPort* port : ports) kinds.emplace(port->reading.rate, port);
  if (flags.link)
    prefer(ports, [&](const PastedPort& port) { return port.reading.rate == flags.link->rate; });
  prefer(ports, [&](const PastedPort& port) {
    return port.reading.rate.value_or(Bandwidth()) * (port.maybe_fdr10 ? 1.25 : 1) >= measured;
  });
  choice.port =
      *std::ranges::min_element(ports, {}, [](const PastedPort* port) { return port->reading.rate; });
  if (kinds.size() > 1 && !flags.link) {
    std::set<std::string> names;
    for (const auto& [rate, port] : kinds) {
      names.insert(
          fmt::format("{} at {}", name_of(*port), ceiling::link_name({port->reading.link_layer, *rate})));
    }
    choice.doubt = {
        "--device",
        fmt::format("The ports differ ({}), and {} was taken. Pick one with --device, or give --link.",
                    some_of(names), name_of(*choice.port))};
  }

  ports = choice.active;
  prefer(ports, [](const PastedPort& port) { return port.reading.mtu.has_value(); });
  prefer(ports,
         [&](const PastedPort& port) { return port.reading.link_layer == choice.port->reading.link_layer; });
  prefer(ports, [&](const PastedPort& port) { return name_of(port) == name_of(*choice.port); });
  if (ports.front()->reading.mtu)
    choice.with_mtu =
        *std::ranges::min_element(ports, {}, [](const PastedPort* port) { return port->reading.mtu; });
  return choice;
}

CardChoice choose_card(const Flags& flags, const Paste& paste, const PastedPort* port,
                       std::optional<Bandwidth> wire, std::optional<Bandwidth> measured) {
  auto cards = pointers(paste.cards);
  prefer(cards, [&](const PastedCard& card) { return asked_for(flags, card); });
  prefer(cards, [](const PastedCard& card) { return card.rdma; });
  if (port != nullptr)
    prefer(cards, [port](const PastedCard& card) { return is_named(card, port->address); });
  // lspci says all that mlnx_tune does, and more.
  prefer(cards, [](const PastedCard& card) { return card.tool == "lspci" && !card.address.empty(); });
  if (cards.empty()) return {};

  CardChoice choice;
  std::set<std::string> seen;
  std::map<Bandwidth, const PastedCard*> kinds;
  const auto speed = [](const PastedCard* card) { return ceiling::pcie_ceiling(narrowest(*card)).expected; };
  for (const PastedCard* card : cards) {
    const std::string slot = card->address.substr(0, card->address.find('.'));
    if (seen.insert(fmt::format("{} {}", slot, speed(card).gbps())).second) choice.all.push_back(card);
    kinds.emplace(speed(card), card);
  }
  prefer(cards, [&](const PastedCard& card) {
    const host::PcieLink& own = card.reading.links.front();
    return ceiling::raw_rate(own.lower.capable.value_or(*own.current)) >= wire;
  });
  prefer(cards,
         [&](const PastedCard& card) { return ceiling::pcie_ceiling(narrowest(card)).bound >= measured; });
  choice.card = wire || measured ? *std::ranges::min_element(cards, {}, speed) : cards.front();
  if (kinds.size() > 1 && !flags.pcie) {
    std::set<std::string> names;
    for (const auto& [rate, card] : kinds) {
      names.insert(fmt::format("{} at {}", name_of(*card), ceiling::pcie_name(narrowest(*card).link)));
    }
    choice.doubt = {"--device",
                    fmt::format("The cards differ ({}), and {} was taken. Pick one with --device and its PCI "
                                "address, or give --pcie.",
                                some_of(names), choice.card->address.empty() ? "one" : choice.card->address)};
  }
  return choice;
}

}  // namespace rdmawatch::explain
