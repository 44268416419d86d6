#include "ops/tensor/utility.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/optim/step.hpp"

namespace convolt::cuda {
namespace {

template <class T>
__global__ void blend(int64_t count, Real<T> alpha, Real<T> beta, const T* x, T* y) {
  await_inputs();
  const int64_t i = thread_index();
  if (i >= count) return;
  const Real<T> old = beta == 0 ? 0 : static_cast<Real<T>>(y[i]);
  y[i] = alpha * static_cast<Real<T>>(x[i]) + beta * old;
}

__global__ void advance_draw(StepState* state) {
  await_inputs();
  ++state->draw;
}

__global__ void update_scale(LossScaling scaling, StepState* state) {
  await_inputs();
  update_loss_scale(*state, scaling);
}

/// Returns whether this thread's results are all finite.
template <int N, class T>
__device__ bool scale_packs(T* data, int count, Real<T> factor) {
  constexpr int depth = 4;
  bool finite = true;
  for (int first = threadIdx.x; first < count; first += depth * block_threads) {
    Packed<T, N> fetched[depth];
    each<depth>([&](int d) {
      if (first + d * block_threads < count) fetched[d] = load<N>(data, first + d * block_threads);
    });
    each<depth>([&](int d) {
      if (first + d * block_threads >= count) return;
      Reals<T, N> values = fetched[d].floats();
      each<N>([&](int i) { values[i] *= factor; });
      const Packed<T, N> result = rounded<T>(values);
      values = result.floats();
      each<N>([&](int i) { finite = finite && isfinite(values[i]); });
      store(data, first + d * block_threads, result);
    });
  }
  return finite;
}

/// Whole packs in the middle, and single elements before and after.
template <class T>
__device__ bool unscale_as(const Stretch& stretch, float scale) {
  constexpr int wide = full_width<T>;
  T* data = static_cast<T*>(stretch.data);
  const Real<T> factor = 1 / static_cast<Real<T>>(scale);
  const int head =
      min(static_cast<int>(-reinterpret_cast<uintptr_t>(data) % 16 / sizeof(T)), stretch.size);
  const int packs = (stretch.size - head) / wide;
  const int tail = head + packs * wide;
  const bool middle = scale_packs<wide>(data + head, packs, factor);
  const bool before = scale_packs<1>(data, head, factor);
  return scale_packs<1>(data + tail, stretch.size - tail, factor) && before && middle;
}

/// A block for each stretch.
__global__ void __launch_bounds__(block_threads)
    unscale(const Stretch* stretches, StepState* state) {
  await_inputs();
  const Stretch stretch = stretches[blockIdx.x];
  const float scale = state->loss_scale;
  const bool finite = stretch.dtype == DType::f16    ? unscale_as<__half>(stretch, scale)
                      : stretch.dtype == DType::bf16 ? unscale_as<__nv_bfloat16>(stretch, scale)
                      : stretch.dtype == DType::f32  ? unscale_as<float>(stretch, scale)
                                                     : unscale_as<double>(stretch, scale);
  if (!finite) state->overflow = 1;
}

__global__ void zero_on_overflow(const Stretch* stretches, const StepState* state) {
  await_inputs();
  if (state->overflow == 0) return;
  const Stretch stretch = stretches[blockIdx.x];
  const int halves = stretch.dtype == DType::f64 ? 4 : stretch.dtype == DType::f32 ? 2 : 1;
  for (int i = threadIdx.x; i < stretch.size * halves; i += block_threads) {
    static_cast<uint16_t*>(stretch.data)[i] = 0;
  }
}

Grid over_stretches(const Problem& problem) {
  return {static_cast<unsigned>(problem.input().bytes() / sizeof(Stretch))};
}

Kernel blend_kernel(const Problem& problem, const Gpu&) {
  const int64_t count = problem.output().size();
  return with_any_type(problem.output().dtype, [&]<class T>() {
    const auto alpha = static_cast<Real<T>>(problem.attrs.get<BlendSettings>().alpha);
    const auto beta = static_cast<Real<T>>(problem.attrs.get<BlendSettings>().beta);
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), blend<T>, count, alpha, beta, launch.input<T>(),
              launch.output<T>());
    }};
  });
}

Kernel advance_draw_kernel(const Problem&, const Gpu&) {
  return {[](const Launch& launch) {
    enqueue(launch, {1, 1}, advance_draw, launch.output<StepState>());
  }};
}

Kernel update_scale_kernel(const Problem& problem, const Gpu&) {
  return {[scaling = problem.attrs.get<LossScaling>()](const Launch& launch) {
    enqueue(launch, {1, 1}, update_scale, scaling, launch.output<StepState>());
  }};
}

Kernel unscale_kernel(const Problem& problem, const Gpu&) {
  return {[grid = over_stretches(problem)](const Launch& launch) {
    enqueue(launch, grid, unscale, launch.input<Stretch>(), launch.output<StepState>());
  }};
}

Kernel zero_on_overflow_kernel(const Problem& problem, const Gpu&) {
  return {[grid = over_stretches(problem)](const Launch& launch) {
    enqueue(launch, grid, zero_on_overflow, launch.input<Stretch>(), launch.input<StepState>(1));
  }};
}

const KernelDefs kernels{{&advance_draw_op, own<advance_draw_kernel>},
                         {&blend_op, own<blend_kernel>},
                         {&unscale_op, own<unscale_kernel>},
                         {&update_scale_op, own<update_scale_kernel>},
                         {&zero_on_overflow_op, own<zero_on_overflow_kernel>}};

}  // namespace
}  // namespace convolt::cuda
