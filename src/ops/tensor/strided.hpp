#pragma once

#include "core/random.hpp"
#include "ir/problem.hpp"

// Operators on float32 tensors with any strides, which serve the shards of a ShardedTensor. An
// operand is the address of a first element, and need only be aligned to that.

namespace convolt {

struct WalkOffsets {
  int64_t source = 0;
  int64_t target = 0;
};
CONVOLT_ATTRIBUTE(WalkOffsets, source, target)

/// Steps through a source and a target of one shape.
struct Walk {
  static constexpr int max_axes = 8;
  using Offsets = WalkOffsets;

  int rank = 1;
  int64_t size = 1;
  int64_t sizes[max_axes] = {1};
  Offsets steps[max_axes] = {};

  /// From their strides. Follows the target's memory, with as few axes as can be.
  static Walk of(const Shape& shape, const Shape& source, const Shape& target);

  CONVOLT_HOST_DEVICE Offsets at(int64_t index) const {
    Offsets offsets;
    for (int axis = rank - 1; axis >= 0; --axis) {
      const int64_t rest = axis == 0 ? 0 : index / sizes[axis];
      offsets.source += (index - rest * sizes[axis]) * steps[axis].source;
      offsets.target += (index - rest * sizes[axis]) * steps[axis].target;
      index = rest;
    }
    return offsets;
  }
};
CONVOLT_ATTRIBUTE(Walk, rank, size, sizes, steps)

/// target = alpha × source + beta × target. With a beta of 0 the target isn't read.
struct Mix {
  float alpha = 1;
  float beta = 0;

  bool copies() const { return alpha == 1 && beta == 0; }

  CONVOLT_HOST_DEVICE void apply(float source, float& target) const {
    target = beta == 0 ? alpha * source : alpha * source + beta * target;
  }
};
CONVOLT_ATTRIBUTE(Mix, alpha, beta)

/// (source) -> target, in place. It has a Walk and a Mix.
extern const OpDef mix_op;

/// Which rows of a source go to which rows of a target. Its plan is an i64 array: where each run
/// starts, and where the last ends; the offset of each run's target row; the offset of each source
/// row, run after run. No two runs have the same target.
struct RowMoves {
  Walk row;
  Mix mix;
  int64_t runs = 0;

  CONVOLT_HOST_DEVICE void apply(const int64_t* plan, int64_t run, Walk::Offsets at,
                                 const float* source, float* target) const {
    const int64_t* targets = plan + runs + 1;
    const int64_t* sources = targets + runs;
    float& place = target[targets[run] + at.target];
    float value = mix.beta == 0 ? 0 : place;
    for (int64_t i = plan[run]; i < plan[run + 1]; ++i) {
      mix.apply(source[sources[i] + at.source], value);
    }
    place = value;
  }
};
CONVOLT_ATTRIBUTE(RowMoves, row, mix, runs)

/// (source, plan) -> target, in place.
extern const OpDef mix_rows_op;

struct FillSettings {
  uint64_t seed = 0;
  uint32_t site = 0;
  float low = 0;
  float high = 0;
  int64_t origin = 0;
};
CONVOLT_ATTRIBUTE(FillSettings, seed, site, low, high, origin)

/// The values that `uniform` of core/sampling.hpp gives to a whole tensor, for any part of it.
struct UniformFill {
  Random random;
  float low;
  float range;
  int64_t origin;  ///< The place of the part's first element in the whole.

  static UniformFill of(const Attrs& attrs);

  CONVOLT_HOST_DEVICE RandomBits bits(int64_t place) const { return random.at(place / 4); }

  CONVOLT_HOST_DEVICE float value(const RandomBits& drawn, int64_t place) const {
    const float unit = unit_interval(drawn.word[place % 4]);
#ifdef __CUDA_ARCH__
    return low + __fmul_rn(range, unit);  // A fused operation would round unlike the host.
#else
    return low + range * unit;
#endif
  }
};

/// () -> target. It has `FillSettings`, and a Walk whose source is the whole tensor.
extern const OpDef fill_uniform_op;

/// (dense values) -> `square_sum_parts` doubles, which add up to the sum of their squares.
extern const OpDef square_sum_op;
inline constexpr int64_t square_sum_parts = 1024;

}  // namespace convolt
