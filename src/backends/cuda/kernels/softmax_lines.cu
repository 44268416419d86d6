// Softmax and its gradient. Both sum something over a line and then map it, so the aim is to read
// the line once: it waits in registers, or if it is short in shared memory, or else in the L2
// cache.

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/nn/softmax.hpp"

namespace convolt::cuda {
namespace {

/// Keeps a running maximum, and the sum of exponentials relative to it.
struct Forward {
  static constexpr int inputs = 1;
  static constexpr float nothing = -INFINITY;  ///< Taking it changes nothing.
  bool log;
  float largest = -INFINITY;
  float total = 0;

  template <int N>
  __device__ void take(const Floats<N> (&x)[1]) {
    float top = largest;
    each<N>([&](int i) { top = fmaxf(top, x[0][i]); });
    rebase(top);
    each<N>([&](int i) { total += __expf(x[0][i] - base()); });
  }

  __device__ void finish(int width) {
    rebase(across_warps(width, largest, [](float a, float b) { return fmaxf(a, b); }));
    total = across_warps(width, total, [](float a, float b) { return a + b; });
    total = log ? __logf(total) : __fdividef(1, total);
  }

  __device__ float operator()(float x, float) const {
    return log ? x - largest - total : __expf(x - largest) * total;
  }

 private:
  /// While all values are -inf, there is nothing to be relative to.
  __device__ float base() const { return largest == -INFINITY ? 0 : largest; }

  __device__ void rebase(float top) {
    const float old = largest;
    largest = top;
    total *= __expf(old - base());
  }
};

/// The inputs are dy and y.
struct Backward {
  static constexpr int inputs = 2;
  static constexpr float nothing = 0;
  bool log;
  float total = 0;

  template <int N>
  __device__ void take(const Floats<N> (&in)[2]) {
    each<N>([&](int i) { total += log ? in[0][i] : in[0][i] * in[1][i]; });
  }

  __device__ void finish(int width) {
    total = across_warps(width, total, [](float a, float b) { return a + b; });
  }

  __device__ float operator()(float dy, float y) const {
    return log ? dy - __expf(y) * total : y * (dy - total);
  }
};

template <class T>
struct Arguments {
  const T* in[2];
  T* out;
};

/// One pack of each input.
template <class Pass, class T, int N>
struct Item {
  Packed<T, N> packs[Pass::inputs];

  __device__ static Item at(const Arguments<T>& a, int64_t index) {
    Item item;
    each<Pass::inputs>([&](int i) { item.packs[i] = load<N>(a.in[i], index); });
    return item;
  }

  __device__ void give_to(Pass& pass) const {
    Floats<N> values[Pass::inputs];
    each<Pass::inputs>([&](int i) { values[i] = packs[i].floats(); });
    pass.take(values);
  }

