#include "probes/traffic/loopback.h"

#include "probes/traffic/engine.h"

namespace rdmawatch::traffic {
namespace {

struct Loops {
  std::vector<Endpoint> targets;
  // Destroyed first, so that nothing in flight finds its target gone and counts as an error.
  std::vector<Endpoint> initiators;
};

Attempt<void> add_loop(Loops& loops, verbs::Library& library, const Placement& port,
                       const Workload& workload) {
  auto initiator = Endpoint::create(library, port, Role::initiator, workload, layout_for(workload));
  RDMAWATCH_TRY(initiator);
  auto target = initiator->create_target();
  RDMAWATCH_TRY(target);
  const EndpointAddress near = initiator->address();
  auto route = verbs::choose_route(near.port, near.port);
  RDMAWATCH_TRY(route);
  RDMAWATCH_TRY(target->connect(near, *route));
  RDMAWATCH_TRY(initiator->connect(target->address(), *route));
  loops.initiators.push_back(std::move(*initiator));
  loops.targets.push_back(std::move(*target));
  return {};
}

}  // namespace

Run run_loopback(const Context& context, std::span<const Placement> ports, const Workload& workload,
                 const Timing& timing) {
  const verbs::NumaPin pin(ports.front().numa_node);
  Loops loops;
  for (const Placement& port : ports) {
    if (auto added = add_loop(loops, context.library, port, workload); !added) {
      return {tl::unexpected(added.error())};
    }
  }
  Run run = drive(loops.initiators, timing, context.clock, context.stop);
  for (const Endpoint& target : loops.targets) {
    if (run.measurement && !target.data_intact()) {
      run.measurement = fail(Reason::data_mismatch,
                             target.port().name() + ": the data that was written is not what was sent");
    }
  }
  return run;
}

}  // namespace rdmawatch::traffic
