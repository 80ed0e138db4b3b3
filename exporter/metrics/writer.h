#pragma once

#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "exporter/snapshot/probe_results.h"

namespace rdmawatch::metrics {

enum class Type { counter, gauge, histogram };

// One row of docs/metrics.md.
struct Metric {
  std::string_view name;
  Type type = Type::gauge;
  std::string_view labels;  // separated by spaces; one that ends in ? is left off while it is empty
  std::string_view help;
};

// The row for "rdmawatch_NAME". In a consteval caller, a name that is not in the table does not compile.
constexpr const Metric& declared(std::span<const Metric> table, std::string_view name) {
  constexpr std::string_view kPrefix = "rdmawatch_";
  for (const Metric& metric : table) {
    if (metric.name == name ||
        (metric.name.starts_with(kPrefix) && metric.name.substr(kPrefix.size()) == name)) {
      return metric;
    }
  }
  throw std::logic_error("the metric is not in its table");
}

// Gathers samples in any order, and prints them by family.
class Writer {
 public:
  // In the order of the metric's row. Any text is safe.
  using Labels = std::initializer_list<std::string_view>;

  void add(const Metric& metric, Labels labels, double value);
  // Absent is not zero.
  template <typename T>
  void add(const Metric& metric, Labels labels, const std::optional<T>& value) {
    if (value) add(metric, labels, static_cast<double>(*value));
  }
  void add(const Metric& metric, Labels labels, const std::optional<Bandwidth>& rate) {
    if (rate) add(metric, labels, rate->bytes_per_second());
  }
  void add(const Metric& metric, Labels labels, const RoundTrips& histogram);

  std::string text() const;

 private:
  void start(const Metric& metric, Labels labels);

  std::vector<const Metric*> series_;
  std::string labels_;  // for each series, how many it has and then their values
  std::vector<double> values_;
};

}  // namespace rdmawatch::metrics
