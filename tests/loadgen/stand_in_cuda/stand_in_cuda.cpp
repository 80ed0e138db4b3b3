// A libcuda with one GPU, whose memory faults when the CPU touches it. STAND_IN_CUDA may hold these words:
//   no-dmabuf  as NVIDIA's proprietary module
//   peermem    its memory is mapped, so ibv_reg_mr can pin it

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

namespace {

using Address = unsigned long long;

constexpr int kInvalidValue = 1;
constexpr int kInvalidContext = 201;
constexpr int kNotSupported = 801;

struct Allocation {
  int file;
  std::size_t size;
};

std::mutex mutex;
std::map<Address, Allocation> allocations;
int the_context = 0;
thread_local void* current = nullptr;

bool is(const char* word) {
  const char* words = std::getenv("STAND_IN_CUDA");
  return words != nullptr && std::strstr(words, word) != nullptr;
}

template <typename Action>
int with_allocation(Address address, std::size_t size, Action action) {
  if (current == nullptr) return kInvalidContext;
  const std::scoped_lock lock(mutex);
  const auto found = allocations.find(address);
  return found != allocations.end() && size <= found->second.size && action(found->second) ? 0
                                                                                           : kInvalidValue;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) { return 0; }
int cuGetErrorString(int status, const char** words) {
  *words = status == kNotSupported ? "operation not supported" : nullptr;
  return 0;
}
int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}
int cuDeviceGet(int* device, int number) { return *device = number; }
int cuDeviceGetPCIBusId(char* text, int room, int /*device*/) {
  return std::snprintf(text, room, "0000:1B:00.0") < room ? 0 : kInvalidValue;
}
int cuDevicePrimaryCtxRetain(void** context, int /*device*/) {
  *context = &the_context;
  return 0;
}
int cuDevicePrimaryCtxRelease_v2(int /*device*/) { return 0; }
int cuCtxSetCurrent(void* context) {
  current = context;
  return 0;
}
int cuCtxSynchronize() { return current == nullptr ? kInvalidContext : 0; }

int cuMemAlloc_v2(Address* address, std::size_t size) {
  if (current == nullptr) return kInvalidContext;
  const int file = memfd_create("gpu", MFD_CLOEXEC);
  if (ftruncate(file, static_cast<off_t>(size)) != 0) return kInvalidValue;
  *address = std::bit_cast<Address>(
      mmap(nullptr, size, is("peermem") ? PROT_READ | PROT_WRITE : PROT_NONE, MAP_SHARED, file, 0));
  const std::scoped_lock lock(mutex);
  allocations[*address] = {file, size};
  return 0;
}
int cuMemFree_v2(Address address) {
  return with_allocation(address, 0, [address](Allocation memory) {
    allocations.erase(address);
    return munmap(std::bit_cast<void*>(address), memory.size) == 0 && close(memory.file) == 0;
  });
}
int cuPointerSetAttribute(const void* /*value*/, int /*attribute*/, Address address) {
  return with_allocation(address, 0, [](Allocation) { return true; });
}
int cuMemcpyHtoD_v2(Address to, const void* from, std::size_t size) {
  return with_allocation(to, size, [=](Allocation memory) { return pwrite(memory.file, from, size, 0) > 0; });
}
int cuMemcpyDtoH_v2(void* to, Address from, std::size_t size) {
  return with_allocation(from, size, [=](Allocation memory) { return pread(memory.file, to, size, 0) > 0; });
}
int cuMemGetHandleForAddressRange(int* descriptor, Address address, std::size_t size, int type,
                                  unsigned long long flags) {
  if (is("no-dmabuf")) return kNotSupported;
  return with_allocation(address, size, [=](Allocation memory) {
    // The file position tells the fake verbs device which mapping was asked for.
    const std::string again = "/proc/self/fd/" + std::to_string(memory.file);
    return type == 1 && size % getpagesize() == 0 &&
           (*descriptor = open(again.c_str(), O_RDWR | O_CLOEXEC)) >= 0 &&
           lseek(*descriptor, static_cast<off_t>(flags), SEEK_SET) >= 0;
  });
}
}
