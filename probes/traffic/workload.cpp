#include "probes/traffic/workload.h"

#include <fmt/format.h>

#include <algorithm>

namespace rdmawatch::traffic {

Result<void> validate(const Workload& workload) {
  if (std::min({workload.size, workload.queue_pairs, workload.depth, workload.post_list,
                workload.signal_every, workload.poll_batch}) == 0) {
    return error(
        "the size, queue pairs, depth, post list, signal interval and poll batch must each be at least 1");
  }
  if (workload.poll_batch > kLargestPollBatch) {
    return error(fmt::format("a poll batch of {} is too large; the most is {}", workload.poll_batch,
                             kLargestPollBatch));
  }
  const auto [shorter, longer] = std::minmax(workload.post_list, workload.signal_every);
  if (longer % shorter != 0 || workload.depth % longer != 0) {
    return error(fmt::format(
        "a post list of {} and a signal interval of {} do not fit a depth of {}: the smaller must divide the "
        "larger, and the larger the depth; powers of two up to the depth always do",
        workload.post_list, workload.signal_every, workload.depth));
  }
  if (workload.inline_data && workload.operation == Operation::read) {
    return error("a read has no payload to put inline; turn inline off");
  }
  if (workload.time_each && (workload.depth != 1 || workload.queue_pairs != 1)) {
    return error("round trips are timed one at a time; use one queue pair and a depth of 1");
  }
  return {};
}

}  // namespace rdmawatch::traffic
