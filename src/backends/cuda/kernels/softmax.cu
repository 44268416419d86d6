// Softmax and the loss. A group of neighbouring threads shares each line that lies side by side in
// memory. Any other line has a single thread, and then it is the lines that lie side by side.

#include "ops/nn/softmax.hpp"

#include <bit>

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/loss/loss.hpp"
#include "ops/optim/step_state.hpp"

namespace convolt::cuda {
namespace {

struct Groups {
  Lines lines;
  int width;

  explicit Groups(const Lines& given)
      : lines(given),
        width(given.stride > 1 ? 1
                               : static_cast<int>(std::bit_ceil<uint64_t>(
                                     std::min<int64_t>(given.length, warp_threads)))) {}

  Grid grid() const { return Grid::over(lines.count * width); }
};

/// One thread's share of its line. Threads beyond the last line have none, but join the shuffles.
class Share {
 public:
  __device__ explicit Share(const Groups& groups) : groups_(groups) {
    line_ = thread_index() >> (__ffs(groups.width) - 1);
    start_ = groups.lines.stride == 1 ? line_ * groups.lines.length : groups.lines.offset(line_, 0);
  }

  __device__ int64_t line() const { return line_; }
  __device__ bool exists() const { return line_ < groups_.lines.count; }
  __device__ bool leads() const { return exists() && lane() == 0; }

  /// Calls `visit(offset in the tensor, place in the line)`.
  template <class Visitor>
  __device__ void for_each(const Visitor& visit) const {
    if (!exists()) return;
#pragma unroll 4
    for (int64_t i = lane(); i < groups_.lines.length; i += groups_.width) {
      visit(start_ + i * groups_.lines.stride, i);
    }
  }

  template <class R>
  __device__ R sum(R value) const {
    return sum_across(groups_.width, value);
  }

  /// log(softmax(x)) = x - largest - log_sum. The two stay apart so that a large x loses no digits.
  template <class R>
  struct Normalizer {
    R largest, log_sum;
    __device__ R operator()(R x) const { return x - largest - log_sum; }
  };

  template <class T>
  __device__ Normalizer<Real<T>> normalizer(const T* x) const {
    Real<T> largest = -INFINITY;
    for_each([&](int64_t at, int64_t) { largest = fmax(largest, static_cast<Real<T>>(x[at])); });
    largest = across(groups_.width, largest, [](Real<T> a, Real<T> b) { return fmax(a, b); });
    Real<T> total = 0;
    for_each([&](int64_t at, int64_t) { total += exp(static_cast<Real<T>>(x[at]) - largest); });
    return {largest, ::log(sum(total))};
  }

 private:
  __device__ int lane() const { return threadIdx.x & (groups_.width - 1); }

  const Groups& groups_;
  int64_t line_;
  int64_t start_;
};

template <class T>
__global__ void softmax(Groups groups, bool log, const T* x, T* y) {
  await_inputs();
  const Share share(groups);
  const auto log_p = share.normalizer(x);
  share.for_each([&](int64_t at, int64_t) { y[at] = log ? log_p(x[at]) : exp(log_p(x[at])); });
}

template <class T>
__global__ void softmax_back(Groups groups, bool log, const T* dy, const T* y, T* dx) {
  await_inputs();
  const Share share(groups);
  Real<T> total = 0;
  share.for_each([&](int64_t at, int64_t) {
    total += static_cast<Real<T>>(dy[at]) * (log ? 1 : static_cast<Real<T>>(y[at]));
  });
  total = share.sum(total);
  share.for_each([&](int64_t at, int64_t) {
    const Real<T> slope = dy[at];
    const Real<T> value = y[at];
    dx[at] = log ? slope - exp(value) * total : value * (slope - total);
  });
}

template <class T>
__global__ void cross_entropy(Groups groups, float smoothing, const T* logits,
                              const int32_t* labels, const StepState* state, float* losses,
                              T* dlogits) {
  await_inputs();
  const Share share(groups);
  const int label = share.exists() ? labels[share.line()] : 0;
  const float scale = state->loss_scale / static_cast<float>(groups.lines.count);
  const float floor = smoothing / static_cast<float>(groups.lines.length);
  const auto normalize = share.normalizer(logits);
  float loss = 0;
  share.for_each([&](int64_t at, int64_t c) {
    const float log_p = normalize(logits[at]);
    const float target = (c == label ? 1 - smoothing : 0) + floor;
    if (target > 0) loss -= target * log_p;
    dlogits[at] = (expf(log_p) - target) * scale;
  });
  loss = share.sum(loss);
  if (share.leads()) losses[share.line()] = loss;
}

Kernel softmax_kernel(const Problem& problem, const Gpu&) {
  const Groups groups(Lines::of(problem.input(), problem.attrs.get<SoftmaxSettings>().axis));
  const bool log = problem.attrs.get<SoftmaxSettings>().log;
  return with_any_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, groups.grid(), softmax<T>, groups, log, launch.input<T>(),
              launch.output<T>());
    }};
  });
}

Kernel softmax_grad_kernel(const Problem& problem, const Gpu&) {
  const Groups groups(Lines::of(problem.input(), problem.attrs.get<SoftmaxSettings>().axis));
  const bool log = problem.attrs.get<SoftmaxSettings>().log;
  return with_any_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, groups.grid(), softmax_back<T>, groups, log, launch.input<T>(0),
              launch.input<T>(1), launch.output<T>());
    }};
  });
}

Kernel cross_entropy_kernel(const Problem& problem, const Gpu&) {
  using Slot = CrossEntropy;
  const Groups groups(Lines::of(problem.input(), 1));
  const auto smoothing = static_cast<float>(problem.attrs.get<LabelSmoothing>().share);
  return with_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, groups.grid(), cross_entropy<T>, groups, smoothing,
              launch.input<T>(Slot::logits), launch.input<int32_t>(Slot::labels),
              launch.input<StepState>(Slot::state), launch.output<float>(Slot::losses),
              launch.output<T>(Slot::dlogits));
    }};
  });
}

template <Kernel (*General)(const Problem&, const Gpu&)>
std::vector<Candidate> softmaxes(const Problem& problem, const KernelOptions& options,
                                 CudaStream& stream) {
  const std::vector<Candidate> fast = softmax_line_candidates(problem);
  return fast.empty() ? own<General>(problem, options, stream) : fast;
}

const KernelDefs kernels{{&cross_entropy_op, own<cross_entropy_kernel>},
                         {&softmax_op, softmaxes<softmax_kernel>, Layouts::either},
                         {&softmax_grad_op, softmaxes<softmax_grad_kernel>}};

}  // namespace
}  // namespace convolt::cuda
