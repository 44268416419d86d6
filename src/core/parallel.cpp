#include "core/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>
#include <vector>

#include "convolt/threads.hpp"
#include "core/control_group.hpp"
#include "core/fail.hpp"

namespace convolt {
namespace {

std::atomic<int> thread_limit = 0;
std::vector<int> (*openmp_cores)() = nullptr;

std::optional<cpu_set_t> openmp_places() {
  const std::vector<int> cores = openmp_cores == nullptr ? std::vector<int>() : openmp_cores();
  if (cores.empty()) return {};
  cpu_set_t places{};
  for (const int core : cores) CPU_SET(core, &places);
  return places;
}

int allowed_cores() {
  if (const std::optional<cpu_set_t> places = openmp_places()) return CPU_COUNT(&*places);
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return static_cast<int>(std::thread::hardware_concurrency());
}

/// Hands out indices in rising order, so every task below a failed one has been started.
class TaskQueue {
 public:
  TaskQueue(std::int64_t count, const std::function<void(std::int64_t)>& task)
      : count_(count), task_(task), failed_index_(count) {}

  /// Returns false if there was none left.
  bool run_one() {
    const std::int64_t index = next_++;
    if (index >= count_) return false;
    try {
      task_(index);
      ++done_;
    } catch (...) {
      record_failure(index);
    }
    return true;
  }

  std::int64_t done() const { return done_; }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void record_failure(std::int64_t index) {
    next_ = count_;
    const std::lock_guard lock(mutex_);
    if (index > failed_index_) return;
    failed_index_ = index;
    failure_ = std::current_exception();
  }

  const std::int64_t count_;
  const std::function<void(std::int64_t)>& task_;
  std::atomic<std::int64_t> next_ = 0;
  std::atomic<std::int64_t> done_ = 0;
  std::mutex mutex_;
  std::int64_t failed_index_;
  std::exception_ptr failure_;
};

}  // namespace

int usable_cores() {
  static const std::int64_t quota = core_quota();
  std::int64_t cores = std::max(allowed_cores(), 1);
  for (const std::int64_t limit : {quota, std::int64_t{thread_limit}}) {
    if (limit > 0) cores = std::min(cores, limit);
  }
  return static_cast<int>(cores);
}

void limit_threads(int threads) {
  if (threads < 0) {
    fail(ErrorCode::invalid_argument,
         "the limit on threads is {}; expected 1 or more, or 0 for none", threads);
  }
  thread_limit = threads;
}

// If the system refuses, the thread only stays where it is.
void unbind_thread() {
  if (const std::optional<cpu_set_t> places = openmp_places()) {
    sched_setaffinity(0, sizeof *places, &*places);
  }
}

void use_openmp_places(std::vector<int> (*cores)()) { openmp_cores = cores; }

std::vector<std::jthread> start_helpers(std::int64_t count, const std::function<bool()>& step) {
  count = std::min<std::int64_t>(count, usable_cores() - 1);
  std::vector<std::jthread> helpers;
  try {
    while (std::ssize(helpers) < count) {
      helpers.emplace_back([step](const std::stop_token& stop) {
        unbind_thread();
        while (!stop.stop_requested() && step()) {
        }
      });
    }
  } catch (const std::system_error&) {
    return helpers;  // The system grants no more threads, and fewer will do.
  }
  return helpers;
}

void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& task,
               const ProgressCallback& on_progress) {
  using Clock = std::chrono::steady_clock;
  TaskQueue queue(count, task);
  std::vector workers = start_helpers(count - 1, [&queue] { return queue.run_one(); });
  for (Clock::time_point due; queue.run_one();) {
    if (!on_progress || Clock::now() < due) continue;
    if (const std::int64_t done = queue.done(); done < count) on_progress(done, count);
    due = Clock::now() + std::chrono::milliseconds(50);
  }
  workers.clear();
  queue.rethrow_failure();
  if (on_progress) on_progress(count, count);
}

}  // namespace convolt
