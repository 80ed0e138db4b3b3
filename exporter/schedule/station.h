#pragma once

#include "exporter/schedule/gate.h"
#include "exporter/schedule/mesh.h"
#include "exporter/schedule/results.h"
#include "probes/base/random.h"

namespace rdmawatch::schedule {

// What probes use from outside.
struct Surroundings {
  verbs::Library& library;
  Clock& clock;
  Readings readings;
  Network network;
  std::string lock_name = "rdmawatch/bulk-probe";
  int peer_port = peer::kDefaultPort;
};

// What all of a node's probing threads share. Each holds it by shared_ptr, since one may be stuck in a
// driver long after the rest have gone.
struct Station {
  Station(Surroundings given, Settings initial)
      : world(std::move(given)),
        settings(std::move(initial)),
        gate(settings, world.readings, world.clock, world.lock_name),
        mesh(world.network, keyring, world.clock, world.peer_port) {}

  peer::Description describe() const {
    return describe_host(world.readings.latest(), *settings.get(), instance);
  }

  const Surroundings world;
  const std::string instance = random_token();
  const std::shared_ptr<peer::Keyring> keyring = std::make_shared<peer::Keyring>();
  Current<Settings> settings;
  Gate gate;
  Mesh mesh;
  Results results;
};

}  // namespace rdmawatch::schedule
