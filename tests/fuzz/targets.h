#pragma once

#include <source_location>
#include <string_view>

// Each target takes any bytes, and aborts if what the parsers make of them breaks a promise.
namespace rdmawatch::fuzz {

void require(bool holds, std::source_location where = std::source_location::current());
void require_printable(std::string_view text, std::source_location where = std::source_location::current());

// Lines of "FOLDER/FILE CONTENT", with \ for a line end in the content. An empty line takes a reading.
void sysfs(std::string_view input);
// A function's configuration space.
void pci(std::string_view input);
// A local_cpulist, then successive copies of /proc/interrupts, parted by form feeds.
void interrupts(std::string_view input);
// A netdev's stored settings, then successive outputs of `ethtool -S`, parted by form feeds.
void ethtool(std::string_view input);
// A transceiver's memory, as `ethtool -m raw on` prints it.
void transceiver(std::string_view input);
// What `mlxlink --json` prints.
void mlxlink(std::string_view input);
// Successive tails of the kernel's log, parted by form feeds.
void kernel_log(std::string_view input);
// A file of the gatherer's or devlink's reporters, as a capture holds them.
void gathered(std::string_view input);
// An LLDP frame, or what `lldpctl -f json0` prints.
void lldp(std::string_view input);
// What InfiniBand's switches answer, 64 bytes each time.
void subnet(std::string_view input);
// The text of /proc/PID/cgroup.
void cgroups(std::string_view input);
// Whatever is pasted into `rdmawatch explain`. The first byte also picks the flags.
void perftest(std::string_view input);
// Lines of "PATH BODY" for a responder, "reply BODY" for a caller, or "decode BODY".
void peer(std::string_view input);
// What nodes answer at /api/v1/paths, one a line.
void paths_of_nodes(std::string_view input);
// The same, with each node's /api/v1/status merged into its line, as `fleet status` reports on them.
void fleet_status(std::string_view input);
// A list of nodes, like "gpu[01-32]".
void host_list(std::string_view input);
// A result that `fleet test --json` saved.
void baseline(std::string_view input);
// An earlier line of the gate's, and then what a node answers at /api/v1/status.
void gate_on_status(std::string_view input);
// A silence's `until` or `node`.
void silence_values(std::string_view input);
// The file of a node's memory.
void memory(std::string_view input);
// The values of --from and --to, a line each.
void period(std::string_view input);

}  // namespace rdmawatch::fuzz
