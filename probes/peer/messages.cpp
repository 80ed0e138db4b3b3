#include "probes/peer/messages.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "probes/base/json_limits.h"
#include "probes/base/text.h"
#include "probes/host/subnet_names.h"

namespace rdmawatch::peer {
namespace {

using nlohmann::json;

// Each message lists its fields once, in fields(), for both the Writer and the Reader.

template <typename Enum>
using Names = std::initializer_list<std::pair<Enum, std::string_view>>;

const Names<LinkLayer> kLayers{{LinkLayer::unknown, "unknown"},
                               {LinkLayer::infiniband, "infiniband"},
                               {LinkLayer::ethernet, "ethernet"}};
const Names<verbs::GidType> kGidTypes{{verbs::GidType::infiniband, "infiniband"},
                                      {verbs::GidType::roce_v1, "roce_v1"},
                                      {verbs::GidType::roce_v2, "roce_v2"}};
const Names<traffic::Operation> kOperations{{traffic::Operation::write, "write"},
                                            {traffic::Operation::read, "read"},
                                            {traffic::Operation::send, "send"}};
const Names<traffic::Waiting> kWaitings{{traffic::Waiting::poll, "poll"},
                                        {traffic::Waiting::events, "events"},
                                        {traffic::Waiting::hybrid, "hybrid"}};

void fields(auto& io, PortId& id) {
  io("device", id.device);
  io("port", id.port);
}
void fields(auto& io, host::Setting& setting) {
  io("name", setting.name);
  io("value", setting.value);
}
void fields(auto& io, PortDescription& port) {
  fields(io, port.id);
  io.named("link_layer", port.link_layer, kLayers);
  io("active", port.active);
  io("fabric", port.fabric);
  io("rail", port.rail);
  io("addresses", port.addresses);
  io("board", port.board);
  io("settings", port.settings);
}
void fields(auto& io, Description& node) {
  io("node", node.node);
  io("instance", node.instance);
  io("group", node.group);
  io("ports", node.ports);
  io("features", node.features);
}
void fields(auto& io, verbs::Gid& gid) {
  io.named("type", gid.type, kGidTypes);
  std::string text = gid.text();
  io("gid", text);
  const auto bytes = verbs::parse_gid(text);
  if (!bytes) throw std::invalid_argument("gid is not an IPv6 address");
  gid.bytes = *bytes;
  io("index", gid.index);
}
void fields(auto& io, verbs::QueuePairAddress& pair) {
  io("number", pair.number);
  io("first_sequence", pair.first_sequence);
}
void fields(auto& io, traffic::EndpointAddress& end) {
  io.named("link_layer", end.port.link_layer, kLayers);
  io("lid", end.port.lid);
  io("needs_global_header", end.port.needs_global_header);
  io("gids", end.port.gids);
  io("mtu", end.port.mtu);
  io("read_depth", end.port.read_depth);
  io("queue_pairs", end.queue_pairs);
  io("buffer", end.buffer);
  io("key", end.key);
  const auto mtu = static_cast<unsigned>(end.port.mtu);
  if (mtu < 256 || mtu > 4096 || !std::has_single_bit(mtu))
    throw std::invalid_argument("mtu is not an RDMA MTU");
  if (end.port.read_depth < 1) throw std::invalid_argument("read_depth is 0");
}
void fields(auto& io, Offer& offer) {
  fields(io, offer.port);
  io("caller", offer.caller);
}
void fields(auto& io, LoadRequest& load) {
  io("caller", load.caller);
  io("depth", load.workload.depth);
  io("post_list", load.workload.post_list);
  io("signal_every", load.workload.signal_every);
  io("poll_batch", load.workload.poll_batch);
  io("inline", load.workload.inline_data);
  io("duplex", load.workload.duplex);
  io("split_completions", load.workload.split_completions);
  io.named("waiting", load.workload.waiting, kWaitings);
  io("moderation_count", load.workload.moderation.count);
  io("moderation_microseconds", load.workload.moderation.microseconds);
  io("bytes_per_second", load.workload.rate);
  io("warmup_seconds", load.timing.warmup);
  io("seconds", load.timing.duration);
  io("patience_seconds", load.timing.patience);
}
void fields(auto& io, PathOffer& offer) {
  io("labels", offer.plan.labels);
  io("sweeps", offer.plan.sweeps);
  io("token", offer.plan.token);
  io("connected", offer.plan.connected);
  io("queue_pairs", offer.queue_pairs);
}
void fields(auto& io, PathAnswer& answer) {
  io("queue_pairs", answer.queue_pairs);
  io("problem", answer.problem);
}
void fields(auto& io, FlowTrace& trace) {
  io("label", trace.label);
  io("hops", trace.hops);
  constexpr std::size_t kMostHops = 16;
  if (trace.hops.size() > kMostHops ||
      std::ranges::any_of(trace.hops, [](const std::string& hop) { return hop.size() > host::kLongestHop; }))
    throw std::invalid_argument("hops is not a trace");
}
void fields(auto& io, PathReport& report) {
  io("missing", report.echoes.missing);
  io("held_nanoseconds", report.echoes.held_nanoseconds);
  io("traces", report.traces);
}
void fields(auto& io, OpenRequest& request) {
  io.named("operation", request.operation, kOperations);
  io("size", request.layout.size);
  io("stride", request.layout.stride);
  io("slots", request.layout.slots);
  io("seed", request.layout.seed);
  io("bulk", request.bulk);
  io("lease_seconds", request.lease);
  io("offers", request.offers);
  io("load", request.load);
  io("on_demand", request.on_demand);
  io("paths", request.paths);
}
void fields(auto& io, AcceptedOffer& answer) {
  io("target", answer.target);
  io("caller_gid_index", answer.caller_gid_index);
  io("wire_bytes_per_second", answer.capacity.wire);
  io("pcie_send_bytes_per_second", answer.capacity.pcie_send);
  io("pcie_receive_bytes_per_second", answer.capacity.pcie_receive);
  io("pcie_both_bytes_per_second", answer.capacity.pcie_both);
  io("memory", answer.memory);
}
void fields(auto& io, OpenReply& reply) {
  io("session", reply.session);
  io("answers", reply.answers);
  io("load_accepted", reply.load_accepted);
  io("paths", reply.paths);
}
void fields(auto& io, traffic::Effort& effort) {
  io("messages", effort.messages);
  io("bytes", effort.bytes);
  io("seconds", effort.time);
}
void fields(auto& io, CloseRequest& request) {
  io("session", request.session);
  io("efforts", request.efforts);
  io("after_seconds", request.after);
  io("trace", request.trace);
}
void fields(auto& io, LoadReport& report) {
  io("posted", report.posted);
  io("cpu_seconds", report.cost.cpu);
  io("context_switches", report.cost.context_switches);
  io("polls", report.cost.polls);
  io("empty_polls", report.cost.empty_polls);
  io("events", report.cost.events);
}
void fields(auto& io, CounterRise& rise) {
  io("loss", rise.loss);
  io("discards", rise.discards);
  io("pause_seconds", rise.pause_seconds);
}
void fields(auto& io, CloseReply& reply) {
  io("data_intact", reply.data_intact);
  io("crowded", reply.interference.during);
  io("disturbed", reply.interference.after);
  io("counters", reply.interference.counters);
  io("load", reply.load);
  io("paths", reply.paths);
}
void fields(auto& io, Failure& failure) {
  std::string reason(name_of(failure.reason));
  io("reason", reason);
  io("detail", failure.detail);
  // A later version may have more reasons to say no.
  failure.reason = reason_named(reason).value_or(Reason::declined);
}

template <typename T>
concept Optional = requires(T value) { value.has_value(); };
template <typename T>
concept List = requires(T value) { value.emplace_back(); };

struct Writer {
  json object = json::object();

