#pragma once

#include <optional>

#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/window.cuh"
#include "ops/nn/pool.hpp"

// What the pooling kernels share. A gradient gathers from the windows that hold its element, so
// nothing is scattered and the order of the sum is fixed.

namespace convolt::cuda {

/// Any of the four pooling problems. A channels-first tensor counts as a batch of planes with one
/// channel.
struct Pooling {
  DType dtype;
  Window window;
  int64_t batch;
  int64_t channels;
  int64_t pitch;  ///< From one pixel of x to the next.

  Pooling(const Problem& problem, const TensorType& x)
      : dtype(x.dtype),
        window(problem.attrs.get<PoolSettings>().window),
        batch(x.row_pitch() > 0 ? x.shape[0] : x.shape[0] * x.shape[1]),
        channels(x.row_pitch() > 0 ? x.shape[1] : 1),
        pitch(std::max<int64_t>(x.row_pitch(), 1)) {}
};

/// The bias and the activation that may follow a maximum.
template <class T>
struct Epilogue {
  const T* bias;
  Clamp clamp;
  AnyActivation act;
  bool is_clamp;

  Epilogue(const T* given_bias, const Activation& activation)
      : bias(given_bias),
        clamp(activation),
        act(activation),
        is_clamp(activation.is_clamp() && !std::is_same_v<T, double>) {}

  template <int N>
  __device__ Reals<T, N> operator()(Reals<T, N> values, int column) const {
    if (bias != nullptr) {
      const Reals<T, N> offsets = load<N>(bias, column).floats();
      each<N>([&](int i) { values[i] += offsets[i]; });
    }
    if (act.activation.is_none()) return values;
    if (is_clamp) {
      each<N>([&](int i) { values[i] = clamp(values[i]); });
    } else {
      each<N>([&](int i) { values[i] = act(values[i]); });
    }
    return values;
  }
};

/// The best values so far, and the taps that they came from.
template <class T, int N>
struct Best {
  Reals<T, N> values;
  int taps[N];

  __device__ static Best of(const Packed<T, N>& pack, int tap) { return of(pack.floats(), tap); }

  __device__ static Best of(const Reals<T, N>& values, int tap) {
    Best best{values, {}};
    each<N>([&](int i) { best.taps[i] = tap; });
    return best;
  }

  /// `later` comes after this one in the window, `offset` taps further on than it says.
  __device__ void challenge(const Best& later, bool ignore_nan, int offset = 0) {
    each<N>([&](int i) {
      const bool wins = beats(later.values[i], values[i], ignore_nan);
      values[i] = wins ? later.values[i] : values[i];
      taps[i] = wins ? later.taps[i] + offset : taps[i];
    });
  }

  __device__ void shift(int offset) {
    each<N>([&](int i) { taps[i] += offset; });
  }

  __device__ Reals<T, N> maxima() const { return values; }

  template <class Winner>
  __device__ Packed<Winner, N> winners() const {
    Pack<Winner, N> narrow;
    each<N>([&](int i) { narrow[i] = static_cast<Winner>(taps[i]); });
    return packed(narrow);
  }
};

/// The same for a full pack of a 16-bit type and a small window, with two values or taps in each
/// register: where windows overlap, comparing takes longer than reading.
template <class T>
struct PairedBest {
  using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;
  static constexpr uint32_t both = 0x10001;

  uint32_t values[4];
  uint32_t taps[4];

  __device__ static PairedBest of(const Packed<T, 8>& pack, int tap) {
    PairedBest best;
    memcpy(best.values, pack.words, sizeof best.values);
    each<4>([&](int i) { best.taps[i] = tap * both; });
    return best;
  }

  __device__ void challenge(const PairedBest& later, bool ignore_nan, int offset = 0) {
    each<4>([&](int i) {
      Pair ours, theirs;
      memcpy(static_cast<void*>(&ours), &values[i], sizeof ours);
      memcpy(static_cast<void*>(&theirs), &later.values[i], sizeof theirs);
      const uint32_t nan = __hneu2_mask(theirs, theirs);
      // As `beats`. The unordered comparison also holds where either side is NaN.
      const uint32_t wins =
          ignore_nan ? __hgtu2_mask(theirs, ours) & ~nan : __hgt2_mask(theirs, ours) | nan;
      values[i] = (later.values[i] & wins) | (values[i] & ~wins);
      taps[i] = ((later.taps[i] + offset * both) & wins) | (taps[i] & ~wins);
    });
  }

  __device__ void shift(int offset) {
    each<4>([&](int i) { taps[i] += offset * both; });
  }

  __device__ Floats<8> maxima() const {
    Packed<T, 8> pack;
    memcpy(pack.words, values, sizeof values);
    return pack.floats();
  }

  template <class Winner>
  __device__ Packed<Winner, 8> winners() const {
    constexpr int low_bytes = 0x6420;
    return {{{__byte_perm(taps[0], taps[1], low_bytes), __byte_perm(taps[2], taps[3], low_bytes)}}};
  }
};

/// Kernels for the usual square windows; empty for any other problem.
std::optional<Kernel> pool_in_strips(const Problem& problem);
std::optional<Kernel> unpool_in_strips(const Problem& problem);

/// Returns `make.operator()<T, N, Size, Stride>()` if the window is one of those.
template <class Maker>
std::optional<Kernel> with_square(const Pooling& pooling, const Maker& make) {
  const auto is_square = [&w = pooling.window](int size, int stride) {
    const auto fits = [&](const WindowAxis& a) {
      return a.kernel == size && a.stride == stride && a.dilation == 1;
    };
    return w.rank == 2 && fits(w.height) && fits(w.width);
  };
  return with_packs(pooling.dtype, pooling.channels,
                    [&]<class T, int N>() -> std::optional<Kernel> {
                      if constexpr (!std::is_same_v<T, double>) {
                        if (is_square(2, 2)) return make.template operator()<T, N, 2, 2>();
                        if (is_square(2, 1)) return make.template operator()<T, N, 2, 1>();
                        if (is_square(3, 2)) return make.template operator()<T, N, 3, 2>();
                        if (is_square(3, 1)) return make.template operator()<T, N, 3, 1>();
                      }
                      return {};
                    });
}

/// Numbers the strips of a tensor: parts of its columns, `rows` pixels tall, a thread for each.
struct Strips {
  Divisor packs, across, down;
  int64_t count;
  int pitch;  ///< In packs, of the input of a forward pass.

  Strips(int64_t batch, int64_t height, int64_t width, int64_t pack_count, int rows)
      : packs(pack_count),
        across(width),
        down(ceil_div(height, rows)),
        count(batch * down.value() * width * pack_count),
        pitch(static_cast<int>(pack_count)) {}

  /// `y` counts strips.
  __device__ Place at(int64_t index) const {
    Place place{};
    place.column = packs.peel(index);
    place.x = across.peel(index);
    place.y = down.peel(index);
    place.n = index;
    return place;
  }
};

}  // namespace convolt::cuda
