// Where each process stands for a host, each needs a bulk-probe turn of its own. So this bind() adds the
// process id to an abstract socket's name. It is preloaded, or linked in.

#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstring>

struct sockaddr;

extern "C" int bind(int socket, const sockaddr* address, socklen_t length) {
  constexpr sa_family_t kUnix = 1;
  sockaddr_un own{};
  std::memcpy(&own, address, sizeof own.sun_family);
  if (own.sun_family != kUnix) return static_cast<int>(syscall(SYS_bind, socket, address, length));
  std::memcpy(&own, address, length);
  const pid_t process = getpid();
  std::memcpy(&own.sun_path[sizeof own.sun_path - sizeof process], &process, sizeof process);
  return static_cast<int>(syscall(SYS_bind, socket, &own, sizeof own));
}
