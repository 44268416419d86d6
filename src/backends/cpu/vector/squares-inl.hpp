#if defined(CONVOLT_CPU_SQUARES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_SQUARES_INL
#undef CONVOLT_CPU_SQUARES_INL
#else
#define CONVOLT_CPU_SQUARES_INL
#endif

#include <numeric>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// The sum of (`factor` × value)². `scratch` has room for a double for each member of the team.
inline double sum_of_squares(Team team, const float* values, int64_t size, float factor,
                             void* scratch) {
  // Runs this short are summed in float32, and their sums in double.
  constexpr int64_t run = 256;
  auto* parts = static_cast<double*>(scratch);
  team.share(size, [&](Share share) {
    double total = 0;
    for (int64_t first = share.begin; first < share.end; first += run) {
      Vec sum = zeros();
      for_each_vector(first, std::min(first + run, share.end),
                      [&](int64_t i, auto io) CONVOLT_INLINE {
                        const Vec value = io.load(values + i) * splat(factor);
                        sum = hn::MulAdd(value, value, sum);
                      });
      total += sum_of_lanes(sum);
    }
    parts[share.member] = total;
  });
  return std::accumulate(parts, parts + team.size(), 0.0);
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
