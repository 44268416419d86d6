// Reading a table's rows, adding up their gradients, and updating them.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/table.cuh"
#include "ops/input/load_batch.hpp"
#include "ops/nn/table.hpp"

namespace convolt::cuda {
namespace {

__global__ void load_indices(BatchSampler sampler, int64_t count, Divisor size,
                             const int32_t* examples, const StepState* state, const int32_t* order,
                             const int32_t* labels, int32_t* x, int32_t* batch_labels) {
  await_inputs();
  int64_t n = thread_index();
  if (n >= count) return;
  const int place = size.peel(n);
  const int64_t example = sampler.example(state, order, n);
  x[thread_index()] = examples[example * size.value() + place];
  if (place == 0 && batch_labels != nullptr) batch_labels[n] = labels[example];
}

template <class T, int N>
__global__ void take_rows(Table table, int64_t count, Divisor packs, int64_t first,
                          const int32_t* indices, T* rows) {
  await_inputs();
  int64_t i = thread_index();
  if (i >= count) return;
  const int pack = packs.peel(i);
  const float* row = table.row(indices == nullptr ? first + i : indices[i]);
  store(rows, thread_index(), load<N>(row, pack).floats());
}

template <class T>
struct Parts {
  int count;
  int factor_count;
  Divisor per_row;
  const int32_t* sorted;
  const int32_t* places;
  const float* factors;
  const T* scaled;
  const T* plain;

  /// Where the run of equal indices that starts at `first` ends. Most are a single one.
  __device__ int end_of_run(int first) const {
    int end = first + 1;
    if (end == count || sorted[end] != sorted[first]) return end;
    for (int high = count; end < high;) {
      const int middle = (end + high) / 2;
      sorted[middle] == sorted[first] ? end = middle + 1 : high = middle;
    }
    return end;
  }
};

/// A block for each sorted index and each `blockDim.x` packs of its row. A frequent word has a long
/// run, which the block's lines of threads share.
template <class T, int N>
__global__ void sum_rows(Parts<T> parts, int packs, float* sums) {
  __shared__ Floats<N> by_thread[block_threads];
  await_inputs();
  const int first = blockIdx.x;
  const int pack = min(blockIdx.y * blockDim.x + threadIdx.x, packs - 1);
  const bool heads =
      first < parts.count && (first == 0 || parts.sorted[first] != parts.sorted[first - 1]);
  const int end = heads ? parts.end_of_run(first) : first;
  Floats<N> sum{};
#pragma unroll 4
  for (int i = first + threadIdx.y; i < end; i += blockDim.y) {
    const int place = parts.places[i];
    const bool is_plain = place >= parts.factor_count;
    const float factor = is_plain ? 1 : parts.factors[place];
    const T* rows = is_plain ? parts.plain : parts.scaled;
    const int64_t row = is_plain ? place - parts.factor_count : parts.per_row.quotient(place);
    if (rows == nullptr) {
      each<N>([&](int c) { sum[c] += factor; });
    } else {
      const Floats<N> part = load<N>(rows, row * packs + pack).floats();
      each<N>([&](int c) { sum[c] += factor * part[c]; });
    }
  }
  const int lines = min(end - first, static_cast<int>(blockDim.y));
  if (lines > 1) {
    by_thread[threadIdx.y * blockDim.x + threadIdx.x] = sum;
    __syncthreads();
  }
  if (threadIdx.y > 0) return;
  for (int line = 1; line < lines; ++line) {
    each<N>([&](int c) { sum[c] += by_thread[line * blockDim.x + threadIdx.x][c]; });
  }
  store(sums, int64_t{first} * packs + pack, sum);
}

template <int N>
__global__ void update_rows(UpdateRule rule, Table weights, Table firsts, Table seconds,
                            int64_t count, Divisor packs, const StepState* state,
                            const int32_t* sorted, const float* sums) {
  __shared__ RowStep<float> step;
  await_inputs();
  if (!state->updates_weights()) return;
  if (threadIdx.x == 0) step = RowStep<float>::of(rule, *state);
  __syncthreads();
  stride_over(count, [&](int64_t index) {
    int64_t i = index;
    const int pack = packs.peel(i);
    const int32_t row = sorted[i];
    if (i > 0 && row == sorted[i - 1]) return;
    const auto read = [&](const Table& table) {
      return table.data[0] == nullptr ? Floats<N>{} : load<N>(table.row(row), pack).floats();
    };
    const auto write = [&](const Table& table, const Floats<N>& values) {
      if (table.data[0] != nullptr) store(table.row(row), pack, values);
    };
    const Floats<N> slope = load<N>(sums, index).floats();
    Floats<N> weight = read(weights);
    Floats<N> first = read(firsts);
    Floats<N> second = read(seconds);
    each<N>([&](int c) { step.apply(rule, slope[c], weight[c], first[c], second[c]); });
    write(weights, weight);
    write(firsts, first);
    write(seconds, second);
  });
}

Kernel load_indices_kernel(const Problem& problem, const Gpu&) {
  using Slot = LoadBatch;
  const BatchSampler sampler = BatchSampler::of(problem);
  const int64_t count = problem.output().size();
  const Divisor size(count / problem.output().shape[0]);
  return {[=](const Launch& launch) {
    enqueue(launch, Grid::over(count), load_indices, sampler, count, size,
            launch.input<int32_t>(Slot::examples), launch.input<StepState>(Slot::state),
            launch.input<int32_t>(Slot::order), launch.input<int32_t>(Slot::labels),
            launch.output<int32_t>(Slot::x), launch.output<int32_t>(Slot::batch_labels));
  }};
}

Kernel take_rows_kernel(const Problem& problem, const Gpu&) {
  const Table split = Table::of(problem, 1);
  const int64_t first = problem.input().present() ? 0 : problem.attrs.get<RowRange>().first;
  const int64_t size = problem.output().size();
  return with_row_packs(problem.output().dtype, split.width, [&]<class T, int N>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(size / N), take_rows<T, N>, table_in(launch, split, 1), size / N,
              Divisor(split.width / N), first, launch.input<int32_t>(), launch.output<T>());
    }};
  });
}

