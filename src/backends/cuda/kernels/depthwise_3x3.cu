// Depthwise 3 × 3 convolutions, which are bound by memory. A thread keeps the nine weights of four
// channels in registers and walks down a column of the image, so that it loads each input row once;
// its neighbours' loads of the same pixels hit the L1 cache.

#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/window.cuh"
#include "ops/nn/conv.hpp"

namespace convolt::cuda {
namespace {

constexpr int N = 4;

/// The rows that `Columns` walks are strips: parts of one image column, `length` pixels tall.
struct Strips {
  Divisor packs, across, down;
  int length;

  Strips(int64_t channels, int64_t height, int64_t width)
      : packs(channels / N),
        across(width),
        down(ceil_div(height, 16)),
        length(static_cast<int>(ceil_div(height, down.value()))) {}

  int64_t per_image() const { return across.value() * down.value(); }

  __device__ Place start(int64_t index) const {
    Place place{};
    place.column = packs.peel(index);
    place.x = across.peel(index);
    place.y = down.peel(index) * length;
    place.n = index;
    return place;
  }
};

struct Filter {
  Floats<N> taps[9];

  template <class T>
  __device__ Filter(const T* weight, int column, bool turned) {
    each<9 * N>([&](int i) {
      taps[i % 9][i / 9] = weight[(column * N + i / 9) * 9 + (turned ? 8 - i % 9 : i % 9)];
    });
  }

  __device__ void add(int tap, const Floats<N>& values, Floats<N>& sum) const {
    each<N>([&](int i) { sum[i] += taps[tap][i] * values[i]; });
  }
};

/// `Width` neighbouring pixels of any row of one image, with zeros beyond its borders.
template <class T, int Width>
class RowReader {
 public:
  struct Row {
    Packed<T, N> pixels[Width];
  };

  __device__ RowReader(const T* data, const Place& place, int height, int width, int packs,
                       int left)
      : start_(data + ((place.n * height * width + left) * packs + place.column) * N),
        height_(height),
        packs_(packs),
        row_packs_(width * packs) {
    each<Width>([&](int i) { inside_[i] = static_cast<unsigned>(left + i) < width; });
  }

  __device__ Row operator()(int y) const {
    Row row{};
    each<Width>([&](int i) {
      if (inside_[i] && static_cast<unsigned>(y) < height_) {
        row.pixels[i] = load<N>(start_, y * row_packs_ + i * packs_);
      }
    });
    return row;
  }

 private:
  const T* start_;
  int height_, packs_, row_packs_;
  bool inside_[Width];
};

/// A thread's half of the bytes of a mask; see ops/nn/mask.hpp.
class MaskReader {
 public:
  /// `first` is the index of the pack that the others are counted from.
  __device__ MaskReader(const uint8_t* mask, int64_t first)
      : start_(mask + first / 2), shift_(first % 2 * N) {}

  /// `pack` is a multiple of a pixel's packs, and so even.
  __device__ unsigned operator()(int pack) const { return start_[pack >> 1]; }

  __device__ void apply(unsigned byte, Floats<N>& values) const {
    each<N>([&](int i) { values[i] = (byte >> shift_ >> i & 1) != 0 ? values[i] : 0; });
  }

