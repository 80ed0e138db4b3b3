#pragma once

#include <vector>

#include "probes/host/folder.h"

// What mlx5 lists as a device or a port although no RDMA traffic can use it. Telling them apart reads
// only what the kernel has at hand, so it cannot block in a driver.
namespace rdmawatch::host {

// A multi-plane card has a second device on its PCI function, with a port for each plane, that
// carries only subnet management packets.
bool is_management_device(const Folder& device, Recorder* recorder);

// In switchdev mode the device has a port for every possible VF, which is up while that VF is in use.
// Takes those out of the sorted `ports`, and returns whether there were any.
bool drop_representors(const Folder& device, std::vector<int>& ports);

}  // namespace rdmawatch::host