  __device__ Floats<N> mapped(const Pass& pass) const {
    Floats<N> first = packs[0].floats();
    const Floats<N> last = packs[Pass::inputs - 1].floats();
    each<N>([&](int i) { first[i] = pass(first[i], last[i]); });
    return first;
  }
};

/// `width` threads share a line, with up to `Held` packs each. If `Rereads`, only the first input
/// waits in registers, and the second in the L2 cache.
template <class Pass, class T, int N, int Held, bool Rereads>
__global__ void __launch_bounds__(1024)
    in_registers(Pass pass, int64_t lines, int packs, int width, Arguments<T> a) {
  await_inputs();
  const int64_t line = thread_index() >> (__ffs(width) - 1);
  const int lane = threadIdx.x & (width - 1);
  const int end = line < lines ? packs : 0;
  each<Pass::inputs>([&](int i) { a.in[i] += (line * packs + lane) * N; });
  a.out += (line * packs + lane) * N;
  Item<Pass, T, N> items[Held];
  const auto for_each_pack = [&](const auto& visit) {
    each<Held>([&](int i) {
      if (lane + i * width < end) visit(items[i], i * width);
    });
  };
  const auto completed = [&](Item<Pass, T, N> item, int index) {
    if constexpr (Rereads) item.packs[1] = load<N>(a.in[1], index);
    return item;
  };
  for_each_pack([&](auto& item, int index) {
    each<Pass::inputs - Rereads>([&](int i) { item.packs[i] = load<N>(a.in[i], index); });
  });
  for_each_pack([&](auto& item, int index) { completed(item, index).give_to(pass); });
  pass.finish(width);
  for_each_pack(
      [&](auto& item, int index) { store(a.out, index, completed(item, index).mapped(pass)); });
}

/// How many blocks of 1024 threads a multiprocessor holds.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900
constexpr int full_blocks = 2;
#else
constexpr int full_blocks = 1;
#endif

/// A block for each line. The second pass starts at the end, which was read last.
template <class Pass, class T, int N>
__global__ void __launch_bounds__(1024, full_blocks)
    read_twice(Pass pass, int packs, Arguments<T> a) {
  constexpr int depth = 2 / Pass::inputs;
  await_inputs();
  const int64_t start = int64_t{blockIdx.x} * packs;
  const int stride = blockDim.x;
  const auto walk = [&](bool backwards, const auto& visit) {
    for (int64_t first = threadIdx.x; first < packs; first += depth * stride) {
      const auto index = [&](int i) {
        return start + (backwards ? packs - 1 - first - i * stride : first + i * stride);
      };
      Item<Pass, T, N> items[depth];
      each<depth>([&](int i) {
        if (first + i * stride < packs) items[i] = items[i].at(a, index(i));
      });
      each<depth>([&](int i) {
        if (first + i * stride < packs) visit(items[i], index(i));
      });
    }
  };
  walk(false, [&](const auto& item, int64_t) { item.give_to(pass); });
  pass.finish(stride);
  walk(true, [&](const auto& item, int64_t index) { store(a.out, index, item.mapped(pass)); });
}

/// A block copies `block_lines` neighbouring lines in whole packs, and then a thread takes a line
/// at a time, `N` elements a step.
template <class Pass, class T, int N>
__global__ void in_shared_memory(Pass first_pass, int64_t lines, int length, int block_lines,
                                 Arguments<T> a) {
  extern __shared__ uint4 shared[];
  constexpr int wide = full_width<T>;
  await_inputs();
  const int64_t first = int64_t{blockIdx.x} * block_lines;
  const auto count = static_cast<int>(min(lines - first, int64_t{block_lines}));
  const int size = count * length;
  T* const tile = reinterpret_cast<T*>(shared);
  const Arguments<T> staged{{tile, tile + block_lines * length}, tile};
  const auto copy = [&](T* to, const T* from) {
    constexpr int depth = 4;
    for (int start = threadIdx.x; start < size / wide; start += depth * block_threads) {
      Packed<T, wide> fetched[depth];
      each<depth>([&](int i) {
        fetched[i] = load<wide>(from, min(start + i * block_threads, size / wide - 1));
      });
      each<depth>([&](int i) {
        if (start + i * block_threads < size / wide) {
          store(to, start + i * block_threads, fetched[i]);
        }
      });
    }
    if (const int rest = size / wide * wide + threadIdx.x; rest < size) to[rest] = from[rest];
  };
  each<Pass::inputs>(
      [&](int i) { copy(tile + i * block_lines * length, a.in[i] + first * length); });
  __syncthreads();
  for (int line = threadIdx.x; line < count; line += block_threads) {
    Pass pass = first_pass;
    const int begin = line * (length / N);
    const int end = begin + length / N;
#pragma unroll 1
    for (int i = begin; i < end; ++i) Item<Pass, T, N>::at(staged, i).give_to(pass);
    pass.finish(1);
#pragma unroll 1
    for (int i = begin; i < end; ++i) store(tile, i, Item<Pass, T, N>::at(staged, i).mapped(pass));
  }
  __syncthreads();
  copy(a.out + first * length, tile);
}

/// For lines whose elements lie `stride` packs apart. A thread takes `N` neighbouring lines, and
/// its second pass starts at their ends.
template <class Pass, class T, int N>
__global__ void __launch_bounds__(block_threads)
    side_by_side(Pass first_pass, int64_t count, int length, Divisor stride, Arguments<T> a) {
  constexpr int depth = (N > 2 ? 8 : 16) / Pass::inputs;
  await_inputs();
  int64_t outer = thread_index();
  if (outer >= count) return;
  const int column = stride.peel(outer);
  const auto index = [&, start = outer * length * stride.value() + column](int i) {
    return start + int64_t{i} * stride.value();
  };
  const auto fetch = [&](Item<Pass, T, N>(&items)[depth], int first) {
    each<depth>([&](int i) { items[i] = items[i].at(a, index(min(first + i, length - 1))); });
  };
  Pass passes[N];
  each<N>([&](int line) { passes[line] = first_pass; });
  Item<Pass, T, N> items[depth];
  for (int first = 0; first < length; first += depth) {
    fetch(items, first);
    each<N>([&](int line) {
      Floats<depth> values[Pass::inputs];
      each<Pass::inputs * depth>([&](int i) {
        const float value = items[i % depth].packs[i / depth].floats()[line];
        values[i / depth][i % depth] = first + i % depth < length ? value : Pass::nothing;
      });
      passes[line].take(values);
    });
  }
  each<N>([&](int line) { passes[line].finish(1); });
  for (int first = (length - 1) / depth * depth; first >= 0; first -= depth) {
    each<depth>([&](int i) {
      Floats<N> values = items[i].packs[0].floats();
      const Floats<N> last = items[i].packs[Pass::inputs - 1].floats();
      each<N>([&](int line) { values[line] = passes[line](values[line], last[line]); });
      if (first + i < length) store(a.out, index(first + i), values);
    });
    if (first > 0) fetch(items, first - depth);
  }
}

template <class T, class... Parameters, class... Settings>
Candidate candidate(std::string name, const Grid& grid, void (*kernel)(Parameters...),
                    Settings... settings) {
  return ready(std::move(name), {[=](const Launch& launch) {
                 const Arguments<T> a{{launch.input<T>(0), launch.input<T>(1)}, launch.output<T>()};
                 enqueue(launch, grid, kernel, settings..., a);
               }});
}

template <class T, class Pass>
Candidate for_short_lines(Pass pass, const Lines& lines) {
  const auto length = static_cast<int>(lines.length);
  const std::size_t line_bytes = Pass::inputs * length * sizeof(T);
  const auto block_lines = static_cast<int>(round_up(16384 / line_bytes, block_threads));
  const Grid grid{static_cast<unsigned>(ceil_div(lines.count, block_lines)), block_threads,
                  block_lines * line_bytes};
  return candidate<T>("shared", grid,
                      length % 2 == 0 ? in_shared_memory<Pass, T, 2> : in_shared_memory<Pass, T, 1>,
                      pass, lines.count, length, block_lines);
}

template <class T, int N, class Pass>
std::vector<Candidate> for_long_lines(Pass pass, const Lines& lines) {
  const auto packs = static_cast<int>(lines.length / N);
  std::vector<Candidate> candidates;
  const auto hold = [&]<int Held, bool Rereads = false>() {
    const auto width = static_cast<int>(std::bit_ceil<unsigned>(ceil_div(packs, Held)));
    const int threads = std::max(width, block_threads);
    if (width > 1024) return;
    const Grid grid{static_cast<unsigned>(ceil_div(lines.count * width, threads)), threads};
    candidates.push_back(candidate<T>("registers " + std::to_string(Held), grid,
                                      in_registers<Pass, T, N, Held, Rereads>, pass, lines.count,
                                      packs, width));
  };
  constexpr int least = N == 1 ? 8 : 4;
  hold.template operator()<least / Pass::inputs>();
  hold.template operator()<2 * least / Pass::inputs>();
  if (packs > 1024) {
    if constexpr (Pass::inputs == 2 && N > 1) hold.template operator()<8, true>();
    candidates.push_back(candidate<T>("twice", {static_cast<unsigned>(lines.count), 1024},
                                      read_twice<Pass, T, N>, pass, packs));
  }
  return candidates;
}

template <class T, int N, class Pass>
Candidate for_strided_lines(Pass pass, const Lines& lines) {
  return candidate<T>("side by side", Grid::over(lines.count / N), side_by_side<Pass, T, N>, pass,
                      lines.count / N, static_cast<int>(lines.length), Divisor(lines.stride / N));
}

template <class Pass>
std::vector<Candidate> candidates_for(Pass pass, DType dtype, const Lines& lines) {
  return with_type(dtype, [&]<class T>() -> std::vector<Candidate> {
    if (lines.stride > 1) {
      return {lines.stride % 4 == 0 ? for_strided_lines<T, 4>(pass, lines)
                                    : for_strided_lines<T, 1>(pass, lines)};
    }
    if (lines.length % full_width<T> == 0) return for_long_lines<T, full_width<T>>(pass, lines);
    if (Pass::inputs * lines.length * sizeof(T) <= 128) return {for_short_lines<T>(pass, lines)};
    if (lines.length % 4 == 0) return for_long_lines<T, 4>(pass, lines);
    return for_long_lines<T, 1>(pass, lines);
  });
}

}  // namespace

std::vector<Candidate> softmax_line_candidates(const Problem& problem) {
  const DType dtype = problem.input().dtype;
  const Lines lines = Lines::of(problem.input(), problem.attrs.get<SoftmaxSettings>().axis);
  if (dtype == DType::f64 || std::max(lines.length, lines.stride) >= int64_t{1} << 31) return {};
  const bool log = problem.attrs.get<SoftmaxSettings>().log;
  return problem.is(softmax_op) ? candidates_for(Forward{log}, dtype, lines)
                                : candidates_for(Backward{log}, dtype, lines);
}

}  // namespace convolt::cuda
