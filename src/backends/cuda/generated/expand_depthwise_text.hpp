#pragma once

#include <string_view>

// The text of the kernel for `expand_depthwise_op`. expand_depthwise.cpp writes the constants that
// it follows.
//
// As in the depthwise kernels, a thread keeps all taps of `width` channels in registers, and walks
// down a strip of the image that is `tile` outputs wide. But the tensor cores compute its inputs,
// straight into its registers. Of their product's 16 channels and 8 pixels, a lane gets two
// channels of two pixels. So a warp takes four strips, and each product gives two columns of all
// four.

namespace convolt::cuda {

inline constexpr std::string_view expand_depthwise_text = R"cuda(
constexpr int taps = kernel_y * kernel_x;
constexpr int in_columns = (tile - 1) * stride_x + kernel_x, pairs = (in_columns + 1) / 2;

// A lane loads `run` neighbouring input channels at a time, of a pixel or of a filter. That shuffles
// the terms of a sum, but alike on both sides.
constexpr int run = in_channels % 32 == 0 ? 8 : 4;
constexpr int runs = (in_channels + 4 * run - 1) / (4 * run);
using Run = Words<2 * run>;

struct Terms {
  Run at[runs];

  __device__ void read(const T* row, bool exists) {
    const int first = threadIdx.x % 4 * run;
    EACH(i, runs) {
      at[i] = {};
      if (exists && (4 * run * (i + 1) <= in_channels || 4 * run * i + first < in_channels))
        at[i] = *reinterpret_cast<const Run*>(row + first + 4 * run * i);
    }
  }

  __device__ unsigned word(int i) const { return at[i / (run / 2)].at[i % (run / 2)]; }
};

struct Strip {
  bool exists;
  int left, in_left;
  long long example;

  __device__ Strip(unsigned index)
      : exists(index < batch * strips), left(index % strips * tile), in_left(left * stride_x - before_x), example(index / strips) {}

  __device__ bool has_input(int i) const {
    const bool always = i >= before_x && (strips - 1) * tile * stride_x - before_x + i < in_width;
    return always || unsigned(in_left + i) < in_width;
  }

  __device__ bool has_output(int t) const { return (strips - 1) * tile + t < out_width || left + t < out_width; }
};

// The addresses are those of x, y, both weights and both biases, the depthwise convolution's first.
__device__ inline void convolve(const Addresses& addresses) {
  const auto operand = [&](int slot) { return static_cast<T*>(addresses.at[slot]); };
  const int lane = threadIdx.x % 32;
  const int group = blockIdx.x % column_blocks * warps + threadIdx.x / 32;
  const bool has_channels = (group * 8 + lane / 4) * width < channels;
  const int channel = has_channels ? (group * 8 + lane / 4) * width : 0;
  const int top = blockIdx.x / column_blocks % bands * band;
  const int bottom = top + band < out_height ? top + band : out_height;
  const unsigned first_strip = blockIdx.x / (column_blocks * bands) * 4;
  const Strip own(first_strip + lane % 4), loaded(first_strip + lane / 8);
  const int loaded_column = lane / 4 % 2;
  const T* x = operand(0) + (loaded.example * (in_height * in_width) + loaded.in_left + loaded_column) * in_channels;
  T* y = operand(1) + (own.example * (out_height * out_width) + own.left) * channels + channel;
  const int last_row = (bottom - 1) * stride_y - before_y + kernel_y - 1;
  const auto has_row = [&](int row) { return unsigned(row) < in_height && row <= last_row; };
  Terms pixels[pairs];
  const auto fetch = [&](int row) {
    const T* start = x + (long long)row * (in_width * in_channels);
    EACH(j, pairs) {
      pixels[j].read(start + 2 * j * in_channels,
                     loaded.exists && has_row(row) && (loaded_column == 0 ? loaded.has_input(2 * j) : loaded.has_input(2 * j + 1)));
    }
  };
  await_inputs();

  fetch(top * stride_y - before_y);
  Terms expansion[width];
  Real filter[taps][width], bias[width] = {};
  Fragment expansion_bias[width / 2] = {};
  EACH(v, width) {
    expansion[v].read(operand(3) + (channel + v) * in_channels, true);
    if (has_bias) bias[v] = widen(operand(4)[channel + v]);
    if (has_expansion_bias) EACH(i, 2) expansion_bias[v / 2].at[v % 2 * 2 + i] = widen(operand(5)[channel + v]);
  }
  EACH(i, taps) {
    const Pack<T> pack = unpack<T>(load(operand(2) + channel * taps + i * width));
    EACH(v, width) filter[(i * width + v) % taps][(i * width + v) / taps] = widen(pack.at[v]);
  }

  // A step reads `stride_y` rows, after which the first of the `held` output rows is complete.
  Real outputs[held][tile][width];
  EACH(r, held) EACH(t, tile) EACH(v, width) outputs[r][t][v] = bias[v];
  _Pragma("unroll 1") for (int step = top; step < bottom + held - 1; ++step) {
    EACH(s, stride_y) {
      const int row = step * stride_y - before_y + s;
      Fragment wide[pairs][width / 2];
      EACH(j, pairs) EACH(m, width / 2) {
        wide[j][m] = expansion_bias[m];
        EACH(k, runs * run / 4) {
          const Terms &even = expansion[2 * m], &odd = expansion[2 * m + 1];
          const unsigned a[4] = {even.word(2 * k), odd.word(2 * k), even.word(2 * k + 1), odd.word(2 * k + 1)};
          wide[j][m] = multiply_add(T(), a, pixels[j].word(2 * k), pixels[j].word(2 * k + 1), wide[j][m]);
        }
      }
      fetch(row + 1);
      if (!has_row(row)) continue;
      EACH(i, in_columns) EACH(v, width) {
        const Real value = activate_wide(wide[i / 2][v / 2].at[v % 2 * 2 + i % 2]);
        const Real input = own.has_input(i) ? value : 0;
        EACH(r, held) EACH(t, tile) {
          const int down = (held - 1 - r) * stride_y + s, across = i - t * stride_x;
          if (down < kernel_y && across >= 0 && across < kernel_x) outputs[r][t][v] += filter[down * kernel_x + across][v] * input;
        }
      }
    }
    const int row = step - (held - 1);
    if (row >= top && own.exists && has_channels) {
      T* start = y + (long long)row * (out_width * channels);
      EACH(t, tile) {
        Pack<T> pack;
        EACH(v, width) put(pack.at[v], activate(outputs[0][t][v]));
        if (own.has_output(t)) store(start + t * channels, pack);
      }
    }
    EACH(r, held) EACH(t, tile) EACH(v, width) outputs[r][t][v] = r + 1 < held ? outputs[(r + 1) % held][t][v] : bias[v];
  }
}
)cuda";

}  // namespace convolt::cuda
