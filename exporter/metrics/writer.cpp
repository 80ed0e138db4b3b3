#include "exporter/metrics/writer.h"

#include <fmt/format.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <mutex>
#include <unordered_map>

#include "probes/base/text.h"

// prometheus-cpp's serializer would be a third of a scrape's CPU time, and from one scrape to the next
// only the values change. So it lays out the text when the set of series changes, with each value's
// position in place of the value, and every scrape fills that in.
namespace rdmawatch::metrics {
namespace {

// Each bound is a series for every port and peer, and these lie close to a neighbour.
constexpr std::array kUnpublishedBounds{1e-6, 2.5e-6, 5e-3, 2.5e-2};

// Ends a label's value. A NUL inside one is replaced first.
constexpr char kEnd = '\0';

struct Layout {
  struct Gap {
    std::uint32_t offset;
    std::uint32_t value;
  };
  std::vector<const Metric*> series;
  std::string labels;
  std::string text;  // without its values
  std::vector<Gap> gaps;
};

// Takes the metric's labels off the front of `values`.
std::vector<prometheus::ClientMetric::Label> take_labels(const Metric& metric, std::string_view& values) {
  std::vector<prometheus::ClientMetric::Label> labels;
  const std::size_t count = static_cast<unsigned char>(values.front());
  values.remove_prefix(1);
  const auto names = split(metric.labels, ' ');
  labels.reserve(count);
  for (std::size_t index = 0; index < count; ++index) {
    const std::string_view name = names.at(index);
    const std::string_view value = values.substr(0, values.find(kEnd));
    values.remove_prefix(value.size() + 1);
    if (!name.ends_with('?') || !value.empty())
      labels.push_back({std::string(name.substr(0, name.find('?'))), printable(value)});
  }
  return labels;
}

// In the order in which Writer::add stores a histogram: the sum, then the running counts.
void number_histogram(prometheus::ClientMetric::Histogram& histogram, std::uint32_t& position) {
  histogram.sample_sum = position++;
  for (const double bound : RoundTrips::kBounds) {
    if (std::ranges::count(kUnpublishedBounds, bound) == 0) histogram.bucket.push_back({position, bound});
    ++position;
  }
  histogram.bucket.push_back({position, std::numeric_limits<double>::infinity()});
  histogram.sample_count = position++;
}

std::string serialize_positions(const Layout& layout) {
  constexpr std::array kTypes{prometheus::MetricType::Counter, prometheus::MetricType::Gauge,
                              prometheus::MetricType::Histogram};
  std::vector<prometheus::MetricFamily> families;
  std::unordered_map<const Metric*, std::size_t> index;
  std::string_view labels = layout.labels;
  std::uint32_t position = 0;
  for (const Metric* metric : layout.series) {
    const auto [entry, added] = index.try_emplace(metric, families.size());
    if (added) {
      families.push_back({std::string(metric->name), std::string(metric->help),
                          kTypes.at(static_cast<std::size_t>(metric->type))});
    }
    prometheus::ClientMetric& sample = families[entry->second].metric.emplace_back();
    sample.label = take_labels(*metric, labels);
    if (metric->type == Type::histogram) {
      number_histogram(sample.histogram, position);
    } else {
      sample.counter.value = sample.gauge.value = position++;
    }
  }
  return prometheus::TextSerializer().Serialize(families);
}

std::shared_ptr<const Layout> layout_of(const std::vector<const Metric*>& series, const std::string& labels) {
  static std::mutex mutex;
  static std::shared_ptr<const Layout> last;
  const std::scoped_lock lock(mutex);
  if (last && last->series == series && last->labels == labels) return last;
  last.reset();
  auto layout = std::make_shared<Layout>(Layout{series, labels});
  const std::string numbered = serialize_positions(*layout);
  layout->text.reserve(numbered.size());
  for (const std::string_view line : split(numbered, '\n')) {
    if (line.empty()) continue;
    const std::size_t value = line.starts_with('#') ? line.size() : line.rfind(' ') + 1;
    layout->text += line.substr(0, value);
    if (value < line.size()) {
      layout->gaps.push_back({static_cast<std::uint32_t>(layout->text.size()),
                              parse_integer<std::uint32_t>(line.substr(value)).value()});
    }
    layout->text += '\n';
  }
  return last = std::move(layout);
}

void append_value(std::string& text, double value) {
  if (std::abs(value) < 1e18 && value == std::trunc(value)) {
    const fmt::format_int digits(static_cast<std::int64_t>(value));
    text.append(digits.data(), digits.size());
  } else if (std::isinf(value)) {
    text += value > 0 ? "+Inf" : "-Inf";
  } else {
    text += std::isnan(value) ? "NaN" : fmt::to_string(value);
  }
}

}  // namespace

void Writer::start(const Metric& metric, Labels labels) {
  series_.push_back(&metric);
  labels_ += static_cast<char>(labels.size());
  for (const std::string_view value : labels) {
    if (value.find(kEnd) == std::string_view::npos) {
      labels_ += value;
    } else {
      labels_ += printable(value);
    }
    labels_ += kEnd;
  }
}

void Writer::add(const Metric& metric, Labels labels, double value) {
  start(metric, labels);
  values_.push_back(value);
}

void Writer::add(const Metric& metric, Labels labels, const RoundTrips& histogram) {
  start(metric, labels);
  values_.push_back(histogram.sum_seconds);
  std::uint64_t so_far = 0;
  for (const std::uint64_t count : histogram.counts) values_.push_back(static_cast<double>(so_far += count));
}

std::string Writer::text() const {
  constexpr std::size_t kUsualDigits = 12;
  const auto layout = layout_of(series_, labels_);
  std::string text;
  text.reserve(layout->text.size() + layout->gaps.size() * kUsualDigits);
  std::size_t copied = 0;
  for (const auto [offset, value] : layout->gaps) {
    text.append(layout->text, copied, offset - copied);
    append_value(text, values_.at(value));
    copied = offset;
  }
  text.append(layout->text, copied);
  return text;
}

}  // namespace rdmawatch::metrics
