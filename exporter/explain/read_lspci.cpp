#include <fmt/format.h>

#include <algorithm>

#include "exporter/explain/printed.h"
#include "probes/base/text.h"

namespace rdmawatch::explain {
namespace {

// One block of lspci's output.
struct Function {
  std::string description;  // empty if the block's first line was not pasted
  host::PcieFunction end;
  host::PcieLinkState current;
  std::optional<int> secondary_bus;
};

class FunctionReader {
 public:
  std::vector<Function> functions;
  bool denied = false;

  void read(const Line& line) {
    const std::string_view word = first_word(line.text);
    if (const auto address = pci_address(word); address && line.has(": ")) {
      start(*address).description = line.after(word);
    } else if (line.has("lspci")) {
      // What follows a command is not about the device that came before it.
      open_ = false;
      asked_for_ = pci_address(first_word(line.after(" -s"))).value_or("");
    } else {
      field(line);
    }
  }

 private:
  Function& start(const std::string& address) {
    open_ = true;
    return functions.emplace_back(Function{.end = {.address = address}});
  }

  // Output that went through grep has no first lines, so a repeated field starts the next function.
  Function& current(bool repeated = false) {
    return open_ && !repeated ? functions.back() : start(open_ ? "" : asked_for_);
  }

  void field(const Line& line) {
    denied |= line.has("<access denied>");
    if (line.value_of("lnkcap")) {
      host::PcieLinkState link;
      take_link(line, link);
      if (ceiling::valid(link)) current(current().end.capable.has_value()).end.capable = link;
    } else if (line.value_of("lnksta")) {
      take_link(line, current(ceiling::valid(current().current)).current);
    } else if (line.has("maxreadreq")) {
      Function& function = current(current().end.mrrs.has_value());
      take_size(line, "maxpayload", function.end.mps);
      take_size(line, "maxreadreq", function.end.mrrs);
    } else if (line.value_of("bus") && open_) {
      current().secondary_bus = parse_integer<int>(line.after("secondary=").substr(0, 2), 16);
    }
  }

  bool open_ = false;
  std::string asked_for_;
};

bool is_adapter(const Function& function) {
  const std::string& text = function.description;
  if (function.secondary_bus) return false;
  // lspci -n prints the class as a number.
  return text.empty() || text.starts_with("02") || text.starts_with("0c06") ||
         mentions(text.substr(0, text.find(':')), {"infiniband", "ethernet", "network", "fabric"});
}

// "[connectx-5 ex]" at the end of lspci's line, or else all that follows the class.
std::string model_of(std::string_view description) {
  description = description.substr(0, description.find(" (rev"));
  if (const auto colon = description.find(": "); colon != std::string_view::npos) {
    description.remove_prefix(colon + 2);
  }
  if (const auto at = description.find("family ["); at != std::string_view::npos) {
    description.remove_prefix(at + 8);
    description = description.substr(0, description.find(']'));
  }
  return printable(description.substr(0, 60));
}

// "3b" of "3b:00.0"; a domain stays in front.
std::string bus_of(const std::string& address) { return address.substr(0, address.rfind(':')); }

using Bridges = std::map<std::string, const Function*>;  // by the bus behind them

Bridges bridges_in(const std::vector<Function>& functions) {
  Bridges bridges;
  for (const Function& function : functions) {
    const std::string bus = bus_of(function.end.address);
    if (!function.secondary_bus || bus.size() < 2) continue;
    bridges[fmt::format("{}{:02x}", bus.substr(0, bus.size() - 2), *function.secondary_bus)] = &function;
  }
  return bridges;
}

// Going up, a link's lower end is the card or a switch's upstream port, and its upper end is the next bridge.
Result<host::PcieReading> path_from(const Function& card, const Bridges& bridges) {
  const auto above = [&bridges](const Function* function) -> const Function* {
    const auto found = function ? bridges.find(bus_of(function->end.address)) : bridges.end();
    return found == bridges.end() ? nullptr : found->second;
  };
  host::PcieReading reading{.address = card.end.address};
  for (const Function* lower = &card; lower != nullptr; lower = above(above(lower))) {
    if (std::ssize(reading.links) * 2 > kDeepestNesting) {
      return error(
          fmt::format("the bridges above {} loop or nest over {} deep; paste one host's lspci at a time",
                      card.end.address, kDeepestNesting));
    }
    host::PcieLink& link = reading.links.emplace_back(host::PcieLink{.lower = lower->end});
    if (ceiling::valid(lower->current)) link.current = lower->current;
    if (const Function* upper = above(lower)) {
      link.upper = upper->end;
      reading.emulated_bridges |= mentions(upper->description, {"qemu", "red hat", "vmware"});
    }
  }
  return reading;
}

}  // namespace

Result<void> read_lspci(std::span<const Line> lines, Paste& paste) {
  FunctionReader reader;
  for (const Line& line : lines) {
    reader.read(line);
    if (reader.functions.size() > kMostItems)
      return error(
          fmt::format("it lists over {} PCI functions; keep only the part about the adapter", kMostItems));
  }
  const Bridges bridges = bridges_in(reader.functions);
  const std::size_t before = paste.cards.size();
  for (const Function& function : reader.functions) {
    if (!is_adapter(function) || !ceiling::valid(function.current)) continue;
    auto reading = path_from(function, bridges);
    RDMAWATCH_TRY(reading);
    const bool rdma =
        function.description.empty() ||
        mentions(function.description, {"infiniband", "mellanox", "15b3:", "connectx", "netxtreme-e", "rdma",
                                        "e810", "chelsio", "fastlinq", "fabric", "pensando"});
    paste.cards.push_back(
        {"lspci", function.end.address, model_of(function.description), rdma, false, std::move(*reading)});
  }
  if (paste.cards.size() == before && !reader.functions.empty()) {
    paste.notes.emplace_back(reader.denied
                                 ? "lspci was not run as root, so it left out the link; paste sudo lspci -vv."
                                 : kNoPcieLink);
  }
  return {};
}

}  // namespace rdmawatch::explain
