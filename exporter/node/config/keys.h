#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "exporter/node/config/config.h"

namespace rdmawatch::config {

enum class Shape {
  single,
  list,        // a repeatable flag, or a YAML list
  switch_on,   // the flag takes no value and means true
  switch_off,  // the flag takes no value and means false
};

// One setting, for the file, the flags, --help and the manual alike.
template <typename Target>
struct Key {
  std::string name;      // dotted; the file nests it
  std::string flag;      // empty if only the file can set it
  std::string fallback;  // the default, in words
  std::string help;
  std::function<Result<void>(Target&, std::string_view)> apply;
  Shape shape = Shape::single;
};

// An entry of a list in a file that many nodes share.
struct NodeEntry {
  std::string node;                     // this node's name
  std::size_t* names_listed = nullptr;  // node names in all the file's entries so far
  std::optional<bool> here;             // whether the entry applies to this node; absent if it names no nodes
};

struct SilenceEntry : NodeEntry {
  Silence silence;                   // for each of `devices`
  std::vector<std::string> devices;  // NAME or NAME:PORT
};

struct PortEntry : NodeEntry {
  schedule::PortSettings settings;
  PortExpectation expectation;
};

std::span<const Key<Config>> keys();
std::span<const Key<PortEntry>> port_keys();
std::span<const Key<SilenceEntry>> silence_keys();

}  // namespace rdmawatch::config