 private:
  const uint8_t* start_;
  int shift_;
};

template <class T>
struct Arguments {
  const T *x, *weight, *bias;
  const uint8_t* mask;
  T* y;
  Sums<float, 2> sums;
};

/// `Masked` is for a data gradient, which then has no bias, activation or sums.
template <class T, int Stride, bool Masked = false>
__global__ void __launch_bounds__(block_threads, 2)
    slide(Columns columns, Strips strips, Axis height, Axis width, bool turned, Clamp clamp,
          Arguments<T> a) {
  await_inputs();
  const Filter filter(a.weight, columns.column(), turned);
  const Floats<N> bias =
      Masked || a.bias == nullptr ? Floats<N>{} : load<N>(a.bias, columns.column()).floats();
  Floats<N> sums[2] = {};
  columns.for_each([&](int64_t index) {
    const Place o = strips.start(index);
    const int packs = columns.packs();
    const RowReader<T, 3> read(a.x, o, height.in, width.in, packs, width.source(o.x, 0));
    using Row = typename RowReader<T, 3>::Row;
    const auto add = [&](const Row& row, int filter_row, Floats<N>& sum) {
      each<3>([&](int i) { filter.add(3 * filter_row + i, row.pixels[i].floats(), sum); });
    };
    // What the rows read so far give to this output, and at stride 1 to the next.
    Floats<N> current = bias;
    Floats<N> next = bias;
    int source = height.source(o.y, 0);
    add(read(source++), 0, current);
    if constexpr (Stride == 1) {
      const Row second = read(source++);
      add(second, 1, current);
      add(second, 0, next);
    }
    const int64_t start = ((o.n * height.out + o.y) * width.out + o.x) * packs + o.column;
    T* out = a.y + start * N;
    const MaskReader mask(a.mask, start);
    const int rows = min(strips.length, height.out - o.y);
    constexpr int depth = Stride == 1 ? 7 : 3;
    for (int first = 0; first < rows; first += depth, source += depth * Stride) {
      Row fetched[depth * Stride];
      each<depth * Stride>(
          [&](int i) { fetched[i] = read(first + i / Stride < rows ? source + i : -1); });
      unsigned bytes[depth];
      each<depth>([&](int i) {
        bytes[i] = Masked && first + i < rows ? mask((first + i) * width.out * packs) : 0;
      });
      each<depth>([&](int i) {
        if (first + i >= rows) return;
        const Row& last = fetched[Stride * i + Stride - 1];
        if constexpr (Stride == 2) add(fetched[2 * i], 1, current);
        add(last, 2, current);
        if constexpr (Masked) {
          mask.apply(bytes[i], current);
        } else {
          each<N>([&](int c) {
            current[c] = clamp(current[c]);
            sums[0][c] += current[c];
            sums[1][c] += current[c] * current[c];
          });
        }
        store(out, (first + i) * width.out * packs, current);
        current = next;
        next = bias;
        add(last, 2 - Stride, current);
        if constexpr (Stride == 1) add(last, 0, next);
      });
    }
  });
  if (!Masked && a.sums.totals[0] != nullptr) hand_over(columns, sums, a.sums);
}

/// The input's gradient at stride 2. A strip's pixel is a 2 × 2 square of the padded input, which
/// gets all nine taps from the 2 × 2 outputs that end at its own place.
template <class T, bool Masked>
__global__ void __launch_bounds__(block_threads, 2)
    spread(Columns columns, Strips strips, Axis height, Axis width, const T* dy, const T* weight,
           const uint8_t* dx_mask, T* dx) {
  await_inputs();
  const Filter filter(weight, columns.column(), false);
  columns.for_each([&](int64_t index) {
    const Place square = strips.start(index);
    const int packs = columns.packs();
    const RowReader<T, 2> read(dy, square, height.out, width.out, packs, square.x - 1);
    using Row = typename RowReader<T, 2>::Row;
    const int64_t start = square.n * height.in * width.in * packs + square.column;
    T* image = dx + start * N;
    const MaskReader mask(dx_mask, start);
    // Calls `visit(corner, its pack in the image)` for the corners that exist.
    const auto for_each_corner = [&](int row, const auto& visit) {
      each<4>([&](int corner) {
        const int y = height.source(square.y + row, corner / 2);
        const int x = width.source(square.x, corner % 2);
        if (row < strips.length && height.holds(y) && width.holds(x)) {
          visit(corner, (y * width.in + x) * packs);
        }
      });
    };
    Row above = read(square.y - 1);
    constexpr int depth = 4;
    for (int first = 0; first < strips.length; first += depth) {
      Row fetched[depth];
      each<depth>([&](int i) { fetched[i] = read(square.y + first + i); });
      unsigned bytes[depth][4] = {};
      if constexpr (Masked) {
        each<depth>([&](int i) {
          for_each_corner(first + i, [&](int corner, int pack) { bytes[i][corner] = mask(pack); });
        });
      }
      each<depth>([&](int i) {
        Floats<N> sums[4] = {};
        each<9>([&](int tap) {
          const Row& row = tap / 3 == 2 ? above : fetched[i];
          filter.add(tap, row.pixels[tap % 3 == 2 ? 0 : 1].floats(),
                     sums[tap / 3 % 2 * 2 + tap % 3 % 2]);
        });
        above = fetched[i];
        for_each_corner(first + i, [&](int corner, int pack) {
          if constexpr (Masked) mask.apply(bytes[i][corner], sums[corner]);
          store(image, pack, sums[corner]);
        });
      });
    }
  });
}

/// The weight's gradient. Each block leaves its part of the sums, laid out as the weight is.
template <class T, int Stride>
__global__ void __launch_bounds__(block_threads, 2)
    correlate(Columns columns, Strips strips, Axis height, Axis width, const T* dy, const T* x,
              float* partials) {
  await_inputs();
  Floats<N> sums[9] = {};  // Nine taps of the first channel, then of the second, and so on.
  columns.for_each([&](int64_t index) {
    const Place o = strips.start(index);
    const int packs = columns.packs();
    const RowReader<T, 3> read(x, o, height.in, width.in, packs, width.source(o.x, 0));
    const RowReader<T, 1> read_slope(dy, o, height.out, width.out, packs, o.x);
    using Row = typename RowReader<T, 3>::Row;
    Floats<N> window[9] = {};
    const auto move_down = [&](const Row& row) {
      each<6>([&](int i) { window[i] = window[i + 3]; });
      each<3>([&](int i) { window[6 + i] = row.pixels[i].floats(); });
    };
    int source = height.source(o.y, 0);
    each<3 - Stride>([&](int) { move_down(read(source++)); });
    const int rows = min(strips.length, height.out - o.y);
    constexpr int depth = (Stride == 1 ? 8 : 4) / sizeof(T);
    for (int first = 0; first < rows; first += depth, source += depth * Stride) {
      Row fetched[depth * Stride];
      typename RowReader<T, 1>::Row slopes[depth];
      each<depth * Stride>(
          [&](int i) { fetched[i] = read(first + i / Stride < rows ? source + i : -1); });
      each<depth>([&](int i) { slopes[i] = read_slope(first + i < rows ? o.y + first + i : -1); });
      each<depth>([&](int i) {
        each<Stride>([&](int step) { move_down(fetched[Stride * i + step]); });
        if (first + i >= rows) return;
        const Floats<N> slope = slopes[i].pixels[0].floats();
        each<9 * N>([&](int j) { sums[j / N][j % N] += slope[j / 9] * window[j % 9][j / 9]; });
      });
    }
  });
  sum_over_lanes(sums);
  if (!columns.leads_block()) return;
  each<9>([&](int i) {
    store(partials, (blockIdx.y * columns.packs() + columns.column()) * 9 + i, sums[i]);
  });
}

template <class T>
Kernel correlate_kernel(const Problem& problem, const Window& w, const Gpu& gpu) {
  const auto kernel = w.height.stride == 1 ? correlate<T, 1> : correlate<T, 2>;
  const Extents e = problem.input(0).extents();
  const Strips strips(e.channels, w.height.out, w.width.out);
  const Columns columns = Columns::to_stream(e.batch * strips.per_image(), e.channels / N,
                                             resident_blocks(gpu, kernel));
  return {[=](const Launch& launch) {
            const Sums<T, 1> sums{{launch.output<T>()}, static_cast<float*>(launch.scratch)};
            enqueue(launch, columns.grid(), kernel, columns, strips, Axis(w.height), Axis(w.width),
                    launch.input<T>(0), launch.input<T>(1), sums.partials);
            add_partial_sums(launch, sums, columns.row_blocks(), 9 * e.channels);
          },
          sizeof(float) * columns.row_blocks() * 9 * e.channels};
}

bool is_masked(const Problem& problem) { return problem.is(masked_data_grad_op); }

/// Masks come only with 16-bit types.
template <class T>
constexpr bool can_mask = sizeof(T) == 2;

template <class T>
Kernel slide_kernel(const Problem& problem, Window w, bool turned, const Gpu& gpu) {
  for (WindowAxis* axis : {&w.height, &w.width}) {
    if (!turned) break;
    std::swap(axis->in, axis->out);
    axis->before = 2 - axis->before;
  }
  const bool masked = is_masked(problem);
  const auto kernel = masked                 ? slide<T, 1, can_mask<T>>
                      : w.height.stride == 1 ? slide<T, 1>
                                             : slide<T, 2>;
  const Extents e = problem.output().extents();
  const Strips strips(e.channels, w.height.out, w.width.out);
  const Columns columns = Columns::to_stream(e.batch * strips.per_image(), e.channels / N,
                                             resident_blocks(gpu, kernel));
  const Clamp clamp(Activation::of(problem.attrs));
  const int blocks = problem.output(Conv::sums).present() ? columns.row_blocks() : 1;
  return {[=](const Launch& launch) {
            float* totals = launch.output<float>(Conv::sums);
            const Arguments<T> a{launch.input<T>(0),
                                 launch.input<T>(1),
                                 masked ? nullptr : launch.input<T>(Weighted::bias),
                                 masked ? launch.input<uint8_t>(MaskedDataGrad::mask) : nullptr,
                                 launch.output<T>(),
                                 {{totals, totals ? totals + e.channels : nullptr},
                                  static_cast<float*>(launch.scratch)}};
            enqueue(launch, columns.grid(), kernel, columns, strips, Axis(w.height), Axis(w.width),
                    turned, clamp, a);
            finish_sums(launch, a.sums, blocks, e.channels);
          },
          Sums<float, 2>::scratch_bytes(blocks, e.channels)};
}

template <class T>
Kernel spread_kernel(const Problem& problem, const Window& w, const Gpu& gpu) {
  const auto kernel = is_masked(problem) ? spread<T, can_mask<T>> : spread<T, false>;
  const Extents e = problem.output().extents();
  const Strips strips(e.channels, ceil_div(w.height.before + w.height.in, 2),
                      ceil_div(w.width.before + w.width.in, 2));
  const Columns columns = Columns::to_stream(e.batch * strips.per_image(), e.channels / N,
                                             resident_blocks(gpu, kernel));
  return {[=](const Launch& launch) {
    enqueue(launch, columns.grid(), kernel, columns, strips, Axis(w.height), Axis(w.width),
            launch.input<T>(0), launch.input<T>(1), launch.input<uint8_t>(MaskedDataGrad::mask),
            launch.output<T>());
  }};
}

}  // namespace

bool has_depthwise_3x3_kernel(const Problem& problem) {
  const Convolution conv = Convolution::of(problem);
  return conv.is_depthwise_3x3() && conv.groups % N == 0 &&
         Activation::of(problem.attrs).is_clamp() && !problem.input(Weighted::residual).present();
}

std::vector<Candidate> depthwise_3x3_candidates(const Problem& problem, const Gpu& gpu) {
  const Convolution conv = Convolution::of(problem);
  const Window& w = conv.window;
  const bool backward = problem.is(conv_data_grad_op) || is_masked(problem);
  if (!has_depthwise_3x3_kernel(problem)) return {};
  return only("depthwise", with_type(conv.x.dtype, [&]<class T>() {
                if (problem.is(conv_weight_grad_op)) return correlate_kernel<T>(problem, w, gpu);
                return backward && w.height.stride == 2
                           ? spread_kernel<T>(problem, w, gpu)
                           : slide_kernel<T>(problem, w, backward, gpu);
              }));
}

}  // namespace convolt::cuda
