#pragma once

#include <deque>

#include "tests/exporter/node/schedule/rig.h"

namespace rdmawatch::schedule {

// Nodes "node0", "node1"... at 192.0.2.0 and up, each with one InfiniBand port on rail 0.
class Fleet {
 public:
  Fleet(Clock& time, int size) : fake(time, models(size)) {
    Settings settings;
    for (int index = 0; index < size; ++index)
      settings.peers.sources.hosts.push_back({ip_of(index), peer::kDefaultPort});
    for (int index = 0; index < size; ++index) {
      settings.node = "node" + std::to_string(index);
      settings.ports = {{.device = port_of(index).device, .rail = "0"}};
      const Network network{
          .connect = [this](const http::Address& address) { return transport_to(address.host); },
          .own_addresses = [index] { return std::vector{ip_of(index)}; }};
      test::Node& node =
          nodes.emplace_back(fake, time, std::vector{port_of(index).device}, settings, network);
      by_host[ip_of(index)] = &node;
      probers.emplace_back(node.context, port_of(index).device, index);
    }
  }

  static PortId port_of(int index) { return {"ib" + std::to_string(index), 1}; }
  static std::string ip_of(int index) { return "192.0.2." + std::to_string(index); }

  void refresh() {
    for (test::Node& node : nodes)
      node.context->mesh.refresh(node.context->describe(), node.context->settings.get()->peers, {});
  }

  void pass(test::FakeClock& clock, Duration length) {
    refresh();
    std::vector<test::Node*> watched;
    std::vector<CardProber*> probing;
    for (std::size_t index = 0; index < nodes.size(); ++index) {
      watched.push_back(&nodes[index]);
      probing.push_back(&probers[index]);
    }
    test::pass_time(clock, length, watched, probing);
  }

  ProbeSeries first_to_second(Probe probe) { return nodes[0].series(probe, port_of(0), "node1"); }
  PeerOverview overview() { return nodes[0].context->mesh.view()->overview; }

  test::FakeVerbs fake;
  std::deque<test::Node> nodes;
  std::deque<CardProber> probers;
  std::map<std::string, test::Node*> by_host;

 private:
  static std::vector<test::FakeDevice> models(int size) {
    std::vector<test::FakeDevice> devices;
    devices.reserve(size);
    for (int index = 0; index < size; ++index) {
      devices.push_back({.name = port_of(index).device,
                         .ports = {{.lid = static_cast<std::uint16_t>(index + 1)}},
                         .per_message = std::chrono::microseconds(10)});
    }
    return devices;
  }

  peer::Transport transport_to(const std::string& host) {
    return [this, host](const http::Request& request, const http::RequestLimits&) -> Result<http::Response> {
      if (!by_host.contains(host)) return error("connection refused");
      return by_host.at(host)->responder.handle(request);
    };
  }
};

class Peers : public testing::Test {
 protected:
  test::FakeClock clock;
  Fleet pair{clock, 2};
};

}  // namespace rdmawatch::schedule
