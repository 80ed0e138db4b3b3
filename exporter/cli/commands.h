#pragma once

#include <string>

#include "exporter/config/config.h"

namespace rdmawatch::verbs {
class Library;
}

// Each command returns the program's exit code.
namespace rdmawatch::cli {

struct CheckOptions {
  std::string window = "2s";
  std::string url;
  bool json = false;
  bool detail = false;
};

struct FleetOptions {
  std::vector<std::string> targets;
  std::string targets_file;
  std::string timeout = "10s";
  std::string workload;
  std::string html_file;
  bool json = false;
};

int serve(const config::Origin& origin, verbs::Library& library);
int check_configuration(const config::Origin& origin);
int check(const config::Origin& origin, const CheckOptions& options, verbs::Library& library);
int fleet_status(const FleetOptions& options);
int capture(const config::Origin& origin, const std::string& folder);
int gather(const config::Origin& origin, const std::string& folder);
int save_pcie(const config::Origin& origin, const std::string& file);

// Parses the command line and runs the command. Threads may be left running, so end with _exit.
int run(int count, const char* const* arguments, verbs::Library& library);

// Prints the message on standard error, and returns `code`.
int complain(std::string_view message, int code = 1);
// One line that each step overwrites, on a terminal only.
void show_progress(std::string_view step);
bool wants_colour();

}  // namespace rdmawatch::cli
