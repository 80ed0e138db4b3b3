#pragma once

#include "probes/host/host.h"
#include "probes/host/readings.h"

namespace rdmawatch::host {

// What a device is and where it sits, with no ports. It reads only what the kernel has at hand, so it cannot
// block in a driver.
DeviceReading identify(const Host& host, const std::string& name);

// What stays when a device is renamed or its driver reloaded: mostly its PCI address. Empty if nothing does.
std::string lasting_id(const Host& host, const DeviceReading& device);

// Whether identify() is all that is wanted of the device.
inline bool is_only_identified(const Host& host, const DeviceReading& device) {
  return device.listed_only && !host.options().vf_counters;
}

}  // namespace rdmawatch::host
