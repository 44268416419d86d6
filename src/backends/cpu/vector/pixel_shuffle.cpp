#include "ops/tensor/pixel_shuffle.hpp"

#include "backends/cpu/vector/kernels.hpp"

namespace convolt::cpu {
namespace {

Kernel pixel_shuffle(const Problem& problem, Team team) {
  const PixelShuffle shuffle = PixelShuffle::of(problem);
  const int64_t size = shuffle.example_size();
  return {[=](const Launch& launch) {
    team.for_elements(2 * shuffle.large.size()).share(shuffle.large.size(), [&](Share share) {
      for (int64_t i = share.begin; i < share.end; ++i) {
        shuffle.copy(i / size, i % size, launch.input<float>(), launch.output<float>());
      }
    });
  }};
}

const KernelDefs kernels{{&pixel_shuffle_op, pixel_shuffle},
                         {&pixel_shuffle_grad_op, pixel_shuffle}};

}  // namespace
}  // namespace convolt::cpu
