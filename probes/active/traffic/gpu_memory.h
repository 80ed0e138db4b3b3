#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "probes/common/base/file.h"
#include "probes/common/base/outcome.h"

// Memory that an adapter can access and the CPU cannot. Only the load generator uses it. Thread-safe.
namespace rdmawatch::traffic {

class GpuBuffer {
 public:
  virtual ~GpuBuffer() = default;
  virtual std::uint64_t address() const = 0;
  // `over_pcie` maps it through the GPU's PCIe link, as Data Direct needs. On Grace the default is C2C.
  virtual Result<Fd> export_dmabuf(bool over_pcie) const = 0;
  virtual Attempt<void> copy_to(std::span<std::byte> bytes) const = 0;
};

class GpuMemory {
 public:
  virtual ~GpuMemory() = default;
  virtual std::string name() const = 0;  // "cuda:0"
  // The copy gets its own pages, so that registering it exposes nothing else.
  virtual Attempt<std::unique_ptr<GpuBuffer>> copy_of(std::span<const std::byte> bytes) = 0;
};

}  // namespace rdmawatch::traffic
