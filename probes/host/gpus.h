#pragma once

#include "probes/host/host.h"
#include "probes/host/readings.h"

namespace rdmawatch::host {

// NVIDIA's or AMD's, unless a virtual machine has it.
bool is_gpu(const Folder& function);

// From sysfs alone. It asks no GPU driver.
Gpus find_gpus(const Host& host);

}  // namespace rdmawatch::host
