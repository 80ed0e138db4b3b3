#pragma once

#include <cstdint>
#include <vector>

#include "probes/base/outcome.h"
#include "probes/base/units.h"

namespace rdmawatch::traffic {

enum class Operation { write, read };

// What to post, and how.
struct Workload {
  Operation operation = Operation::write;
  std::uint32_t size = 65536;
  std::uint32_t queue_pairs = 1;
  std::uint32_t depth = 1;         // requests in flight on each queue pair
  std::uint32_t post_list = 1;     // requests handed over in one call
  std::uint32_t signal_every = 1;  // requests for each completion
  std::uint32_t poll_batch = 16;
  bool inline_data = false;
  bool time_each = false;  // keep every round trip; needs one request in flight
};

inline constexpr std::uint32_t kLargestPollBatch = 256;

// Says why the settings cannot work together.
Result<void> validate(const Workload& workload);

// For how long.
struct Timing {
  Duration warmup = std::chrono::milliseconds(2);
  Duration duration = std::chrono::milliseconds(20);
  // On a slow link, posting goes on past `duration` until this many transfers have been posted...
  std::uint64_t least_transfers = 1;
  // ...but not past this.
  Duration longest = std::chrono::seconds(1);
  // How long what is in flight may then take to complete.
  Duration patience = std::chrono::seconds(8);

  Duration deadline() const { return warmup + std::max(duration, longest) + patience; }
};

// The timed part starts and ends with nothing in flight, so its bytes are exact however few they are.
struct Measurement {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  Duration elapsed{};
  std::vector<Duration> round_trips;
  int path_mtu = 0;

  Bandwidth bandwidth() const {
    return Bandwidth::from_bytes_per_second(static_cast<double>(bytes) / to_seconds(elapsed));
  }
  double messages_per_second() const { return static_cast<double>(messages) / to_seconds(elapsed); }
};

// What a run put on one port, warm-up included, whether or not it succeeded.
struct Effort {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  Duration time{};  // up to the last completion
};

struct Run {
  Attempt<Measurement> measurement;  // the sum over all ports
  std::vector<Effort> efforts;       // by port; empty if nothing was posted
};

}  // namespace rdmawatch::traffic
