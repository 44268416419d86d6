#include "backends/cpu/team.hpp"

#include <omp.h>

#include <algorithm>

#include "core/parallel.hpp"

namespace convolt::cpu {

int Team::usual_size() { return std::min(usable_cores(), omp_get_max_threads()); }

void Team::run(int64_t count, const void* body, void (*call)(const void*, Share)) const {
  if (size_ == 1) return call(body, {0, count, 0});
#pragma omp parallel num_threads(size_)
  for (int member = omp_get_thread_num(); member < size_; member += omp_get_num_threads()) {
    call(body, {count * member / size_, count * (member + 1) / size_, member});
  }
}

TeamScope::TeamScope(Team team) : previous_(omp_get_max_threads()) {
  omp_set_num_threads(team.size());
}

TeamScope::~TeamScope() { omp_set_num_threads(previous_); }

}  // namespace convolt::cpu