  template <typename T>
  static json write(T& value) {
    if constexpr (std::is_arithmetic_v<T> || std::is_same_v<T, std::string>) {
      return value;
    } else if constexpr (std::is_same_v<T, Duration>) {
      return to_seconds(value);
    } else if constexpr (std::is_same_v<T, Bandwidth>) {
      return value.bytes_per_second();
    } else if constexpr (List<T>) {
      json list = json::array();
      for (auto& item : value) list.push_back(write(item));
      return list;
    } else {
      Writer writer;
      fields(writer, value);
      return std::move(writer.object);
    }
  }

  template <typename T>
  void operator()(const char* name, T& value) {
    if constexpr (!Optional<T>) {
      object[name] = write(value);
    } else if (value) {
      object[name] = write(*value);
    }
  }

  template <typename Enum>
  void named(const char* name, Enum value, Names<Enum> names) {
    object[name] = std::ranges::find(names, value, &std::pair<Enum, std::string_view>::first)->second;
  }
};

// An enum value of a later version. That is no fault of the message.
struct UnknownName : std::runtime_error {
  using runtime_error::runtime_error;
};

// Each of these is one choice among several, so the rest of its list is of use without it.
template <typename T>
concept Dispensable = std::is_same_v<T, PortDescription> || std::is_same_v<T, verbs::Gid>;

// Throws UnknownName, std::invalid_argument or json::exception; decode() turns each into a value.
struct Reader {
  static constexpr std::size_t kLongestText = 1024;
  const json& object;

