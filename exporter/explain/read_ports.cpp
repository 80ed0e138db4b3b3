#include <algorithm>
#include <utility>

#include "exporter/explain/paste.h"
#include "probes/base/text.h"
#include "probes/ceiling/names.h"
#include "probes/host/roce_mtu.h"

namespace rdmawatch::explain {
namespace {

std::string name_from(std::string_view text) {
  std::string name(text.substr(0, 64));
  std::erase_if(name, [](char c) { return c == '\'' || c == '"'; });
  return printable(trim(name));
}

// A port as a tool prints it. Its rate can be worked out only once its link layer is known.
struct Printed {
  Port port;
  std::optional<int> lanes;
  std::optional<double> lane_gbps;
  bool fdr10 = false;
  std::optional<double> total_gbps;
  std::optional<int> netdev_mtu;
};

// ibstat prints the signalling rate up to FDR, and the data rate after that.
Bandwidth infiniband_total(double gbps) {
  const auto lane = gbps < 100 && gbps != 50 && gbps != 25 ? ceiling::lane_rate(gbps / 4) : std::nullopt;
  return lane ? *lane * 4 : Bandwidth::from_gbps(gbps);
}

Port finished(Printed printed) {
  Port& port = printed.port;
  const bool ethernet = port.layer == LinkLayer::ethernet;
  if (printed.lanes && printed.lane_gbps) printed.total_gbps = *printed.lanes * *printed.lane_gbps;
  if (!port.rate && printed.total_gbps > 0 && printed.total_gbps < 1e5) {
    if (ethernet || printed.fdr10) {
      port.rate = Bandwidth::from_gbps(*printed.total_gbps);
    } else if (!printed.lane_gbps) {
      port.rate = infiniband_total(*printed.total_gbps);
    } else if (const auto lane = ceiling::lane_rate(*printed.lane_gbps); lane && printed.lanes) {
      port.rate = *lane * *printed.lanes;
    }
  }
  // The rate that a software device claims means nothing.
  if (port.device.starts_with("rxe") || port.device.starts_with("siw")) port.rate.reset();
  if (ethernet && printed.netdev_mtu) port.mtu = host::roce_mtu(*printed.netdev_mtu);
  return std::move(port);
}

// "4x 14.0625 gbps", in either order and with either part missing.
void take_width_and_speed(std::string_view text, std::optional<int>& lanes, std::optional<double>& gbps) {
  for (const std::string_view word : split(text, ' ')) {
    if (word.find('x') != std::string_view::npos && leading_integer(word) > 0 &&
        leading_integer(word) <= 12) {
      lanes = leading_integer(word);
    } else if (const auto speed = leading_number(word)) {
      gbps = speed;
    }
  }
}

class PortReader {
 public:
  explicit PortReader(std::vector<Port>& ports) : ports_(ports) {}

  void read(const Line& line) {
    if (line.has("==(") || (line.has("gbps") && line.has("linkup"))) {
      iblinkinfo(line);
    } else if (!heading(line)) {
      verbs_field(line);
      mlnx_tune_field(line);
    }
  }

  void finish() {
    if (open_) ports_.push_back(finished(*std::exchange(open_, std::nullopt)));
  }

 private:
  Printed& start(std::string_view tool, std::optional<int> port_number) {
    finish();
    return open_.emplace(Printed{Port{std::string(tool), device_, port_number, address_}});
  }

  void set_device(std::string_view tool, std::string_view name) {
    finish();
    tool_ = tool;
    device_ = name_from(name);
    address_.clear();
  }

  bool heading(const Line& line) {
    if (const auto name = line.value_of("hca_id")) {
      set_device("ibv_devinfo", *name);
    } else if (line.text.starts_with("ca '")) {
      set_device("ibstat", line.after("ca "));
    } else if (const auto node = line.value_of("ca")) {
      set_device("iblinkinfo", node->substr(0, node->rfind(':')));
    } else if (line.text.starts_with("switch") && line.has("0x")) {
      set_device("iblinkinfo", "");
    } else if (line.text.starts_with("infiniband device '")) {
      set_device("ibstatus", first_word(line.after("device")));
      start(tool_, leading_integer(line.after("' port")));
    } else if (line.has("device status on pci")) {
      set_device("mlnx_tune", "");
      address_ = pci_address(first_word(line.after("on pci"))).value_or("");
    } else if (line.has(" (port ") && line.text.ends_with(") status")) {
      start("mlnx_tune", leading_integer(line.after("(port"))).port.device = name_from(first_word(line.text));
    } else if (const auto port = line.value_of("port"); port && number(*port) && tool_ == "ibv_devinfo") {
      start(tool_, leading_integer(*port));
    } else if (line.text.starts_with("port ") && line.text.ends_with(':') && tool_ == "ibstat") {
      start(tool_, leading_integer(line.after("port")));
    } else {
      return false;
    }
    return true;
  }

