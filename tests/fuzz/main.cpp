#include <fmt/format.h>

#include <cstdlib>
#include <map>

#include "probes/common/base/file.h"
#include "probes/common/base/text.h"
#include "tests/fuzz/targets.h"

namespace rdmawatch::fuzz {

void require(bool holds, std::source_location where) {
  if (holds) return;
  fmt::print(stderr, "{}:{}: this does not hold\n", where.file_name(), where.line());
  std::abort();
}

void require_printable(std::string_view text, std::source_location where) {
  require(printable(text) == text, where);
}

namespace {

using Target = void (*)(std::string_view);

Target chosen_target() {
  const std::map<std::string_view, Target> targets{{"sysfs", sysfs},
                                                   {"pci", pci},
                                                   {"interrupts", interrupts},
                                                   {"ethtool", ethtool},
                                                   {"perftest", perftest},
                                                   {"peer", peer},
                                                   {"transceiver", transceiver},
                                                   {"mlxlink", mlxlink},
                                                   {"kernel_log", kernel_log},
                                                   {"gathered", gathered},
                                                   {"paths", paths_of_nodes},
                                                   {"fleet", fleet_status},
                                                   {"host_list", host_list},
                                                   {"baseline", baseline},
                                                   {"lldp", lldp},
                                                   {"subnet", subnet},
                                                   {"cgroups", cgroups},
                                                   {"gate", gate_on_status},
                                                   {"silence", silence_values},
                                                   {"memory", memory},
                                                   {"period", period}};
  const char* name = std::getenv("FUZZ_TARGET");
  if (name != nullptr && targets.contains(name)) return targets.at(name);
  fmt::print(stderr, "set FUZZ_TARGET to the name of a folder in tests/fuzz/seeds\n");
  std::_Exit(2);
}

}  // namespace
}  // namespace rdmawatch::fuzz

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const auto target = rdmawatch::fuzz::chosen_target();
  target({data, size});
  return 0;
}

#ifndef RDMAWATCH_LIBFUZZER
// NOLINTNEXTLINE(bugprone-exception-escape): an exception is a finding
int main(int count, char** words) {
  rdmawatch::fuzz::require(count > 1);
  for (const char* file : std::span(words + 1, count - 1)) {
    fmt::print(stderr, "{}\n", file);
    const std::string input = rdmawatch::read_user_file(file, 1 << 20).value();
    LLVMFuzzerTestOneInput(input.data(), input.size());
  }
}
#endif
