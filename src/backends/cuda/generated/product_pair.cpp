// A block keeps all weights in shared memory, in the order in which its lanes hand them to the
// tensor cores. A warp takes 16 pixels at a time, and goes through the wide tensor in groups of 32
// channels.
//
// A lane holds chunks of eight neighbouring channels, of an upper and a lower pixel. Those are what
// it loads and stores, and also a product's left operand: that shuffles the terms of a sum, but
// alike on both sides. The filters are shuffled so that a result is such a chunk again.

#include "backends/cuda/generated/product_pair.hpp"

#include <fmt/format.h>

#include "backends/cuda/generated/expression.hpp"
#include "backends/cuda/generated/prelude.hpp"

namespace convolt::cuda {
namespace {

constexpr std::string_view product_pair_text = R"cuda(
constexpr int steps = (in + more_in) / 32, groups = middle / 32, out_groups = out / 32;
using Chunk = Words<16>;

struct Shared {
  Chunk weight[groups][steps][4][32], next_weight[groups][out_groups][4][32];
  Pack<float> bias[middle / 8], next_bias[out / 8];
};

// The filter that a lane holds in one of a group's four fragments.
__device__ inline int filter_of(int group, int fragment, int lane) { return 32 * group + lane / 8 * 8 + 2 * fragment + lane / 4 % 2; }

// What a lane has of 32 channels of the warp's pixels.
struct Chunks {
  Chunk at[2];

  __device__ void read(const T* tensor, int channels, long long row, int group) {
    EACH(half, 2) {
      at[half] = {};
      if (row + 8 * half < rows) at[half] = load(tensor + (row + 8 * half) * channels + 32 * group + threadIdx.x % 4 * 8);
    }
  }

  __device__ void write(T* tensor, int channels, long long row, int group) const {
    EACH(half, 2) {
      if (row + 8 * half < rows) store(tensor + (row + 8 * half) * channels + 32 * group + threadIdx.x % 4 * 8, unpack<T>(at[half]));
    }
  }
};

// The same, as sums.
struct Sums {
  Fragment at[4];

  __device__ void start(const Pack<float>* biases, int group) {
    const Pack<float> bias = biases[4 * group + threadIdx.x % 4];
    EACH(j, 4) EACH(i, 4) at[j].at[i] = bias.at[2 * j + i % 2];
  }

  __device__ void add(const Chunks& terms) {
    EACH(j, 4) EACH(i, 4) at[j].at[i] += widen(unpack<T>(terms.at[i / 2]).at[2 * j + i % 2]);
  }

  __device__ void add_product(const Chunks& x, const Chunk (&filters)[4][32]) {
    Chunk b[4];
    EACH(j, 4) b[j] = filters[j][threadIdx.x % 32];
    EACH(k, 2) EACH(j, 4) {
      const unsigned a[4] = {x.at[0].at[2 * k], x.at[1].at[2 * k], x.at[0].at[2 * k + 1], x.at[1].at[2 * k + 1]};
      at[j] = multiply_add(T(), a, b[j].at[2 * k], b[j].at[2 * k + 1], at[j]);
    }
  }

