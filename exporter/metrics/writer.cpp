#include "exporter/metrics/writer.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <limits>
#include <unordered_map>

#include "probes/base/text.h"

namespace rdmawatch::metrics {

// Each bound is a series for every port and peer, and these lie close to a neighbour.
constexpr std::array kUnpublishedBounds{1e-6, 2.5e-6, 5e-3, 2.5e-2};

struct Writer::Families {
  prometheus::ClientMetric& start(const Metric& metric, Labels values) {
    const auto [entry, added] = index.try_emplace(&metric, all.size());
    if (added) {
      constexpr std::array kTypes{prometheus::MetricType::Counter, prometheus::MetricType::Gauge,
                                  prometheus::MetricType::Histogram};
      all.push_back({std::string(metric.name), std::string(metric.help),
                     kTypes.at(static_cast<std::size_t>(metric.type))});
    }
    prometheus::ClientMetric& sample = all[entry->second].metric.emplace_back();
    sample.label.reserve(values.size());
    std::string_view names = metric.labels;
    for (const std::string_view value : values) {
      std::string_view name = names.substr(0, names.find(' '));
      names.remove_prefix(std::min(names.size(), name.size() + 1));
      if (name.ends_with('?')) {
        if (value.empty()) continue;
        name.remove_suffix(1);
      }
      sample.label.push_back({std::string(name), printable(value)});
    }
    return sample;
  }

  std::vector<prometheus::MetricFamily> all;
  std::unordered_map<const Metric*, std::size_t> index;
};

Writer::Writer() : families_(std::make_unique<Families>()) {}

Writer::~Writer() = default;

void Writer::add(const Metric& metric, Labels labels, double value) {
  prometheus::ClientMetric& sample = families_->start(metric, labels);
  sample.counter.value = sample.gauge.value = value;
}

void Writer::add(const Metric& metric, Labels labels, const RoundTrips& histogram) {
  auto& sample = families_->start(metric, labels).histogram;
  sample.sample_sum = histogram.sum_seconds;
  for (std::size_t bucket = 0; bucket < histogram.counts.size(); ++bucket) {
    sample.sample_count += histogram.counts[bucket];
    const double bound = bucket < RoundTrips::kBounds.size() ? RoundTrips::kBounds[bucket]
                                                             : std::numeric_limits<double>::infinity();
    if (std::ranges::count(kUnpublishedBounds, bound) == 0)
      sample.bucket.push_back({sample.sample_count, bound});
  }
}

std::string Writer::text() const { return prometheus::TextSerializer().Serialize(families_->all); }

}  // namespace rdmawatch::metrics
