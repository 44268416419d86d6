#include "signals.hpp"

#include <sys/prctl.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <initializer_list>

namespace convolt::cli {
namespace {

std::atomic<int> caught = 0;
std::atomic<std::int64_t> caught_at_ms = 0;

// `timeout` and job schedulers send a signal to a process and then to its group, so a second one
// that comes at once isn't the user insisting.
void on_signal(int signal) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const std::int64_t ms = now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
  if (std::int64_t first = 0; caught_at_ms.compare_exchange_strong(first, ms)) {
    caught = signal;
  } else if (ms - first >= 1000 && (signal == SIGINT || signal == SIGTERM)) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  }
}

}  // namespace

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // A closed terminal, and the warnings of job schedulers; unless nohup or the like ignores them.
  for (const int signal : {SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU}) {
    struct sigaction earlier {};
    sigaction(signal, nullptr, &earlier);
    if (earlier.sa_handler == SIG_DFL) sigaction(signal, &action, nullptr);
  }
  std::signal(SIGPIPE, SIG_IGN);  // A closed log is no reason to lose a run.
}

void follow_parent() {
  if (std::getenv("CONVOLT_STOP_WITH_PARENT") != nullptr) prctl(PR_SET_PDEATHSIG, SIGTERM);
}

int stop_signal() { return caught; }

}  // namespace convolt::cli