  // Output that went through grep has no headings, so a field can start a port.
  Printed& devinfo(bool repeated) { return open_ && !repeated ? *open_ : start("ibv_devinfo", std::nullopt); }

  void verbs_field(const Line& line) {
    if (const auto mtu = line.value_of("active_mtu")) {
      const auto size = leading_integer(*mtu);
      Port& port = devinfo(open_ && open_->port.mtu).port;
      if (is_power_of_two_in(size.value_or(0), 256, ceiling::kLargestMtu)) port.mtu = size;
    } else if (const auto width = line.value_of("active_width")) {
      std::optional<double> unused;
      take_width_and_speed(first_word(*width), devinfo(open_ && open_->lanes).lanes, unused);
    } else if (const auto speed = line.value_of("active_speed")) {
      Printed& printed = devinfo(open_ && open_->lane_gbps);
      printed.lane_gbps = leading_number(*speed);
      printed.fdr10 = speed->ends_with("(8)");  // QDR's code is 4
    }
    if (!open_) return;
    Port& port = open_->port;
    if (const auto state = line.value_of("state")) port.down = state->find("down") != std::string_view::npos;
    if (const auto layer =
            line.text.starts_with("link_") ? line.value_of("link_layer") : line.value_of("link layer")) {
      port.layer = layer->starts_with("eth") ? LinkLayer::ethernet : LinkLayer::infiniband;
    }
    if (const auto rate = line.value_of("rate")) {
      open_->total_gbps = leading_number(*rate);
      open_->fdr10 = line.has("fdr10");
      take_named_lanes(line);
    }
  }

  // ibstatus: "100 gb/sec (2x hdr)".
  void take_named_lanes(const Line& line) {
    const std::string_view name = line.after("(");
    const auto lanes = leading_integer(name);
    if (!name.ends_with(')') || !open_->total_gbps || lanes.value_or(0) == 0) return;
    open_->lanes = lanes;
    open_->lane_gbps = *open_->total_gbps / *lanes;
  }

  void mlnx_tune_field(const Line& line) {
    const auto link = line.text.starts_with("speed ") ? ceiling::parse_link(line.after("speed")) : error("");
    if (!open_ || open_->port.tool != "mlnx_tune") {
      if (!link || link->layer == LinkLayer::unknown) return;
      start("mlnx_tune", std::nullopt);
    }
    Port& port = open_->port;
    if (line.text == "link type eth") port.layer = LinkLayer::ethernet;
    if (line.text == "link type ib") port.layer = LinkLayer::infiniband;
    if (line.has("link status down")) port.down = true;
    if (line.text.starts_with("mtu ") && !line.has(":"))
      open_->netdev_mtu = leading_integer(line.after("mtu"));
    if (link) port.rate = link->rate;
    if (link && link->layer != LinkLayer::unknown) port.layer = link->layer;
  }

  // `3 1[ ] ==( 4x 10.0 gbps active/ linkup)==> 2 17[ ] "node hca-1" ( could be 14.0625 gbps)`
  void iblinkinfo(const Line& line) {
    if (!line.has("linkup")) return;  // a switch has many unused ports
    const std::string_view state = line.has("==(") ? line.after("==(") : line.text;
    Printed& printed = start("iblinkinfo", std::nullopt);
    take_width_and_speed(state.substr(0, state.find("gbps")), printed.lanes, printed.lane_gbps);
    printed.port.layer = LinkLayer::infiniband;
    printed.fdr10 = state.substr(0, state.find("linkup")).find("fdr10") != std::string_view::npos;
    printed.port.maybe_fdr10 = printed.lane_gbps == 10 && !printed.fdr10;
    // Under a switch, or with --line, the first quoted name is that of the node.
    if (const std::string_view quoted = line.after("\""); tool_ != "iblinkinfo" || device_.empty()) {
      printed.port.device = name_from(quoted.substr(0, quoted.find('"')));
    }
    if (line.has("could be")) {
      Printed better = printed;
      take_width_and_speed(line.after("could be"), better.lanes, better.lane_gbps);
      const bool to_fdr10 = line.after("could be").find("fdr10") != std::string_view::npos;
      better.fdr10 = to_fdr10 || (printed.fdr10 && better.lane_gbps == printed.lane_gbps);
      printed.port.could_be = finished(better).rate;
    }
    finish();
  }

  std::vector<Port>& ports_;
  std::optional<Printed> open_;
  std::string tool_;
  std::string device_;
  std::string address_;
};

}  // namespace

void read_ports(std::span<const Line> lines, Paste& paste) {
  PortReader reader(paste.ports);
  for (const Line& line : lines) {
    reader.read(line);
    if (paste.items() > kMostItems) return;
  }
  reader.finish();
}

}  // namespace rdmawatch::explain
