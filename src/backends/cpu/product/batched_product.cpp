#include "ops/tensor/batched_product.hpp"

#include "backends/cpu/product/grid.hpp"
#include "backends/cpu/scratch.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/batched_product.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/product/gemm-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// A thread takes a block of one product's rows at a time, and packs its right factor once.
Kernel batched_product(const Problem& problem, Team team) {
  const MatrixProduct p = BatchedProduct::matrices(problem);
  const Packing packing{p.k, p.n};
  const int64_t block = even_block(p.m, 12 * tile_rows, tile_rows);
  const int64_t blocks = ceil_div(p.m, block);
  const int64_t count = problem.input().shape[0];
  team = team.for_elements(problem.flops() / 32 + problem.output().size());
  ScratchPlan plan;
  const Slot<float> packed_slot = plan.add(packing.size(), team.size());
  const Slot<int64_t> held_slot = plan.add<int64_t>(1, team.size());
  const auto run = [=](const Launch& launch) {
    for (int member = 0; member < team.size(); ++member) *held_slot.in(launch.scratch, member) = -1;
    team.balance(count * blocks, [&](int64_t item, int member) {
      const int64_t n = item / blocks;
      const int64_t first = item % blocks * block;
      float* packed = packed_slot.in(launch.scratch, member);
      if (std::exchange(*held_slot.in(launch.scratch, member), n) != n)
        packing.pack(launch.input<float>(1) + n * p.k * p.n, p.transposed_b, packed, Team(1));
      const float* a = launch.input<float>(0) + n * p.m * p.k;
      multiply({std::min(block, p.m - first), p.n, p.k,
                p.transposed_a ? Rows{a + first, 1, p.m} : Rows{a + first * p.k, p.k},
                packing.at(packed, 0), launch.output<float>() + (n * p.m + first) * p.n, p.n});
    });
  };
  return {run, plan.bytes()};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(batched_product)

const KernelDefs kernels{{&batched_product_op, batched_product}};

}  // namespace
}  // namespace convolt::cpu
#endif
