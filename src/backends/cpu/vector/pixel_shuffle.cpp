#include "ops/tensor/pixel_shuffle.hpp"

#include "backends/cpu/vector/kernels.hpp"

namespace convolt::cpu {
namespace {

/// Moves one line of the small image, which is r lines of the large one.
template <bool Backward>
void shuffle_line(const PixelShuffle& shuffle, const float* from, float* to) {
  const int64_t r = shuffle.scale;
  const int64_t channels = shuffle.large.channels;
  for (int64_t y = 0, large = 0; y < r; ++y) {
    for (int64_t pixel = 0; pixel < shuffle.width / r; ++pixel) {
      for (int64_t x = 0; x < r; ++x, large += channels) {
        const int64_t small = pixel * shuffle.small.channels + y * r + x;
        for (int64_t c = 0, step = 0; c < channels; ++c, step += r * r)
          to[Backward ? small + step : large + c] = from[Backward ? large + c : small + step];
      }
    }
  }
}

Kernel pixel_shuffle(const Problem& problem, Team team) {
  const PixelShuffle shuffle = PixelShuffle::of(problem);
  const int64_t size = shuffle.large.channels * shuffle.width * shuffle.scale;
  const auto move = shuffle.backward ? shuffle_line<true> : shuffle_line<false>;
  return {[=](const Launch& launch) {
    team.for_elements(2 * shuffle.large.size())
        .share(shuffle.large.size() / size, [&](Share lines) {
          for (int64_t at = lines.begin * size; at < lines.end * size; at += size)
            move(shuffle, launch.input<float>() + at, launch.output<float>() + at);
        });
  }};
}

const KernelDefs kernels{{&pixel_shuffle_op, pixel_shuffle},
                         {&pixel_shuffle_grad_op, pixel_shuffle}};

}  // namespace
}  // namespace convolt::cpu
