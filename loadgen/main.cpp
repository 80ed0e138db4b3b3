#include <unistd.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "loadgen/commands.h"

int main(int count, char** arguments) {
  using namespace rdmawatch;
  verbs::Library& library = verbs::system_library();
  // Blocked before any thread starts, so that only the one below takes them.
  sigset_t signals{};
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::stop_source interrupt;
  std::thread([&] {
    int number = 0;
    sigwait(&signals, &number);
    interrupt.request_stop();
    // The first lets what is in flight complete; the second does not wait.
    sigwait(&signals, &number);
    _exit(load::kInterrupted);
  }).detach();

  const load::Environment environment{library, system_clock(), interrupt.get_token()};
  int code = load::kFailed;
  try {
    code = load::run_program({arguments, static_cast<std::size_t>(count)}, environment);
  } catch (const std::exception& failure) {
    std::cerr << "rdmawatch-load: " << failure.what() << '\n';
  }
  std::cout.flush();
  std::fflush(nullptr);
  // A server's threads still run, and must not meet destroyed statics.
  _exit(code);
}
