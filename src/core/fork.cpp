#include "core/fork.hpp"

#include <pthread.h>

#include <atomic>
#include <mutex>

namespace convolt {
namespace {

int forks = 0;  ///< Only written in a child, while that has one thread.

std::mutex entrance;  ///< Held through a fork, so that new delays can't starve it.
std::atomic<int> delaying_threads = 0;
thread_local int own_delays = 0;

void before_fork() {
  entrance.lock();
  const int own = own_delays > 0 ? 1 : 0;
  for (int count = delaying_threads; count > own; count = delaying_threads) {
    delaying_threads.wait(count);
  }
}

void in_parent() { entrance.unlock(); }

void in_child() {
  ++forks;
  entrance.unlock();
}

[[maybe_unused]] const int registered = pthread_atfork(before_fork, in_parent, in_child);

}  // namespace

HomeProcess::HomeProcess() : forks_(forks) {}

bool HomeProcess::is_left() const { return forks != forks_; }

ForkDelay::ForkDelay() {
  if (own_delays++ > 0) return;
  const std::lock_guard lock(entrance);
  ++delaying_threads;
}

ForkDelay::~ForkDelay() {
  if (--own_delays > 0) return;
  --delaying_threads;
  delaying_threads.notify_one();
}

}  // namespace convolt
