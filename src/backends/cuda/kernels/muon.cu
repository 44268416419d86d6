// What Muon does around its matrix products.

#include "ops/optim/muon.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/block_sum.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

/// One block's sums of squares.
struct Squares {
  float direction;
  float weights;
};

template <class T, int N>
__global__ void gain_speed(UpdateRule rule, int64_t count, const StepState* state,
                           const T* gradient, const float* weights, float* velocity,
                           Squares* parts) {
  await_inputs();
  if (!state->updates_weights()) return;
  const float unscale = state->gradient_factor();
  Squares own{};
  stride_over(count, [&](int64_t index) {
    const Floats<N> slope = load<N>(gradient, index).floats();
    const Floats<N> weight = load<N>(weights, index).floats();
    Floats<N> speed = load<N>(velocity, index).floats();
    each<N>([&](int i) {
      speed[i] = static_cast<float>(rule.momentum) * speed[i] + slope[i] * unscale;
      const float direction = MuonDirection::of(rule, slope[i] * unscale, speed[i]);
      own.direction += direction * direction;
      own.weights += weight[i] * weight[i];
    });
    store(velocity, index, speed);
  });
  const Squares sums{sum_across_block(own.direction), sum_across_block(own.weights)};
  if (threadIdx.x == 0) parts[blockIdx.x] = sums;
}

/// On the grid of `gain_speed`. The direction is found again, since only its normalised values are
/// sure to fit in 16 bits.
template <class T, int N>
__global__ void normalize(UpdateRule rule, int64_t count, const StepState* state, const T* gradient,
                          const float* velocity, const Squares* parts, T* direction,
                          float* weight_norm) {
  await_inputs();
  const bool updates = state->updates_weights();
  const Squares part = updates && threadIdx.x < gridDim.x ? parts[threadIdx.x] : Squares{};
  const Squares total{sum_across_block(part.direction), sum_across_block(part.weights)};
  if (thread_index() == 0) *weight_norm = sqrtf(total.weights);
  const float factor = 1 / (sqrtf(total.direction) + static_cast<float>(MuonDirection::eps));
  const float unscale = state->gradient_factor();
  stride_over(count, [&](int64_t index) {
    const Floats<N> slope = load<N>(gradient, index).floats();
    Floats<N> values = load<N>(velocity, index).floats();
    each<N>([&](int i) {
      values[i] = updates ? MuonDirection::of(rule, slope[i] * unscale, values[i]) * factor : 0;
    });
    store(direction, index, values);
  });
}

template <class T>
__global__ void polynomial(int64_t count, Divisor side, const T* first, const T* second,
                           T* result) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  int64_t row = index;
  const int column = side.peel(row);
  result[index] = MuonPolynomial::at<float>(row == column, first[index], second[index]);
}

template <class T, int N>
__global__ void apply(UpdateRule rule, int64_t rows, int64_t count, const StepState* state,
                      const T* direction, const float* weight_norm, float* weights,
                      T* working_copy) {
  __shared__ MuonApply step;
  await_inputs();
  if (!state->updates_weights()) return;
  if (threadIdx.x == 0) step = MuonApply::of(rule, *state, rows, *weight_norm);
  __syncthreads();
  const auto kept = static_cast<float>(step.kept);
  const auto rate = static_cast<float>(step.rate);
  stride_over(count, [&](int64_t index) {
    const Floats<N> change = load<N>(direction, index).floats();
    Floats<N> weight = load<N>(weights, index).floats();
    each<N>([&](int i) { weight[i] = kept * weight[i] - rate * change[i]; });
    store(weights, index, weight);
    if (working_copy != nullptr) store(working_copy, index, weight);
  });
}

/// As `with_packs`, but without f64, which no network trains in.
template <class Maker>
Kernel with_matrix_packs(const TensorType& type, const Maker& make) {
  return with_type(type.dtype, [&]<class T>() {
    return type.size() % full_width<T> == 0 ? make.template operator()<T, full_width<T>>()
                                            : make.template operator()<T, 1>();
  });
}

Kernel muon_direction_kernel(const Problem& problem, const Gpu&) {
  using Slot = MuonDirection;
  const UpdateRule rule = problem.attrs.get<UpdateRule>();
  const TensorType& type = problem.output(Slot::direction);
  return with_matrix_packs(type, [&]<class T, int N>() {
    const int64_t count = type.size() / N;
    const Grid grid = summing_grid(count);
    const auto run = [=](const Launch& launch) {
      const auto* state = launch.input<StepState>(Slot::state);
      const auto* gradient = launch.input<T>(Slot::gradient);
      auto* velocity = launch.output<float>(Slot::new_velocity);
      auto* parts = static_cast<Squares*>(launch.scratch);
      enqueue(launch, grid, gain_speed<T, N>, rule, count, state, gradient,
              launch.input<float>(Slot::weights), velocity, parts);
      enqueue(launch, grid, normalize<T, N>, rule, count, state, gradient, velocity, parts,
              launch.output<T>(Slot::direction), launch.output<float>(Slot::weight_norm));
    };
    return Kernel{run, grid.blocks.x * sizeof(Squares)};
  });
}

Kernel muon_polynomial_kernel(const Problem& problem, const Gpu&) {
  const int64_t side = problem.output().shape[0];
  return with_type(problem.output().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(side * side), polynomial<T>, side * side, Divisor(side),
              launch.input<T>(0), launch.input<T>(1), launch.output<T>());
    }};
  });
}

Kernel muon_apply_kernel(const Problem& problem, const Gpu&) {
  using Slot = MuonApply;
  const UpdateRule rule = problem.attrs.get<UpdateRule>();
  const TensorType& type = problem.input(Slot::direction);
  const int64_t rows = type.shape[0];
  return with_matrix_packs(type, [&]<class T, int N>() {
    const int64_t count = type.size() / N;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), apply<T, N>, rule, rows, count,
              launch.input<StepState>(Slot::state), launch.input<T>(Slot::direction),
              launch.input<float>(Slot::weight_norm), launch.output<float>(Slot::new_weights),
              launch.output<T>(Slot::working_copy));
    }};
  });
}

const KernelDefs kernels{{&muon_apply_op, own<muon_apply_kernel>},
                         {&muon_direction_op, own<muon_direction_kernel>},
                         {&muon_polynomial_op, own<muon_polynomial_kernel>}};

}  // namespace
}  // namespace convolt::cuda
