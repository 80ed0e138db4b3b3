#include "probes/active/peer/responder.h"

#include <fmt/format.h>

#include <algorithm>

#include "probes/active/peer/responder_session.h"
#include "probes/common/base/log.h"
#include "probes/common/base/random.h"

namespace rdmawatch::peer {

namespace {

Attempt<void> check_limits(const OpenRequest& request, const Limits& limits) {
  constexpr std::size_t kLargestPing = 64;
  const traffic::Layout& layout = request.layout;
  const auto refuse = [](std::string why) { return fail(Reason::declined, std::move(why)); };
  if (layout.size == 0 || layout.stride < layout.size || layout.slots == 0 || request.offers.empty()) {
    return fail(Reason::protocol, "the request has no port, or an empty or overlapping buffer");
  }
  if (request.offers.size() > limits.ports)
    return refuse(fmt::format("a session may use {} ports at most", limits.ports));
  if (layout.bytes() >
      limits.buffer_bytes / request.offers.size() / (request.load && request.load->workload.duplex ? 2 : 1)) {
    return refuse(fmt::format("a session's buffers may take {} at most", format_size(limits.buffer_bytes)));
  }
  if (request.lease > limits.lease)
    return refuse("a session may last " + format_duration(limits.lease) + " at most");
  for (const Offer& offer : request.offers) {
    const std::size_t pairs = offer.caller.queue_pairs.size();
    if (pairs == 0 || pairs > limits.queue_pairs) {
      return refuse(fmt::format("a session may have 1 to {} queue pairs on a port", limits.queue_pairs));
    }
    if (request.standing == true &&
        (request.bulk || request.load || request.test || request.offers.size() > 1))
      return refuse("only a latency probe of one port may have a standing session");
    if (!request.bulk && (pairs > 1 || layout.bytes() > kLargestPing)) {
      return refuse(
          fmt::format("only one queue pair and {} bytes may pass as a latency probe", kLargestPing));
    }
  }
  return {};
}

// The workload for the target of one offer. A passive target need not know how the caller posts.
Attempt<traffic::Workload> target_workload(const OpenRequest& request, const Offer& offer,
                                           bool can_be_active) {
  traffic::Workload asked = request.load ? request.load->workload : traffic::Workload{};
  asked.operation = request.operation;
  asked.size = request.layout.size;
  asked.queue_pairs = static_cast<std::uint32_t>(offer.caller.queue_pairs.size());
  // The first EFA cards can neither read nor write, so their probes send.
  const bool probe_on_efa = !request.load && request.standing != true &&
                            offer.caller.port.link_layer == LinkLayer::unknown &&
                            request.layout.slots % asked.queue_pairs == 0;
  if (!asked.needs_active_target() || probe_on_efa)
    return traffic::Workload{asked.operation, asked.size, asked.queue_pairs};
  if (!can_be_active) return fail(Reason::declined, std::string(kPassivePeer));
  if (const auto valid = traffic::validate(asked); !valid) return fail(Reason::protocol, valid.error());
  const traffic::Layout own = traffic::layout_for(asked);
  if (asked.depth > traffic::kDeepestQueue || own.stride != request.layout.stride ||
      own.slots != request.layout.slots) {
    return fail(Reason::protocol, "the depth is too great, or the buffer does not fit the workload");
  }
  return asked;
}

tl::unexpected<Failure> unknown_session() {
  return fail(Reason::declined, "the session is unknown; its lease ran out, or the peer restarted");
}

http::Response json_response(int status, std::string body) {
  return {status, {{"content-type", "application/json"}}, std::move(body)};
}

}  // namespace

Responder::Responder(std::shared_ptr<PortOwner> owner, std::shared_ptr<const Keyring> keyring,
                     verbs::Library& library, Clock& clock, const Limits& limits, LoadFactory take_load,
                     Dial dial)
    : owner_(std::move(owner)),
      keyring_(std::move(keyring)),
      library_(library),
      clock_(clock),
      limits_(limits),
      take_load_(std::move(take_load)),
      guard_(clock),
      tester_({owner_, keyring_, library, clock, std::move(dial), tracer_}),
      counts_(std::make_shared<SessionCounts>()),
      standing_counts_(std::make_shared<SessionCounts>()) {}

Responder::~Responder() = default;

http::Response Responder::handle(const http::Request& request) {
  if (request.method != "POST" || !request.path.starts_with("/v1/")) {
    return json_response(404,
                         encode(Failure{Reason::protocol, "this responder speaks version 1: POST to /v1/"}));
  }
  http::Response response;
  if (keyring_->is_genuine(request) && guard_.is_new(request)) {
    auto body = dispatch(request);
    response = body
                   ? json_response(200, std::move(*body))
                   : json_response(body.error().reason == Reason::protocol ? 400 : 409, encode(body.error()));
    keyring_->sign(response, request);
  } else {
    response =
        json_response(401, encode(Failure{Reason::authentication, "sign a new request with this ticket"}));
  }
  response.headers[kTicketHeader] = guard_.issue_ticket();
  return response;
}

Attempt<std::string> Responder::dispatch(const http::Request& request) {
  if (request.path == kDescribePath) {
    Description description = owner_->describe();
    description.features = features_offered(take_load_ != nullptr);
    if (owner_->answers_path_probes()) description.features->emplace_back(kPathsFeature);
    description.features->emplace_back(kTestFeature);
    return encode(description);
  }
  if (request.path == kOpenPath) {
    return decode<OpenRequest>(request.body)
        .and_then([this](const OpenRequest& body) { return open(body); })
        .map(encode<OpenReply>);
  }
  if (request.path == kClosePath) {
    return decode<CloseRequest>(request.body)
        .and_then([this](const CloseRequest& body) { return body.after ? renew(body) : close(body); })
        .map(encode<CloseReply>);
  }
  if (request.path == kPathsOpenPath) {
    return decode<PathOffer>(request.body)
        .and_then(std::bind_front(&Responder::open_paths, this))
        .map(encode<PathAnswer>);
  }
  if (request.path == kPathsReportPath) {
    return decode<PathQuery>(request.body)
        .and_then(std::bind_front(&Responder::report_paths, this))
        .map(encode<PathReport>);
  }
  if (request.path == kLookPath)
    return decode<LookRequest>(request.body)
        .map(std::bind_front(&Tester::look, &tester_))
        .map(encode<NodeState>);
  if (request.path == kOrderPath) {
    return decode<TestOrder>(request.body)
        .and_then(std::bind_front(&Tester::begin, &tester_))
        .map(encode<TestProgress>);
  }
  if (request.path == kPollPath) {
    return decode<TestPoll>(request.body)
        .and_then(std::bind_front(&Tester::poll, &tester_))
        .map(encode<TestProgress>);
  }
  return fail(Reason::protocol, "this responder has no such route");
}

Attempt<OpenReply> Responder::open(const OpenRequest& request) {
  RDMAWATCH_TRY(check_limits(request, limits_));
  if (request.test) RDMAWATCH_TRY(owner_->check_tests_allowed());
  auto session = std::make_shared<Session>();
  const bool loaded = request.load && take_load_;
  std::vector<PortId> ports;
  std::vector<traffic::Workload> workloads;
  for (const Offer& offer : request.offers) {
    auto workload = target_workload(request, offer, loaded);
    RDMAWATCH_TRY(workload);
    workloads.push_back(*workload);
    ports.push_back(offer.port);
    session->devices.insert(offer.port.device);
  }
  RDMAWATCH_TRY(enrol(*session));
  auto grant = owner_->admit(ports, request);
  RDMAWATCH_TRY(grant);
  session->grant = std::move(*grant);
  session->opened = clock_.now();
  session->expires = session->opened + request.lease;

  OpenReply reply{.session = random_token()};
  for (std::size_t index = 0; index < ports.size(); ++index) {
    const traffic::EndpointAddress& caller = request.offers[index].caller;
    traffic::Placement placement = session->grant->placement(index);
    if (request.test) placement.path.flow_label = request.test->label;
    const verbs::NumaPin pin(placement.numa_node);
    auto target = traffic::Endpoint::create(library_, placement, traffic::Role::target, workloads[index],
                                            request.layout);
    RDMAWATCH_TRY(target);
    AcceptedOffer answer{.target = target->address()};
    auto route = verbs::choose_route(answer.target.port, caller.port);
    RDMAWATCH_TRY(route);
    RDMAWATCH_TRY(target->connect(caller, *route));
    answer.target.port.gids = {route->local};
    answer.caller_gid_index = route->remote.index;
    answer.capacity = session->grant->capacity(index, route->mtu);
    if (placement.gpu) answer.memory = placement.gpu->name();
    reply.answers.push_back(std::move(answer));
    session->targets.push_back(std::move(*target));
  }
  if (request.standing == true && session->grant->placement(0).holder) {
    RDMAWATCH_TRY(let_stand(*session, session->grant->placement(0)));
    const std::stop_token lost = session->targets.front().open_port()->lost;
    session->standing_target.emplace(std::move(session->targets.front()), lost);
    session->targets.clear();
    session->grant.reset();
    reply.standing = true;
  }
  if (loaded) {
    session->load = take_load_(*request.load, session->targets);
    // Allow extra time: the caller may have other servers to set up before it first renews.
    session->expires = clock_.now() + 6 * kRenewal;
    reply.load_accepted = true;
  } else if (request.operation == traffic::Operation::send) {
    RDMAWATCH_TRY(session->keep_receiving(clock_));
  }
  const std::scoped_lock lock(mutex_);
  sessions_[reply.session] = std::move(session);
  return reply;
}

Attempt<void> Responder::enrol(Session& session) const {
  return session.enrol(counts_, limits_.sessions, limits_.sessions_per_device);
}

// Called only after the set-up, so that the tighter limit holds for threads that a stuck device blocks.
Attempt<void> Responder::let_stand(Session& session, traffic::Placement placement) const {
  session.leave();
  session.counts.reset();
  session.standing = std::move(placement);
  return session.enrol(standing_counts_, limits_.standing_sessions, limits_.standing_sessions_per_device);
}

Attempt<std::shared_ptr<Responder::Session>> Responder::find(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  const auto entry = sessions_.find(id);
  if (entry == sessions_.end()) return unknown_session();
  return entry->second;
}

// The caller still has the session, so its verbs objects are not freed under the lock.
void Responder::forget(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  sessions_.erase(id);
}

// The owner is asked at each renewal, so that a change of its settings ends the session.
Attempt<std::unique_ptr<Grant>> Responder::keep_standing(const std::string& id, Session& session) {
  auto grant = owner_->admit({session.standing->port}, {.bulk = false, .standing = true});
  if (grant && (*grant)->placement(0).path != session.standing->path)
    grant = fail(Reason::declined, "its settings for probes have changed");
  if (!grant) forget(id);
  const std::scoped_lock lock(mutex_);
  session.expires = clock_.now() + kStandingLease;
  return grant;
}

Attempt<PathAnswer> Responder::open_paths(const PathOffer& offer) {
  constexpr Duration kLongestBurst = std::chrono::seconds(15);
  if (!owner_->answers_path_probes()) return fail(Reason::declined, "path probes are turned off");
  const auto grant = owner_->admit({offer.offer.port}, {.bulk = false, .standing = offer.standing});
  RDMAWATCH_TRY(grant);
  const traffic::Placement placement = (*grant)->placement(0);
  auto session = std::make_shared<Session>();
  session->devices = {placement.port.device};
  RDMAWATCH_TRY(enrol(*session));
  auto started = PathResponder::start(library_, clock_, placement, offer);
  RDMAWATCH_TRY(started);
  session->paths = std::move(*started);
  if (placement.holder) {
    RDMAWATCH_TRY(let_stand(*session, placement));
  } else {
    owner_->expect_burst(placement.port);
  }
  session->expires = clock_.now() + kLongestBurst;
  PathAnswer answer = session->paths->answer();
  answer.session = random_token();
  const std::scoped_lock lock(mutex_);
  sessions_[answer.session] = std::move(session);
  return answer;
}

Attempt<PathReport> Responder::report_paths(const PathQuery& query) {
  const auto found = find(query.session);
  if (!found || !(*found)->paths) return unknown_session();
  Session& session = **found;
  if (session.standing) RDMAWATCH_TRY(keep_standing(query.session, session));
  auto report = owner_->answers_path_probes() ? session.paths->report(query, *tracer_)
                                              : fail(Reason::declined, "path probes are turned off");
  if (!report || !session.standing || query.last) forget(query.session);
  return report;
}

Attempt<CloseReply> Responder::renew(const CloseRequest& request) {
  const auto found = find(request.session);
  RDMAWATCH_TRY(found);
  Session& session = **found;
  if (session.standing_target) {
    const auto grant = keep_standing(request.session, session);
    RDMAWATCH_TRY(grant);
    auto reply = session.standing_target->use([&](const traffic::Endpoint& target) -> Attempt<CloseReply> {
      return CloseReply{target.data_intact(), (*grant)->finish(request.efforts)};
    });
    if (!reply) forget(request.session);
    return reply;
  }
  const std::scoped_lock lock(mutex_);
  if (!sessions_.contains(request.session)) return unknown_session();
  if (!session.load) return fail(Reason::declined, "this session cannot be renewed");
  session.expires = clock_.now() + std::min(*request.after, kRenewal);
  session.load->renew(request.efforts);
  return CloseReply{};
}

Attempt<CloseReply> Responder::close(const CloseRequest& request) {
  std::unique_lock lock(mutex_);
  const auto entry = sessions_.extract(request.session);
  lock.unlock();
  if (entry.empty() || entry.mapped()->paths) return unknown_session();
  Session& session = *entry.mapped();
  if (session.standing) return CloseReply{.data_intact = true};
  std::optional<LoadReport> report;
  if (session.load) {
    auto finished = session.load->finish(request.efforts);
    RDMAWATCH_TRY(finished);
    report = std::move(*finished);
    session.load.reset();
  }
  session.receiver = {};
  const bool intact = std::ranges::all_of(session.targets, &traffic::Endpoint::data_intact);
  std::vector<traffic::Effort> efforts = request.efforts;
  efforts.resize(session.targets.size());
  for (traffic::Effort& effort : efforts) effort.time = std::min(effort.time, clock_.now() - session.opened);
  session.targets.clear();
  return CloseReply{intact, session.grant->finish(efforts), std::move(report)};
}

void Responder::expire() {
  tester_.expire();
  const std::scoped_lock lock(mutex_);
  const TimePoint now = clock_.now();
  for (auto entry = sessions_.begin(); entry != sessions_.end();) {
    if (now < entry->second->expires) {
      ++entry;
      continue;
    }
    log::debug("a peer left its session open; ending it");
    auto session = std::move(entry->second);
    entry = sessions_.erase(entry);
    // Use a separate thread, because freeing verbs objects can block forever.
    const Worker reaper("reaper",
                        [session = std::move(session)](const std::stop_token&) mutable { session.reset(); });
  }
}

}  // namespace rdmawatch::peer
