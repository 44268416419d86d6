#pragma once

#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "convolt/progress.hpp"

namespace convolt {

/// How many cores this process may use, by its affinity, its container's quota and `limit_threads`.
int usable_cores();

/// Lets the calling thread run on all the usable cores. A thread of ours calls it first, since it
/// inherits the affinity of its maker, which OpenMP may have bound to one core.
void unbind_thread();

/// `cores` lists those to which OpenMP binds threads, or none if it doesn't. They then stand in for
/// the affinity, which OpenMP has narrowed before `main`. For the back end that links OpenMP.
void use_openmp_places(std::vector<int> (*cores)());

/// Starts so many threads, or as many as there are other usable cores. Each calls `step` until that
/// returns false, or until the thread is destroyed.
std::vector<std::jthread> start_helpers(std::int64_t count, const std::function<bool()>& step);

/// Calls `task` with each of 0 to count - 1, on the usable cores. Threads start and end with the
/// call, so this is for work such as decoding files, not for kernels.
///
/// If tasks throw, the rest are dropped and the exception of the lowest index is thrown again.
void run_tasks(std::int64_t count, const std::function<void(std::int64_t)>& task,
               const ProgressCallback& on_progress = {});

}  // namespace convolt
