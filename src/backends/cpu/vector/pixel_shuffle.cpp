#include "ops/tensor/pixel_shuffle.hpp"

#include "backends/cpu/vector/kernels.hpp"

namespace convolt::cpu {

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

}  // namespace convolt::cpu
