// Attention, for a block of one head's queries at a time, so that their weights stay in the cache.

#include "ops/nn/attention.hpp"

#include "backends/cpu/product/grid.hpp"
#include "backends/cpu/scratch.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/attention.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/product/gemm-inl.hpp"
#include "backends/cpu/vector/functions-inl.hpp"
#include "backends/cpu/vector/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

/// The sizes of a problem, and the buffers that hold one head's matrices as right factors.
struct Heads : Attention {
  explicit Heads(const Problem& problem)
      : Attention(Attention::of(problem)),
        block(even_block(tokens, 12 * tile_rows, tile_rows)),
        blocks(ceil_div(tokens, block)),
        token_pitch(odd_pitch(tokens)),
        depth_pitch(odd_pitch(depth)),
        qkv_pitch(3 * channels()) {}

  int64_t block;  ///< Of queries.
  int64_t blocks;
  int64_t token_pitch;  ///< Of a buffer with a column for each token.
  int64_t depth_pitch;
  int64_t qkv_pitch;

  /// Of a head's first element, in a tensor with `pitch` channels. `head` counts through the batch.
  int64_t start(int64_t head, int64_t pitch) const {
    return head / heads * tokens * pitch + head % heads * depth;
  }

  Panels copied(const float* matrix, int64_t rows, int64_t pitch, float* buffer) const {
    copy_rows(rows, depth, matrix, pitch, buffer, depth_pitch);
    return {buffer, depth_pitch};
  }

  /// Of a third of qkv.
  Panels transposed(const float* matrix, float* buffer) const {
    // Leftovers in the spare lanes could be subnormal, which is slow.
    for (int64_t d = 0; d < depth; ++d)
      AllLanes::store(zeros(), buffer + d * token_pitch + (tokens - 1) / lanes * lanes);
    transpose(tokens, depth, matrix, qkv_pitch, buffer, token_pitch);
    return {buffer, token_pitch};
  }
};

/// Turns a row of products into its softmax, after they are multiplied by `scale`. Returns the
/// logarithm of the denominator.
float softmax_row(float* row, int64_t count, float scale) {
  Vec most = splat(-INFINITY);
  for_each_vector(0, count, [&](int64_t i, auto io) CONVOLT_INLINE {
    most = hn::Max(most, io.fill(io.load(row + i), most));
  });
  most = hn::MaxOfLanes(floats, most);
  Vec sums = zeros();
  for_each_vector(0, count, [&](int64_t i, auto io) CONVOLT_INLINE {
    const Vec weight = io.fill(exponential((io.load(row + i) - most) * splat(scale)), zeros());
    AllLanes::store(weight, row + i);
    sums += weight;
  });
  const float sum = sum_of_lanes(sums);
  const Vec factor = splat(1 / sum);
  for (int64_t i = 0; i < count; i += lanes)
    AllLanes::store(AllLanes::load(row + i) * factor, row + i);
  return hn::GetLane(most) * scale + std::log(sum);
}

float dot(const float* a, const float* b, int64_t count) {
  Vec sums = zeros();
  for_each_vector(0, count, [&](int64_t i, auto io) CONVOLT_INLINE {
    sums = hn::MulAdd(io.load(a + i), io.load(b + i), sums);
  });
  return sum_of_lanes(sums);
}

}  // namespace

Kernel attention(const Problem& problem, Team team) {
  const Heads a(problem);
  team = team.for_elements(problem.flops() / 32);
  ScratchPlan plan;
  const Slot<float> key_slot = plan.add(a.depth * a.token_pitch, team.size());
  const Slot<float> value_slot = plan.add(a.tokens * a.depth_pitch, team.size());
  const Slot<float> weight_slot = plan.add(a.block * a.token_pitch, team.size());
  const Slot<int64_t> held_slot =
      plan.add<int64_t>(team.size());  // The head in each one's buffers.
  const auto run = [=](const Launch& launch) {
    std::fill_n(held_slot.in(launch.scratch), team.size(), -1);
    team.balance(a.batch * a.heads * a.blocks, [&](int64_t item, int member) {
      const int64_t head = item / a.blocks;
      const int64_t first = item % a.blocks * a.block;
      const int64_t rows = std::min(a.block, a.tokens - first);
      const float* q = launch.input<float>() + a.start(head, a.qkv_pitch);
      float* weights = weight_slot.in(launch.scratch, member);
      const Panels keys{key_slot.in(launch.scratch, member), a.token_pitch};
      const Panels values{value_slot.in(launch.scratch, member), a.depth_pitch};
      if (std::exchange(held_slot.in(launch.scratch)[member], head) != head) {
        a.transposed(q + a.channels(), key_slot.in(launch.scratch, member));
        a.copied(q + 2 * a.channels(), a.tokens, a.qkv_pitch,
                 value_slot.in(launch.scratch, member));
      }
      multiply({rows,
                a.tokens,
                a.depth,
                {q + first * a.qkv_pitch, a.qkv_pitch},
                keys,
                weights,
                a.token_pitch});
      float* log_sums = launch.output<float>(1) + head * a.tokens + first;
      for (int64_t row = 0; row < rows; ++row)
        log_sums[row] =
            softmax_row(weights + row * a.token_pitch, a.tokens, static_cast<float>(a.scale()));
      float* y = launch.output<float>() + a.start(head, a.channels()) + first * a.channels();
      multiply({rows, a.depth, a.tokens, {weights, a.token_pitch}, values, y, a.channels()});
    });
  };
  return {run, plan.bytes()};
}

