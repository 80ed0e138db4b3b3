#pragma once

#include "loadgen/client_totals.h"
#include "loadgen/sweep.h"
#include "loadgen/tune.h"

// Results as text for people, and as JSON or CSV for programs. Each ends with a newline.
namespace rdmawatch::load {

std::string as_text(const Trial& trial);
std::string as_text(const Sweep& sweep);
std::string as_text(const Tuning& tuning);
std::string as_text(const Entry& entry);
// "rx_discards_phy +12 (mlx5_0:1), ..." without a newline.
std::string as_text(std::span<const MovedCounter> counters);

std::string as_data(const Trial& trial, Format format);
std::string as_data(const Sweep& sweep, Format format);
std::string as_data(const Tuning& tuning, Format format);
std::string as_data(const Entry& entry, Format format);

}  // namespace rdmawatch::load
