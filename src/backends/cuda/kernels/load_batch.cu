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

/// Several blocks share an example. A thread writes every so-manieth value of it, so that finding
/// the example and drawing its changes is spread over a few.
template <class Source, class T>
__global__ void gather(BatchSampler sampler, Divisor blocks_per_example, Divisor channels,
                       Divisor width, Arguments<Source, T> a) {
  await_inputs();
  unsigned n = blockIdx.x;
  const unsigned first = blocks_per_example.peel(n) * block_threads + threadIdx.x;
  const int64_t example = sampler.example(a.state, a.order, n);
  const ImageChange change = sampler.change(a.state, a.order, n);
  if (first == 0 && a.batch_labels != nullptr) a.batch_labels[n] = a.labels[example];

  const Extents& e = sampler.examples;
  const auto size = static_cast<unsigned>(e.channels * e.positions);
  const Source* from = a.examples + example * size;
  T* to = a.x + int64_t{n} * size;
  const unsigned channel_step = e.channels_last ? 1 : e.positions;
  const unsigned position_step = e.channels_last ? e.channels : 1;
  const unsigned stride = blocks_per_example.value() * block_threads;
  constexpr int depth = 4;
  for (unsigned start = first; start < size; start += depth * stride) {
    float values[depth];
    each<depth>([&](int i) {
      unsigned position = min(start + i * stride, size - 1);
      const int c = channels.peel(position);
      auto source = static_cast<int>(position);
      if (sampler.augments()) {
        const int x = width.peel(position);
        source = static_cast<int>(sampler.source(change, static_cast<int>(position), x));
      }
      float value = sample_value(from[c * channel_step + max(source, 0) * position_step]);
      if (a.normalization != nullptr) {
        value = value * a.normalization[c] + a.normalization[channels.value() + c];
      }
      values[i] = source < 0 ? 0 : value;
    });
    each<depth>([&](int i) {
      if (start + i * stride < size) to[start + i * stride] = values[i];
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
  const BatchSampler sampler = BatchSampler::of(problem);
  const Extents e = problem.output().extents();
  const int64_t most = ceil_div(e.channels * e.positions, block_threads);
  const int64_t blocks =
      std::clamp<int64_t>(8 * gpu.multiprocessors / e.batch, ceil_div(most, 32), most);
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
    enqueue(launch, {static_cast<unsigned>(e.batch * blocks)}, gather<Source, T>, sampler,
            Divisor(blocks), Divisor(e.channels), Divisor(sampler.width), arguments);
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
