#include "exporter/schedule/card_use.h"

#include <fmt/format.h>

#include <algorithm>

#include "probes/ceiling/capacity.h"

namespace rdmawatch::schedule {
namespace {

using host::Signal;

// A counter holds a probe's payload or does not: it depends on the direction and, in loopback, on the
// vendor. So the payload is taken off only if it fits.
double without_own(double counted, const traffic::Effort& own) {
  constexpr double kHeaders = 130;        // of a message, or of its acknowledgement
  constexpr double kPacketHeaders = 0.1;  // of the further packets of a large one, at MTU 1024
  const auto payload = static_cast<double>(own.bytes);
  const double overhead = static_cast<double>(own.messages) * kHeaders + payload * kPacketHeaders;
  return std::max(0.0, counted - overhead - (counted >= payload ? payload : 0));
}

}  // namespace

std::optional<Duration> foreign_time(const host::DeviceReading& device, const host::PortReading& before,
                                     const host::PortReading& after, const Settings& settings,
                                     const traffic::Effort& own) {
  auto rate = ceiling::line_rate(device, after, settings.expectations.rate_of({device.name, after.number}));
  if (!rate) rate = after.rate;
  std::optional<double> most;
  for (const Signal signal : {Signal::receive_bytes, Signal::transmit_bytes, Signal::wire_receive_bytes,
                              Signal::wire_transmit_bytes}) {
    if (!after.signals[signal]) continue;
    most = std::max(most.value_or(0),
                    without_own(after.signals.rise_since(before.signals, signal).value_or(0), own));
  }
  if (!most || !rate || rate->bytes_per_second() <= 0) return std::nullopt;
  constexpr double kLongest = 1e6;  // a garbled counter must not overflow a Duration
  return from_seconds(std::min(*most / rate->bytes_per_second(), kLongest));
}

void CardUse::observe(const std::shared_ptr<const host::DeviceReading>& reading, const Settings& settings) {
  // Some drivers update their counters once a second, so use is averaged over several.
  const Duration shortest = std::min<Duration>(std::chrono::seconds(5), settings.quiet_period());
  const auto before = last_[reading->name];
  if (!quiet_since_) quiet_since_ = reading->taken;
  skip_to(reading);
  if (!before || reading->taken <= before->taken) return;
  for (const host::PortReading& port : reading->ports) {
    const auto earlier = std::ranges::find(before->ports, port.number, &host::PortReading::number);
    if (!port.active() || earlier == before->ports.end()) continue;
    const PortId id{reading->name, port.number};
    const auto used = foreign_time(*reading, *earlier, port, settings);
    if (!used) {
      if (!reading->listed_only)
        mark_busy(reading->taken, id.name() + " has no readable traffic counter to show that it is idle");
      continue;
    }
    Window& window = windows_[id];
    window = {window.length + (reading->taken - before->taken), window.used + *used};
    const double share = to_seconds(window.used) / to_seconds(std::max(window.length, shortest));
    if (share >= settings.busy_share)
      mark_busy(reading->taken, fmt::format("{} was {:.0f}% used", id.name(), std::min(share, 1.0) * 100));
    if (share >= settings.busy_share || window.length >= shortest) window = {};
  }
}

void CardUse::skip_to(const std::shared_ptr<const host::DeviceReading>& reading) {
  auto& last = last_[reading->name];
  if (!last || reading->taken >= last->taken) last = reading;
}

void CardUse::mark_busy(TimePoint when, std::string why) {
  quiet_since_ = when;
  why_ = std::move(why);
}

Attempt<void> CardUse::check_quiet(TimePoint now, const Settings& settings) const {
  if (quiet_since_ && now - *quiet_since_ >= settings.quiet_period()) return {};
  return fail(Reason::port_busy,
              fmt::format("{}; bulk probes wait until it has been under {:g}% use for {}", why_,
                          settings.busy_share * 100, format_duration(settings.quiet_period())));
}

}  // namespace rdmawatch::schedule
