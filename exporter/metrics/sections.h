#pragma once

#include <span>
#include <string>
#include <vector>

#include "exporter/diagnosis/diagnosis.h"
#include "exporter/metrics/writer.h"
#include "exporter/snapshot/snapshot.h"

// Each file of metrics has a table that declares them and a function that writes them.
// exposition.cpp lists both.
namespace rdmawatch::metrics {

std::span<const Metric> port_metrics();
std::span<const Metric> signal_metrics();
std::span<const Metric> netdev_metrics();
std::span<const Metric> pcie_metrics();
std::span<const Metric> interrupt_metrics();
void write_host(const HostState& host, Writer& out);

std::span<const Metric> counter_metrics(host::CounterOrigin origin);
std::span<const Metric> other_counter_metrics();
void write_counters(const host::DeviceReading& device, Writer& out);

std::span<const Metric> node_exporter_metrics();
void write_node_exporter(const host::DeviceReading& device, Writer& out);

std::span<const Metric> diagnosis_metrics();
void write_diagnosis(const diagnosis::Diagnosis& diagnosis, Writer& out);

std::span<const Metric> probe_metrics();
void write_probes(const Snapshot& snapshot, Writer& out);

}  // namespace rdmawatch::metrics
