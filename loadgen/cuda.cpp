#include "loadgen/cuda.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cstdlib>

#include "probes/common/base/file.h"
#include "probes/common/base/log.h"
#include "probes/common/base/text.h"

namespace rdmawatch::load {
namespace {

// Copied from NVIDIA's cuda.h, so that the build does not need CUDA.
using Address = unsigned long long;
constexpr int kSyncMemoryOperations = 6;
constexpr int kDmabufHandle = 1;
constexpr unsigned long long kPcieMapping = 1;

class CudaDriver {
 public:
  explicit CudaDriver(void* library) : library_(library) {}

  // The arguments must have exactly the types that the function takes.
  template <typename... Arguments>
  Result<void> call(const char* name, Arguments... arguments) const {
    auto* const function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name));
    if (function == nullptr) return error(fmt::format("this CUDA driver has no {}", name));
    const int status = function(arguments...);
    if (status == 0) return {};
    const char* words = nullptr;
    auto* const describe = reinterpret_cast<int (*)(int, const char**)>(dlsym(library_, "cuGetErrorString"));
    if (describe != nullptr) describe(status, &words);
    return error(fmt::format("{}: {}", name, words != nullptr ? words : fmt::format("error {}", status)));
  }

 private:
  void* library_;
};

class Gpu final : public CudaMemory, public std::enable_shared_from_this<Gpu> {
 public:
  Gpu(CudaDriver driver, int number, int device, void* context, std::string pci_address)
      : driver_(driver),
        number_(number),
        device_(device),
        context_(context),
        pci_address_(std::move(pci_address)) {}
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu() override { static_cast<void>(driver_.call("cuDevicePrimaryCtxRelease_v2", device_)); }

  std::string name() const override { return fmt::format("cuda:{}", number_); }
  std::string pci_address() const override { return pci_address_; }
  Attempt<std::unique_ptr<traffic::GpuBuffer>> copy_of(std::span<const std::byte> bytes) override;

  // A CUDA context is current per thread, and a server calls from many threads, so set it each time.
  template <typename... Arguments>
  Attempt<void> call(const char* function, Arguments... arguments) const {
    const auto called = driver_.call("cuCtxSetCurrent", context_).and_then([&] {
      return driver_.call(function, arguments...);
    });
    if (!called) return fail(Reason::no_resources, name() + ": " + called.error());
    return {};
  }

 private:
  CudaDriver driver_;
  int number_;
  int device_;
  void* context_;
  std::string pci_address_;
};

class Buffer final : public traffic::GpuBuffer {
 public:
  Buffer(std::shared_ptr<const Gpu> gpu, Address address, std::size_t size)
      : gpu_(std::move(gpu)), address_(address), size_(size) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() override {
    if (const auto freed = gpu_->call("cuMemFree_v2", address_); !freed) log::warning(freed.error().detail);
  }

  std::uint64_t address() const override { return address_; }
  Result<Fd> export_dmabuf(bool over_pcie) const override {
    int descriptor = -1;
    const auto exported = gpu_->call("cuMemGetHandleForAddressRange", &descriptor, address_, size_,
                                     kDmabufHandle, over_pcie ? kPcieMapping : 0ULL);
    if (!exported) return error(exported.error().detail);
    return Fd(descriptor);
  }
  Attempt<void> copy_to(std::span<std::byte> bytes) const override {
    return gpu_->call("cuMemcpyDtoH_v2", static_cast<void*>(bytes.data()), address_, bytes.size());
  }

 private:
  std::shared_ptr<const Gpu> gpu_;
  Address address_;
  std::size_t size_;
};

Attempt<std::unique_ptr<traffic::GpuBuffer>> Gpu::copy_of(std::span<const std::byte> bytes) {
  // The GPU page size. Smaller allocations share a page, and lack the alignment that a dma-buf needs.
  constexpr std::size_t kPage = 2U << 20U;
  const std::size_t size = (bytes.size() + kPage - 1) / kPage * kPage;
  Address address = 0;
  RDMAWATCH_TRY(call("cuMemAlloc_v2", &address, size));
  auto buffer = std::make_unique<Buffer>(shared_from_this(), address, size);
  // Without synchronous memory operations, a copy may return early and race with the adapter.
  const unsigned on = 1;
  RDMAWATCH_TRY(call("cuPointerSetAttribute", static_cast<const void*>(&on), kSyncMemoryOperations, address));
  RDMAWATCH_TRY(call("cuMemcpyHtoD_v2", address, static_cast<const void*>(bytes.data()), bytes.size()));
  RDMAWATCH_TRY(call("cuCtxSynchronize"));
  return buffer;
}

Result<std::shared_ptr<CudaMemory>> open_gpu(const CudaDriver& driver, int number) {
  int count = 0;
  RDMAWATCH_TRY(driver.call("cuInit", 0U).and_then([&] { return driver.call("cuDeviceGetCount", &count); }));
  if (number >= count)
    return error(fmt::format("CUDA sees only {}; they count from 0, within CUDA_VISIBLE_DEVICES",
                             counted(count, "GPU")));
  int device = 0;
  std::array<char, 32> address{};
  void* context = nullptr;
  RDMAWATCH_TRY(driver.call("cuDeviceGet", &device, number));
  RDMAWATCH_TRY(
      driver.call("cuDeviceGetPCIBusId", address.data(), static_cast<int>(address.size() - 1), device));
  RDMAWATCH_TRY(driver.call("cuDevicePrimaryCtxRetain", &context, device));
  return std::make_shared<Gpu>(driver, number, device, context, lower(address.data()));
}

}  // namespace

Result<std::shared_ptr<CudaMemory>> open_cuda(const std::string& library, int number) {
  // Never closed: the library's threads run until the process exits.
  void* const loaded = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (loaded == nullptr)
    return error(fmt::format("--memory cuda:{} needs NVIDIA's driver: {}", number, dlerror()));
  // Otherwise mlx5 delivers small messages in the CQE, and the CPU would copy them to the GPU buffer.
  setenv("MLX5_SCATTER_TO_CQE", "0", 1);
  return open_gpu(CudaDriver(loaded), number).map_error([number](const std::string& why) {
    return fmt::format("--memory cuda:{}: {}", number, why);
  });
}

}  // namespace rdmawatch::load
