#include "backends/cuda/generated/warpgroup.hpp"

#include <fmt/format.h>

namespace convolt::cuda {
namespace {

constexpr std::string_view warpgroup_text = R"cuda(
// Of a chunk of shared memory, in chunks. The shuffle keeps the compiler from working out every
// product's addresses before its loop, for which it has too few registers.
__device__ inline unsigned address_of(int place) {
  return __shfl_sync(~0U, (unsigned(__cvta_generic_to_shared(dynamic_shared())) >> 4 & 0x3FFF) + place, 0);
}

// Read through a shuffle, the compiler knows that a warp's lanes agree on it.
__device__ inline int team_index() { return __shfl_sync(~0U, threadIdx.x / 128, 0); }

__device__ inline void sync_team(int team) { asm volatile("bar.sync %0, 128;" :: "r"(1 + team) : "memory"); }
__device__ inline void await_turn(int team) { asm volatile("bar.sync %0, 256;" :: "r"(5 + team) : "memory"); }
__device__ inline void pass_turn(int team) { asm volatile("bar.arrive %0, 256;" :: "r"(5 + team) : "memory"); }

// Unlike `__syncthreads`, it may be called from several places at once.
__device__ inline void sync_block() { asm volatile("barrier.sync 0;" ::: "memory"); }

// From global to shared memory, or of zeros unless `exists`. It goes through the L1 cache, which is
// up to twice as fast where neighbouring chunks have distant targets.
template <int bytes>
__device__ inline void start_copy(void* target, const void* source, bool exists) {
  const unsigned to = __cvta_generic_to_shared(target), size = exists ? bytes : 0;
  asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" :: "r"(to), "l"(source), "r"(size), "n"(bytes) : "memory");
}

__device__ inline void close_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int pending> __device__ inline void await_copies() { asm volatile("cp.async.wait_group %0;" :: "n"(pending) : "memory"); }

__device__ inline void publish_to_tensor_cores() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }
__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void close_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
__device__ inline void await_products() { asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory"); }

// Keeps the compiler from moving a use of a sum across this point.
__device__ inline void pin(float& sum) { asm volatile("" : "+f"(sum) :: "memory"); }

// Two matrices of 8 × 8 values, whose rows the first 16 lanes name.
template <bool transposed>
__device__ inline void store_fragments(void* row, unsigned first, unsigned second) {
  const unsigned to = __cvta_generic_to_shared(row);
  if constexpr (transposed) asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};" :: "r"(to), "r"(first), "r"(second) : "memory");
  else asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" :: "r"(to), "r"(first), "r"(second) : "memory");
}

__device__ inline unsigned funnel_shift(unsigned low, unsigned high, unsigned bits) { return __funnelshift_r(low, high, bits); }

// Of two pairs of 16-bit numbers.
__device__ inline unsigned low_bytes(unsigned a, unsigned b) { return __byte_perm(a, b, 0x6420); }

// On two values at once. NaN is the largest, and a later NaN beats an earlier one.
#define PAIRS(type) \
  __device__ inline unsigned larger_pair(type, unsigned a, unsigned b) { asm("max.NaN." #type "x2 %0, %0, %1;" : "+r"(a) : "r"(b)); return a; } \
  __device__ inline unsigned pair_beats(type, unsigned later, unsigned best) { \
    unsigned greater, is_nan; \
    asm("set.gt.u32." #type "x2 %0, %1, %2;" : "=r"(greater) : "r"(later), "r"(best)); \
    asm("set.neu.u32." #type "x2 %0, %1, %1;" : "=r"(is_nan) : "r"(later)); \
    return greater | is_nan; \
  }
PAIRS(f16)
PAIRS(bf16)
)cuda";

}  // namespace

std::string warpgroup_intrinsics(const WarpgroupProduct& product) {
  const int64_t count = product.columns / 2;
  std::vector<std::string> places;
  std::vector<std::string> operands;
  for (int64_t i = 0; i < count; ++i) {
    places.push_back(fmt::format("%{}", i));
    operands.push_back(fmt::format(R"("+f"(sums[{}]))", i));
  }
  return fmt::format(
      R"({0}
__device__ inline void start_product(float (&sums)[{1}], unsigned long long a, unsigned long long b) {{
  asm volatile("wgmma.mma_async.sync.aligned.m64n{2}k16.f32.{3}.{3} {{{4}}}, %{1}, %{5}, 1, 1, 1, {6:d}, {7:d};" : {8} : "l"(a), "l"(b));
}}
)",
      warpgroup_text, count, product.columns, name_of(product.dtype), fmt::join(places, ", "),
      count + 1, product.transposed_a, product.transposed_b, fmt::join(operands, ", "));
}

}  // namespace convolt::cuda