  template <Real (*function)(Real)>
  __device__ Chunks finish() const {
    Chunks result;
    EACH(half, 2) EACH(j, 4) result.at[half].at[j] = put_pair(T(), function(at[j].at[2 * half]), function(at[j].at[2 * half + 1]));
    return result;
  }
};

// The addresses are those of all inputs, and then of both outputs.
__device__ inline void multiply(const Addresses& addresses) {
  const auto operand = [&](int slot) { return static_cast<T*>(addresses.at[slot]); };
  const T *x = operand(0), *residual = operand(3), *more_x = operand(4);
  Shared& shared = *static_cast<Shared*>(dynamic_shared());
  constexpr long long stride = blocks * warps * 16;
  const int own_row = threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
  Chunks next_inputs[steps], residuals[ahead];
  const auto fetch_inputs = [&](long long row) {
    EACH(i, steps) i < in / 32 ? next_inputs[i].read(x, in, row, i) : next_inputs[i].read(more_x, more_in, row, i - in / 32);
  };
  await_inputs();

  fetch_inputs(blockIdx.x * warps * 16 + own_row);
  if (has_residual) EACH(i, ahead) residuals[i].read(residual, middle, blockIdx.x * warps * 16 + own_row, i);
  _Pragma("unroll 4") for (int i = threadIdx.x; i < groups * steps * 128; i += 32 * warps) {
    const int group = i / 128 / steps, step = i / 128 % steps, filter = filter_of(group, i / 32 % 4, i % 32);
    const int channel = 32 * step + i % 4 * 8;
    shared.weight[group][step][i / 32 % 4][i % 32] =
        load(channel < in ? operand(1) + filter * in + channel : operand(5) + filter * more_in + channel - in);
  }
  _Pragma("unroll 4") for (int i = threadIdx.x; i < groups * out_groups * 128; i += 32 * warps) {
    const int group = i / 128 / out_groups, out_group = i / 128 % out_groups;
    shared.next_weight[group][out_group][i / 32 % 4][i % 32] =
        load(operand(7) + filter_of(out_group, i / 32 % 4, i % 32) * middle + 32 * group + i % 4 * 8);
  }
  for (int i = threadIdx.x; i < middle; i += 32 * warps) {
    shared.bias[i / 8].at[i % 8] = (has_bias ? widen(operand(2)[i]) : 0) + (has_more_bias ? widen(operand(6)[i]) : 0);
    if (i < out) shared.next_bias[i / 8].at[i % 8] = has_next_bias ? widen(operand(8)[i]) : 0;
  }
  __syncthreads();

  _Pragma("unroll 1") for (long long start = blockIdx.x * warps * 16; start < rows; start += stride) {
    const long long row = start + own_row;
    Chunks inputs[steps];
    EACH(i, steps) inputs[i] = next_inputs[i];
    fetch_inputs(row + stride);
    Sums outputs[out_groups];
    EACH(i, out_groups) outputs[i].start(shared.next_bias, i);
    _Pragma("unroll 1") for (int first = 0; first < groups; first += ahead) EACH(turn, ahead) {
      const int group = first + turn;
      Sums sums;
      sums.start(shared.bias, group);
      EACH(i, steps) sums.add_product(inputs[i], shared.weight[group][i]);
      if (has_residual) {
        const bool wraps = first + ahead == groups;
        sums.add(residuals[turn]);
        residuals[turn].read(residual, middle, wraps ? row + stride : row, wraps ? turn : group + ahead);
      }
      const Chunks wide = sums.finish<activate>();
      if (keeps_wide) wide.write(operand(10), middle, row, group);
      EACH(i, out_groups) outputs[i].add_product(wide, shared.next_weight[group][i]);
    }
    EACH(i, out_groups) outputs[i].finish<activate_next>().write(operand(9), out, row, i);
  }
}
)cuda";

}  // namespace

GeneratedPlan product_pair_plan(const Problem& problem, int multiprocessors) {
  using Slot = ProductPair;
  const auto [in, more_in, middle, out] = ProductPair::of(problem);
  const auto has = [&](int slot) { return problem.input(slot).present(); };
  const bool keeps_wide = problem.output(Slot::wide).present();
  // Twelve warps have 168 registers for each thread, and eight have 255. Fewer warps have to load
  // more groups of the residual ahead, at eight registers each.
  const int64_t needed = (in + more_in + out) / 2 + 64;
  const int64_t warps = needed + (has(Slot::residual) ? 32 : 0) <= 168 ? 12 : 8;
  int64_t ahead = !has(Slot::residual) ? 2 : warps == 8 && needed <= 160 ? 8 : 4;
  while (middle / 32 % ahead != 0) --ahead;
  const int64_t rows = problem.output().extents().rows();
  const int64_t blocks = std::min<int64_t>(ceil_div(rows, 16 * warps), multiprocessors);
  const std::string source =
      fmt::format("{}{}using T = {};{}{}{}{}",
                  constants_text(11, {{"quick", 1},
                                      {"width", 8},
                                      {"rows", rows},
                                      {"in", in},
                                      {"more_in", more_in},
                                      {"middle", middle},
                                      {"out", out},
                                      {"has_bias", has(Slot::bias)},
                                      {"has_residual", has(Slot::residual)},
                                      {"has_more_bias", has(Slot::more_bias)},
                                      {"has_next_bias", has(Slot::next_bias)},
                                      {"keeps_wide", keeps_wide},
                                      {"ahead", ahead},
                                      {"warps", warps},
                                      {"blocks", blocks}}),
                  prelude::elements, name_of(problem.output().dtype),
                  activation_text("activate", Activation::of(problem.attrs)),
                  activation_text("activate_next", problem.attrs.get<NextActivation>().activation),
                  product_pair_text, entry_text("multiply", 32 * warps, 1));

  GeneratedStage stage{source, blocks, static_cast<int>(32 * warps)};
  for (int slot = 0; slot <= Slot::next_bias; ++slot)
    stage.places.push_back(input_at(has(slot) ? slot : 0));
  stage.places.push_back(output_at(Slot::y));
  stage.places.push_back(output_at(keeps_wide ? Slot::wide : Slot::y));
  stage.shared_bytes = static_cast<int>(2 * middle * (in + more_in + out) + 4 * (middle + out));
  return {{stage}};
}

}  // namespace convolt::cuda
