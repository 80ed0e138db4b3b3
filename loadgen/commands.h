#pragma once

#include <cstdio>

#include "loadgen/destination.h"

namespace rdmawatch::load {

// What the program takes from the process around it.
struct World {
  verbs::Library& library;
  Clock& clock;
  std::stop_token interrupt;
  Dial dial = peer::http_transport;
  std::FILE* out = stdout;
  std::FILE* err = stderr;
};

inline constexpr int kFailed = 1;
inline constexpr int kRefused = 2;  // before any traffic
inline constexpr int kInterrupted = 130;

// Each returns the exit code.
int run_program(std::span<const char* const> arguments, const World& world);
int run_command(const Options& options, const World& world);
int sweep_command(const Options& options, const World& world);
int tune_command(const Options& options, const World& world);
int serve_command(const Options& options, const World& world);
int complain(const World& world, std::string_view message, int code = kRefused);

}  // namespace rdmawatch::load