Kernel sum_rows_kernel(const Problem& problem, const Gpu&) {
  using Slot = SumRows;
  const Shape shape = problem.output().shape;
  const auto count = static_cast<int>(problem.input(Slot::sorted).size());
  const auto factor_count = static_cast<int>(problem.input(Slot::factors).size());
  const Divisor per_row(problem.attrs.get<PerRow>().count);
  const DType dtype =
      problem.input(problem.input(Slot::plain).present() ? Slot::plain : Slot::scaled).dtype;
  return with_row_packs(dtype, shape[1], [&]<class T, int N>() {
    const auto packs = static_cast<unsigned>(shape[1] / N);
    const unsigned across = std::min<unsigned>(std::bit_ceil(packs), block_threads);
    const Grid grid{dim3(static_cast<unsigned>(shape[0]), ceil_div(packs, across)),
                    dim3(across, std::min<unsigned>(block_threads / across, warp_threads))};
    return Kernel{[=](const Launch& launch) {
      const Parts<T> parts{count,
                           factor_count,
                           per_row,
                           launch.input<int32_t>(Slot::sorted),
                           launch.input<int32_t>(Slot::places),
                           launch.input<float>(Slot::factors),
                           launch.input<T>(Slot::scaled),
                           launch.input<T>(Slot::plain)};
      enqueue(launch, grid, sum_rows<T, N>, parts, static_cast<int>(packs), launch.output<float>());
    }};
  });
}

Kernel update_rows_kernel(const Problem& problem, const Gpu& gpu) {
  using Slot = UpdateRows;
  const UpdateRule rule = problem.attrs.get<UpdateRule>();
  const Table split = Table::of(problem, Slot::tables);
  const int pack = split.width % 4 == 0 ? 4 : 1;
  const auto kernel = pack == 4 ? update_rows<4> : update_rows<1>;
  const int64_t count = problem.input(Slot::sorted).size() * split.width / pack;
  const Grid grid =
      Grid::over(std::min<int64_t>(count, resident_blocks(gpu, kernel) * block_threads));
  return {[=](const Launch& launch) {
    const auto table = [&](int which) { return table_in(launch, split, Slot::tables, which); };
    enqueue(launch, grid, kernel, rule, table(0), table(1), table(2), count,
            Divisor(split.width / pack), launch.input<StepState>(Slot::state),
            launch.input<int32_t>(Slot::sorted), launch.input<float>(Slot::sums));
  }};
}

const KernelDefs kernels{{&load_indices_op, own<load_indices_kernel>},
                         {&sum_rows_op, own<sum_rows_kernel>},
                         {&take_rows_op, own<take_rows_kernel>},
                         {&update_rows_op, own<update_rows_kernel>}};

}  // namespace

Table table_in(const Launch& launch, const Table& split, int slot, int which) {
  const Table table = split.at(slot, which, [&](int own) { return launch.input<float>(own); });
  const int gpu = CudaStream::of(launch).gpu().index;
  for (const float* shard : table.data) {
    if (shard == nullptr) break;
    cudaPointerAttributes place{};
    check(cudaPointerGetAttributes(&place, shard), "cudaPointerGetAttributes");
    if (place.type != cudaMemoryTypeDevice || place.device == gpu) continue;
    if (place.devicePointer != nullptr) continue;  // Null unless the current GPU can reach it.
    throw Error(ErrorCode::unsupported,
                "cuda:" + std::to_string(gpu) + " has no peer access to a table's shard on cuda:" +
                    std::to_string(place.device) + "; put that shard on the cpu");
  }
  return table;
}

}  // namespace convolt::cuda
