#pragma once

#include <vector>

#include "probes/passive/host/folder.h"
#include "probes/passive/host/readings.h"

// Differences between drivers. These checks read only data cached in the kernel, so they cannot block.
namespace rdmawatch::host {

// A multi-plane card has a second device on its PCI function, with a port for each plane, that
// carries only subnet management packets.
bool is_management_device(const Folder& device, Recorder* recorder);

// In switchdev mode the device has a representor port for every possible VF, which is up while that VF is in
// use. Removes the representors from the sorted `ports`, and returns whether there were any.
bool drop_representors(const Folder& device, std::vector<int>& ports);

// Most Ethernet drivers ask their netdev for its speed, under the RTNL lock, whenever a port's state is read.
bool queries_ports_under_rtnl(const DeviceReading& device);

// mlx5 sends a firmware query for each file of hw_counters/. For other drivers the kernel serves all the
// files from one query.
bool queries_for_each_file(const DeviceReading& device);

// EFA's sysfs rate is a constant, or that of a link which several devices share, and its PCIe link is
// virtual.
inline bool states_its_capacity(const DeviceReading& device) {
  return !device.software && device.driver != "efa";
}

// A cloud's firewall can block all of a port's traffic, its loopback too.
inline bool is_behind_security_group(const DeviceReading& device) { return device.driver == "efa"; }

// Older EFA cards cannot write, and the oldest cannot read either.
inline bool may_only_send(const DeviceReading& device) { return device.driver == "efa"; }

// The longest delay before traffic shows in the device's counters.
Duration counter_lag(const DeviceReading& device);

// Whether a process may keep the device open. These drivers cut it loose when they unload, Broadcom's from
// Linux 6.5 on. Soft-RoCE does not, but its device is removed with `rdma link delete`, which a process can
// notice.
bool may_be_held_open(const DeviceReading& device);

}  // namespace rdmawatch::host
