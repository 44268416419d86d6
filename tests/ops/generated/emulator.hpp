#pragma once

#include "backends/cuda/generated/plan.hpp"
#include "runtime/host_backend.hpp"
#include "support/files.hpp"

namespace convolt::test {

/// All that a GPU's generators have for a problem.
std::vector<cuda::GeneratedPlan> plans_for(const Problem& problem, int multiprocessors);

/// A device whose one kernel for each problem is a generated one. The host's compiler builds its
/// text, which then runs with a thread for each of a block's.
class Emulator : public HostBackend {
 public:
  explicit Emulator(int multiprocessors)
      : HostBackend("emulator", ""), multiprocessors_(multiprocessors) {}

  std::vector<Candidate> candidates(const Problem& problem, const KernelOptions&, Stream&) override;

  int split_sums = 0;

 private:
  Kernel emulated(const cuda::GeneratedStage& stage);

  int multiprocessors_;
  TempDir dir_;
  int files_ = 0;
};

}  // namespace convolt::test
