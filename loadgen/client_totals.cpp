#include "loadgen/client_totals.h"

namespace rdmawatch::load {

int ClientTotals::open(std::string client, std::string workload) {
  const std::scoped_lock lock(mutex_);
  if (accounts_.empty()) {
    together_ = {.kind = Entry::Kind::total, .clients = 0};
    first_opened_ = clock_.now();
  }
  accounts_[next_] = {.entry = {.client = std::move(client), .workload = std::move(workload)},
                      .opened = clock_.now()};
  return next_++;
}

void ClientTotals::update(int account, const traffic::Effort& so_far) {
  const std::scoped_lock lock(mutex_);
  Account& own = accounts_.at(account);
  const traffic::Effort& known = own.entry.traffic;
  if (so_far.time <= known.time || so_far.messages < known.messages || so_far.bytes < known.bytes) return;
  own.latest = {so_far.messages - known.messages, so_far.bytes - known.bytes, so_far.time - known.time};
  own.entry.traffic = so_far;
}

void ClientTotals::close(int account, bool lost) {
  const std::scoped_lock lock(mutex_);
  Account own = std::move(accounts_.extract(account).mapped());
  own.entry.kind = lost ? Entry::Kind::lost : Entry::Kind::client;
  write_(own.entry);
  ++together_.clients;
  own.entry.traffic.time += own.opened - first_opened_;
  together_.traffic.add(own.entry.traffic);
  if (accounts_.empty() && together_.clients > 1) write_(together_);
}

void ClientTotals::tick() {
  // A client reports once a second, so one that has been silent for this long has probably stopped.
  constexpr Duration kSilence = std::chrono::seconds(3);
  const std::scoped_lock lock(mutex_);
  Entry sum{.clients = 0};
  for (const auto& [number, own] : accounts_) {
    if (own.latest.time == Duration::zero() || clock_.now() - own.opened - own.entry.traffic.time > kSilence)
      continue;
    ++sum.clients;
    sum.traffic.add({static_cast<std::uint64_t>(own.latest.per_second(own.latest.messages)),
                     static_cast<std::uint64_t>(own.latest.per_second(own.latest.bytes)),
                     std::chrono::seconds(1)});
  }
  if (sum.clients > 0) write_(sum);
}

}  // namespace rdmawatch::load