  static double amount(const json& source, const char* name, double most) {
    const double value = source.is_number() ? source.get<double>() : -1;
    if (value < 0 || value > most)
      throw std::invalid_argument(fmt::format("{} is not a number from 0 to {}", name, most));
    return value;
  }

  template <typename T>
  static void read(const json& source, const char* name, T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = source.get<bool>();
    } else if constexpr (std::is_integral_v<T>) {
      if (!source.is_number_unsigned() || !std::in_range<T>(source.get<std::uint64_t>())) {
        throw std::invalid_argument(
            fmt::format("{} is not a whole number from 0 to {}", name, std::numeric_limits<T>::max()));
      }
      value = source.get<T>();
    } else if constexpr (std::is_same_v<T, double>) {
      value = amount(source, name, 1e20);
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = printable(std::string_view(source.get_ref<const std::string&>()).substr(0, kLongestText));
    } else if constexpr (std::is_same_v<T, Duration>) {
      value = from_seconds(amount(source, name, 1e8));
    } else if constexpr (std::is_same_v<T, Bandwidth>) {
      value = Bandwidth::from_bytes_per_second(amount(source, name, 1e15));
    } else if constexpr (List<T>) {
      for (const json& item : source.get_ref<const json::array_t&>()) {
        try {
          read(item, name, value.emplace_back());
        } catch (const UnknownName&) {
          if (!Dispensable<typename T::value_type>) throw;
          value.pop_back();
        }
      }
    } else {
      const Reader reader{source};
      fields(reader, value);
    }
  }

  template <typename T>
  void operator()(const char* name, T& value) const {
    if constexpr (!Optional<T>) {
      read(object.at(name), name, value);
    } else if (object.contains(name)) {
      read(object.at(name), name, value.emplace());
    }
  }

  template <typename Enum>
  void named(const char* name, Enum& value, Names<Enum> names) const {
    const auto text = object.at(name).get<std::string>();
    const auto* found = std::ranges::find(names, text, &std::pair<Enum, std::string_view>::second);
    if (found == names.end()) throw UnknownName(fmt::format("{} {} is unknown", name, quote(text)));
    value = found->first;
  }
};

}  // namespace

template <typename Message>
std::string encode(const Message& message) {
  Message copy = message;
  return Writer::write(copy).dump(-1, ' ', false, json::error_handler_t::replace);
}

template <typename Message>
Attempt<Message> decode(std::string_view text) {
  const auto malformed = [](std::string_view why) {
    return fail(Reason::protocol, "a peer message is malformed: " + quote(why));
  };
  if (const auto within = check_json_limits(text, kLargestMessage / 4); !within)
    return malformed(within.error());
  try {
    Message message;
    Reader::read(json::parse(text), "the message", message);
    return message;
  } catch (const UnknownName& unknown) {
    return fail(Reason::declined, std::string(unknown.what()) + "; run the same version at both ends");
  } catch (const std::exception& failure) {
    return malformed(failure.what());
  }
}

template std::string encode(const Description&);
template std::string encode(const OpenRequest&);
template std::string encode(const OpenReply&);
template std::string encode(const CloseRequest&);
template std::string encode(const CloseReply&);
template std::string encode(const Failure&);
template Attempt<Description> decode(std::string_view);
template Attempt<OpenRequest> decode(std::string_view);
template Attempt<OpenReply> decode(std::string_view);
template Attempt<CloseRequest> decode(std::string_view);
template Attempt<CloseReply> decode(std::string_view);
template Attempt<Failure> decode(std::string_view);

}  // namespace rdmawatch::peer
