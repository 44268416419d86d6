#include "ops/loss/nce.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/table.cuh"
#include "ops/nn/table.hpp"

namespace convolt::cuda {
namespace {

__global__ void draw_noise(NoiseDraw draw, int64_t count, const int32_t* labels,
                           const StepState* state, const float* keep, const int32_t* alias,
                           const float* log_share, int32_t* samples, float* expected,
                           int32_t* noise) {
  await_inputs();
  const int64_t i = thread_index();
  if (i >= count) return;
  const int32_t sample = draw.sample(i, *state, labels, keep, alias);
  samples[i] = sample;
  expected[i] = draw.log_factor + log_share[sample];
  if (noise != nullptr && i >= draw.batch) noise[i - draw.batch] = sample;
}

/// What turns a sample's product with an example into its part of the loss.
struct Terms {
  int64_t batch;
  const float* biases;
  const float* expected;
  const StepState* state;

  static Terms in(const Launch& launch, int64_t batch) {
    return {batch, launch.input<float>(Contrast::biases), launch.input<float>(Contrast::expected),
            launch.input<StepState>(Contrast::state)};
  }

  __device__ LossTerm<float> of(float product, int64_t sample, bool is_label) const {
    auto term =
        LossTerm<float>::of(true, product + (biases[sample] - expected[sample]), is_label ? 1 : 0);
    term.slope *= state->loss_scale / static_cast<float>(batch);
    return term;
  }
};

/// A warp for each example.
template <class T>
__global__ void contrast_shared(Terms terms, int draws, const T* products, float* losses,
                                T* dproducts) {
  await_inputs();
  const int64_t n = thread_index() / warp_threads;
  if (n >= terms.batch) return;
  float loss = 0;
  for (int j = threadIdx.x % warp_threads; j < draws; j += warp_threads) {
    const LossTerm<float> term = terms.of(products[n * draws + j], terms.batch + j, false);
    loss += term.loss;
    dproducts[n * draws + j] = term.slope;
  }
  losses[n] = sum_across(warp_threads, loss);
}

template <class T>
struct Examples {
  int packs;
  int per_row;
  const T* x;
  const int32_t* samples;
  const float* earlier_losses;
  const T* earlier_dx;
  float* losses;
  T* dx;
  float* slopes;
};

/// `group` threads for each example. They pass over its samples' rows twice, for the products and
/// then for dx, and the second time those come from the cache.
template <class T, int N>
__global__ void contrast_own(Terms terms, Table table, int group, Examples<T> e) {
  await_inputs();
  const bool exists = thread_index() / group < terms.batch;
  const int64_t n = exists ? thread_index() / group : 0;
  const int lane = threadIdx.x % group;
  const int64_t first = n * e.per_row;
  float loss = e.earlier_losses == nullptr ? 0 : e.earlier_losses[n];
  for (int j = 0; j < e.per_row; ++j) {
    const float* row = table.row(e.samples[first + j]);
    float product = 0;
#pragma unroll 4
    for (int pack = lane; pack < e.packs; pack += group) {
      const Floats<N> weight = load<N>(row, pack).floats();
      const Floats<N> x = load<N>(e.x, n * e.packs + pack).floats();
      each<N>([&](int c) { product += weight[c] * x[c]; });
    }
    product = across_warps(group, product, [](float a, float b) { return a + b; });
    if (lane > 0 || !exists) continue;
    const LossTerm<float> term = terms.of(product, first + j, j == 0);
    e.losses[n] = loss += term.loss;
    e.slopes[first + j] = term.slope;
  }
  __syncthreads();
  for (int pack = lane; exists && pack < e.packs; pack += group) {
    const int64_t at = n * e.packs + pack;
    Floats<N> sum = e.earlier_dx == nullptr ? Floats<N>{} : load<N>(e.earlier_dx, at).floats();
    for (int j = 0; j < e.per_row; ++j) {
      const Floats<N> weight = load<N>(table.row(e.samples[first + j]), pack).floats();
      const float slope = e.slopes[first + j];
      each<N>([&](int c) { sum[c] += slope * weight[c]; });
    }
    store(e.dx, at, sum);
  }
}

Kernel draw_noise_kernel(const Problem& problem, const Gpu&) {
  using Slot = NoiseDraw;
  return {[draw = NoiseDraw::of(problem), count = problem.output().size()](const Launch& launch) {
    enqueue(launch, Grid::over(count), draw_noise, draw, count, launch.input<int32_t>(Slot::labels),
            launch.input<StepState>(Slot::state), launch.input<float>(Slot::keep),
            launch.input<int32_t>(Slot::alias), launch.input<float>(Slot::log_share),
            launch.output<int32_t>(Slot::samples), launch.output<float>(Slot::expected),
            launch.output<int32_t>(Slot::noise));
  }};
}

Kernel contrast_shared_kernel(const Problem& problem, const Gpu&) {
  const int64_t batch = problem.input().shape[0];
  const auto draws = static_cast<int>(problem.input().shape[1]);
  return with_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(batch * warp_threads), contrast_shared<T>,
              Terms::in(launch, batch), draws, launch.input<T>(Contrast::values),
              launch.output<float>(Contrast::losses), launch.output<T>(Contrast::dvalues));
    }};
  });
}

Kernel contrast_own_kernel(const Problem& problem, const Gpu&) {
  using Slot = Contrast;
  const Table split = Table::of(problem, Slot::table);
  const int64_t batch = problem.input().shape[0];
  const auto per_row = static_cast<int>(problem.attrs.get<PerRow>().count);
  return with_row_packs(problem.input().dtype, split.width, [&]<class T, int N>() {
    const auto packs = static_cast<int>(split.width / N);
    const int group = std::clamp<int>(std::bit_floor(packs / 4U), warp_threads, block_threads);
    return Kernel{[=](const Launch& launch) {
      const Examples<T> examples{packs,
                                 per_row,
                                 launch.input<T>(Slot::values),
                                 launch.input<int32_t>(Slot::samples),
                                 launch.input<float>(Slot::earlier_losses),
                                 launch.input<T>(Slot::earlier_dx),
                                 launch.output<float>(Slot::losses),
                                 launch.output<T>(Slot::dvalues),
                                 launch.output<float>(Slot::slopes)};
      enqueue(launch, Grid::over(batch * group), contrast_own<T, N>, Terms::in(launch, batch),
              table_in(launch, split, Slot::table), group, examples);
    }};
  });
}

const KernelDefs kernels{{&contrast_own_op, own<contrast_own_kernel>},
                         {&contrast_shared_op, own<contrast_shared_kernel>},
                         {&draw_noise_op, own<draw_noise_kernel>}};

}  // namespace
}  // namespace convolt::cuda
