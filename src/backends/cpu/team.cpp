#include "backends/cpu/team.hpp"

#include <omp.h>
#include <pthread.h>

#include <algorithm>

#include "core/parallel.hpp"

namespace convolt::cpu {
namespace {

std::vector<int> cores_of_places() {
  std::vector<int> cores;
  if (omp_get_proc_bind() == omp_proc_bind_false) return cores;
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const std::size_t known = cores.size();
    cores.resize(known + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, cores.data() + known);
  }
  return cores;
}

/// GNU OpenMP keeps idle threads for each thread that has started a region, and a child would wait
/// for them for ever. Once they are ended, both processes start new ones when they need them.
void end_idle_threads() { omp_pause_resource_all(omp_pause_soft); }

// As the library loads, since the process's other users of OpenMP share those threads.
[[maybe_unused]] const int registered = [] {
  use_openmp_places(cores_of_places);
  return pthread_atfork(end_idle_threads, nullptr, nullptr);
}();

}  // namespace

int Team::usual_size() {
  const int size = std::min(usable_cores(), omp_get_max_threads());
  // The policy `primary`, whose name changed in OpenMP 5.1, keeps a team in one place.
  constexpr auto primary = static_cast<omp_proc_bind_t>(2);
  if (omp_get_proc_bind() != primary) return size;
  return std::clamp(omp_get_place_num_procs(0), 1, size);
}

void Team::run(int64_t count, const void* body, void (*call)(const void*, Share)) const {
  if (size_ == 1) return call(body, {0, count, 0});
#pragma omp parallel num_threads(size_)
  for (int member = omp_get_thread_num(); member < size_; member += omp_get_num_threads()) {
    call(body, {count * member / size_, count * (member + 1) / size_, member});
  }
}

Team::Queues::Queues(int64_t count, int members) : size_(std::min(members, most)) {
  for (int i = 0; i < size_; ++i) {
    queues_[i].next.store(count * i / size_, std::memory_order_relaxed);
    queues_[i].end = count * (i + 1) / size_;
  }
}

Team Team::granted() const {
  if (omp_in_parallel() != 0 || omp_get_max_active_levels() == 0) return Team(1);
  return Team(std::min(size_, omp_get_thread_limit()), grain_);
}

TeamScope::TeamScope(Team team)
    : previous_(omp_get_max_threads()), was_dynamic_(omp_get_dynamic()) {
  omp_set_num_threads(team.size());
  omp_set_dynamic(0);
}

TeamScope::~TeamScope() {
  omp_set_num_threads(previous_);
  omp_set_dynamic(was_dynamic_);
}

}  // namespace convolt::cpu
