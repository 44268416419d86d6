#include "ops/input/load_batch.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

template <class Source, class T>
struct Arguments {
  const Source* examples;
  const float* normalization;
  const StepState* state;
  const int32_t* order;
  const int32_t* labels;
  T* x;
  int32_t* batch_labels;
};

/// A thread keeps to one channel of one column of an example, and takes rows `row_step` apart. So
/// it finds the example, draws its changes and works out the column once for many values.
template <class Source, class T>
__global__ void gather(BatchSampler sampler, int64_t batch, Divisor row_step, Divisor width,
                       Divisor channels, Arguments<Source, T> a) {
  await_inputs();
  int64_t n = thread_index();
  const int c = channels.peel(n);
  const int x = width.peel(n);
  const int first_y = row_step.peel(n);
  if (n >= batch) return;
  const int64_t example = sampler.example(a.state, a.order, n);
  const ImageChange change = sampler.change(a.state, a.order, n);
  if (c + x + first_y == 0 && a.batch_labels != nullptr) a.batch_labels[n] = a.labels[example];

  const Extents& e = sampler.examples;
  const Source* from = a.examples + e.offset(example, c, sampler.source_column(change, x));
  const auto source_row_size = static_cast<unsigned>(e.offset(0, 0, width.value()));
  T* to = a.x + (n * e.positions + x) * e.channels + c;
  const unsigned row_size = width.value() * channels.value();
  const float factor = a.normalization == nullptr ? 1 : a.normalization[c];
  const float offset = a.normalization == nullptr ? -0.0F : a.normalization[e.channels + c];
  constexpr int depth = 8;
  for (int start = first_y; start < sampler.height; start += depth * row_step.value()) {
    float values[depth];
    each<depth>([&](int i) {
      const int y = min(start + i * row_step.value(), sampler.height - 1);
      const float value = sample_value(from[sampler.source_row(change, y) * source_row_size]);
      values[i] = value * factor + offset;
    });
    each<depth>([&](int i) {
      const int y = start + i * row_step.value();
      if (y < sampler.height) to[y * row_size] = sampler.is_blank(change, y, x) ? 0 : values[i];
    });
  }
}

constexpr int pack_size = 8;

/// For examples that stay as they lie, in whole packs.
template <class Source, class T>
__global__ void gather_packs(BatchSampler sampler, int64_t count, Divisor packs, Divisor channels,
                             Arguments<Source, T> a) {
  await_inputs();
  int64_t n = thread_index();
  if (n >= count) return;
  const int pack = packs.peel(n);
  const int64_t example = sampler.example(a.state, a.order, n);
  if (pack == 0 && a.batch_labels != nullptr) a.batch_labels[n] = a.labels[example];
  const auto samples = load<pack_size>(a.examples, example * packs.value() + pack).unpacked();
  int position = pack * pack_size;
  int c = channels.peel(position);
  Floats<pack_size> values;
  each<pack_size>([&](int i) {
    values[i] = sample_value(samples[i]);
    if (a.normalization != nullptr)
      values[i] = values[i] * a.normalization[c] + a.normalization[channels.value() + c];
    c = c + 1 == channels.value() ? 0 : c + 1;
  });
  store(a.x, thread_index(), values);
}

template <class Source, class T>
Kernel gather_kernel(const Problem& problem, const Gpu& gpu) {
  BatchSampler sampler = BatchSampler::of(problem);
  // What is no image counts as one row, but as one column it gives a thread several values.
  if (sampler.height == 1 && !sampler.augments()) std::swap(sampler.height, sampler.width);
  const Extents e = problem.output().extents();
  // Each thread gets up to 64 rows, and fewer where the GPU would otherwise not be full.
  const int64_t across_batch = e.batch * sampler.width * e.channels;
  const int64_t row_step = std::clamp<int64_t>(threads_to_fill(gpu) / across_batch,
                                               ceil_div(sampler.height, 64), sampler.height);
  const int64_t size = e.channels * e.positions;
  const bool takes_packs = !sampler.augments() && size % pack_size == 0 &&
                           problem.input().lies_as(Layout::channels_last);
  return {[=](const Launch& launch) {
    using Slot = LoadBatch;
    const Arguments<Source, T> arguments{
        launch.input<Source>(Slot::examples),      launch.input<float>(Slot::normalization),
        launch.input<StepState>(Slot::state),      launch.input<int32_t>(Slot::order),
        launch.input<int32_t>(Slot::labels),       launch.output<T>(Slot::x),
        launch.output<int32_t>(Slot::batch_labels)};
    if (const int64_t count = e.size() / pack_size; takes_packs) {
      return enqueue(launch, Grid::over(count), gather_packs<Source, T>, sampler, count,
                     Divisor(size / pack_size), Divisor(e.channels), arguments);
    }
    enqueue(launch, Grid::over(across_batch * row_step), gather<Source, T>, sampler, e.batch,
            Divisor(row_step), Divisor(sampler.width), Divisor(e.channels), arguments);
  }};
}

Kernel load_batch_kernel(const Problem& problem, const Gpu& gpu) {
  return with_type(problem.output().dtype, [&]<class T>() {
    return with_sample_type(problem.input().dtype,
                            [&]<class Source>() { return gather_kernel<Source, T>(problem, gpu); });
  });
}

const KernelDefs kernels{{&load_batch_op, own<load_batch_kernel>}};

}  // namespace
}  // namespace convolt::cuda