Kernel attention_grad(const Problem& problem, Team team) {
  const Heads a(problem);
  team = team.for_elements(problem.flops() / 32);
  ScratchPlan plan;
  const auto buffers = [&](int64_t rows, int64_t pitch, int count) {
    return plan.add(rows * pitch, count * team.size());
  };
  const Slot<float> transposed_slot = buffers(a.depth, a.token_pitch, 2);
  const Slot<float> key_slot = buffers(a.tokens, a.depth_pitch, 1);
  const Slot<float> block_slot = buffers(a.block, a.depth_pitch, 2);
  const Slot<float> weight_slot = buffers(a.block, a.token_pitch, 2);

  const auto run_head = [=](const Launch& launch, int64_t member, int64_t head) {
    const auto buffer = [&](const Slot<float>& slot, int which) {
      return slot.in(launch.scratch, 2 * member + which);
    };
    const int64_t c = a.channels();
    const float* q = launch.input<float>(Attention::qkv) + a.start(head, a.qkv_pitch);
    const float* y = launch.input<float>(Attention::y) + a.start(head, c);
    const float* dy = launch.input<float>(Attention::dy) + a.start(head, c);
    const float* log_sums = launch.input<float>(Attention::log_sums) + head * a.tokens;
    float* dq = launch.output<float>() + a.start(head, a.qkv_pitch);
    const Panels keys = a.copied(q + c, a.tokens, a.qkv_pitch, key_slot.in(launch.scratch, member));
    const Panels turned_keys = a.transposed(q + c, buffer(transposed_slot, 0));
    const Panels turned_values = a.transposed(q + 2 * c, buffer(transposed_slot, 1));
    float* weights = buffer(weight_slot, 0);
    float* slopes = buffer(weight_slot, 1);  // Of the weights, and then of the products.
    const Vec scale = splat(static_cast<float>(a.scale()));

    for (int64_t first = 0; first < a.tokens; first += a.block) {
      const int64_t rows = std::min(a.block, a.tokens - first);
      const Panels queries =
          a.copied(q + first * a.qkv_pitch, rows, a.qkv_pitch, buffer(block_slot, 0));
      const Panels dys = a.copied(dy + first * c, rows, c, buffer(block_slot, 1));
      multiply({rows,
                a.tokens,
                a.depth,
                {queries.data, a.depth_pitch},
                turned_keys,
                weights,
                a.token_pitch});
      multiply({rows,
                a.tokens,
                a.depth,
                {dys.data, a.depth_pitch},
                turned_values,
                slopes,
                a.token_pitch});
      for (int64_t row = 0, i = first; row < rows; ++row, ++i) {
        const Vec log_sum = splat(log_sums[i]);
        const Vec mean_slope = splat(dot(dy + i * c, y + i * c, a.depth));
        const int64_t begin = row * a.token_pitch;
        for_each_vector(begin, begin + a.tokens, [=](int64_t at, auto io) CONVOLT_INLINE {
          const Vec weight = exponential(hn::MulSub(io.load(weights + at), scale, log_sum));
          AllLanes::store(weight, weights + at);
          AllLanes::store(weight * scale * (io.load(slopes + at) - mean_slope), slopes + at);
        });
      }
      multiply({rows,
                a.depth,
                a.tokens,
                {slopes, a.token_pitch},
                keys,
                dq + first * a.qkv_pitch,
                a.qkv_pitch});
      const auto add_transposed = [&](const float* left, const Panels& right, float* sums) {
        multiply({a.tokens,
                  a.depth,
                  rows,
                  {left, 1, a.token_pitch},
                  right,
                  sums,
                  a.qkv_pitch,
                  first == 0 ? nullptr : sums});
      };
      add_transposed(slopes, queries, dq + c);
      add_transposed(weights, dys, dq + 2 * c);
    }
  };
  const auto run = [=](const Launch& launch) {
    team.balance(a.batch * a.heads,
                 [&](int64_t head, int member) { run_head(launch, member, head); });
  };
  return {run, plan.bytes()};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(attention)
CONVOLT_DISPATCH(attention_grad)

const KernelDefs kernels{{&attention_op, attention}, {&attention_grad_op, attention_grad}};

}  // namespace
}  // namespace convolt::cpu
#endif
