#pragma once

#include <string_view>

// The text of the depthwise kernels. depthwise.cpp writes the constants that it follows.
//
// A thread keeps all taps of `width` channels in registers. It takes a strip of the image that is
// `tile` outputs wide, and walks down it. Each step loads the next input rows once, and multiplies
// them with the `held` output rows that they reach, of which the first `done` are then complete.

namespace convolt::cuda::depthwise_text {

inline constexpr std::string_view common = R"cuda(
constexpr int taps = kernel_y * kernel_x;

// The tap that lies so far into a window, or -1.
__device__ constexpr int tap_at(int distance, int kernel, int dilation) {
  return distance >= 0 && distance % dilation == 0 && distance / dilation < kernel ? distance / dilation : -1;
}

// These two give the tap between an output and an input of a step.
__device__ constexpr int row_tap(int out, int in) {
  return tap_at(transposed ? out : (held - 1 - out) * stride_y + in, kernel_y, dilation_y);
}

__device__ constexpr int column_tap(int out, int in) {
  return tap_at(transposed ? out + before_x - (in + in_left) * stride_x : in - out * stride_x, kernel_x, dilation_x);
}

// One strip of a band of rows of an image.
struct Item {
  int left, in_start, top, bottom, first_step, last_step, last_input_step;
  long long in_offset, out_offset;

  __device__ Item(unsigned index, int channel) {
    const int strip = index % strips;
    const long long example = index / (strips * bands);
    left = strip * tile;
    in_start = strip * in_tile + in_left;
    top = index / strips % bands * band;
    bottom = top + band < out_height ? top + band : out_height;
    const int reach = top - out_top - (held - 1);
    first_step = reach > first_input_step * done ? (reach + done - 1) / done : first_input_step;
    last_step = (bottom - 1 - out_top) / done;
    last_input_step = (in_height - 1 - in_top) / in_rows;
    if (last_step < last_input_step) last_input_step = last_step;
    in_offset = (example * (in_height * in_width) + in_start) * channels + channel;
    out_offset = (example * (out_height * out_width) + left) * channels + channel;
  }

  __device__ bool has_row(int y) const { return y >= top && y < bottom; }
  __device__ bool has_column(int t) const { return (strips - 1) * tile + t < out_width || left + t < out_width; }
};

// Whether an input column lies in the padding for every strip, or for none.
__device__ constexpr bool is_padding(int i) { return (strips - 1) * in_tile + in_left + i < 0 || in_left + i >= in_width; }
__device__ constexpr bool is_image(int i) { return in_left + i >= 0 && (strips - 1) * in_tile + in_left + i < in_width; }

// What one step reads, with zeros for the padding.
struct Rows {
  Bits<T> at[in_rows][in_columns];

  __device__ void read(const T* x, const Item& item, int step) {
    EACH(s, in_rows) {
      const int y = step * in_rows + in_top + s;
      const bool exists = unsigned(y) < in_height && step <= item.last_input_step;
      const T* row = x + item.in_offset + (long long)y * (in_width * channels);
      EACH(i, in_columns) {
        at[s][i] = {};
        if (!is_padding(i) && exists && (is_image(i) || unsigned(item.in_start + i) < in_width)) at[s][i] = load(row + i * channels);
      }
    }
  }

  // Calls `visit(output row, output column, tap, channel, input)` for each product.
  template <class Visitor>
  __device__ void for_each_product(const Visitor& visit) const {
    EACH(s, in_rows) EACH(i, in_columns) EACH(v, width) {
      if (is_padding(i)) continue;
      const Real input = widen(unpack<T>(at[s][i]).at[v]);
      EACH(r, held) EACH(t, tile) {
        if (row_tap(r, s) >= 0 && column_tap(t, i) >= 0) visit(r, t, row_tap(r, s) * kernel_x + column_tap(t, i), v, input);
      }
    }
  }
};

// Where a thread works. Those beyond the last channel have no items.
struct Thread {
  int lane = threadIdx.x % lanes, line = threadIdx.x / lanes;
  int first_channel = blockIdx.x % column_blocks * (lanes * width);
  int channel = first_channel + lane * width;
  unsigned part = blockIdx.x / column_blocks;
  unsigned first_item = channel < channels ? part * lines + line : items;
};

// Adds up what the lines hold for `count` values of each channel, and writes the block's channels.
// The whole block must call it.
template <int count>
__device__ inline void write_sums(const Thread& thread, const Real (&own)[count][width], Real* shared, Real* y) {
  for (int line = 0; line < lines; ++line) {
    __syncthreads();
    if (line != thread.line) continue;
    EACH(v, width) EACH(i, count) {
      Real& sum = shared[(thread.lane * width + v) * count + i];
      sum = line == 0 ? own[i][v] : sum + own[i][v];
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < lanes * width * count && thread.first_channel * count + i < channels * count; i += lanes * lines)
    y[thread.first_channel * count + i] = shared[i];
}
)cuda";

/// The forward pass, or if `transposed` the input's gradient. Its addresses are those of the input,
/// the weight and the output, and then of the bias or the partial sums.
inline constexpr std::string_view convolve = R"cuda(
__device__ inline void run(const Addresses& addresses) {
  __shared__ Real shared[lanes * width * taps];
  const Thread thread;
  const T* x = static_cast<const T*>(addresses.at[0]);
  const T* weight = static_cast<const T*>(addresses.at[1]) + thread.first_channel * taps;
  T* y = static_cast<T*>(addresses.at[2]);
  await_inputs();
  // A channel's taps are neighbours, so each thread would read lines of its own.
  _Pragma("unroll 16") for (int i = threadIdx.x; i < lanes * width * taps; i += lanes * lines)
    shared[i] = thread.first_channel * taps + i < channels * taps ? widen(weight[i]) : 0;
  Real bias[width] = {};
  if (has_bias && thread.channel < channels) EACH(v, width) bias[v] = widen(static_cast<const T*>(addresses.at[3])[thread.channel + v]);
  __syncthreads();
  Real filter[taps][width];
  EACH(v, width) EACH(i, taps) filter[i][v] = shared[(thread.lane * width + v) * taps + i];
  Real sums[1][width] = {}, squares[1][width] = {};

  for (unsigned index = thread.first_item; index < items; index += parts * lines) {
    const Item item(index, thread.channel);
    Real outputs[held][tile][width];
    EACH(r, held) EACH(t, tile) EACH(v, width) outputs[r][t][v] = bias[v];
    const auto finish = [&](int step) {
      EACH(r, done) {
        const int row = step * done + out_top + r;
        if (!item.has_row(row)) continue;
        T* start = y + item.out_offset + row * (out_width * channels);
        EACH(t, tile) {
          if (!item.has_column(t)) continue;
          Pack<T> pack;
          EACH(v, width) {
            put(pack.at[v], activate(outputs[r][t][v]));
            if (has_sums) sums[0][v] += outputs[r][t][v];
            if (has_sums) squares[0][v] += outputs[r][t][v] * outputs[r][t][v];
          }
          store(start + t * channels, pack);
        }
      }
      EACH(r, held) EACH(t, tile) EACH(v, width) outputs[r][t][v] = r + done < held ? outputs[(r + done) % held][t][v] : bias[v];
    };
    int step = item.first_step;
    Rows next[ahead];
    EACH(i, ahead) next[i].read(x, item, step + i);
    _Pragma("unroll 1") while (step <= item.last_input_step) EACH(i, ahead) {
      if (i > 0 && step > item.last_input_step) break;
      const Rows rows = next[i];
      next[i].read(x, item, step + ahead);
      rows.for_each_product([&](int r, int t, int tap, int v, Real input) { outputs[r][t][v] += filter[tap][v] * input; });
      finish(step++);
    }
    _Pragma("unroll 1") for (; step <= item.last_step; ++step) finish(step);
  }
  if (!has_sums) return;
  Real* partials = static_cast<Real*>(addresses.at[3]) + thread.part * (2 * channels);
  write_sums(thread, sums, shared, partials);
  write_sums(thread, squares, shared, partials + channels);
}
)cuda";

/// The weight's gradient. Its addresses are those of dy, x and the partial sums.
inline constexpr std::string_view correlate = R"cuda(
struct Slopes {
  Bits<T> at[tile];

  __device__ void read(const T* dy, const Item& item, int row) {
    const T* start = dy + item.out_offset + (long long)row * (out_width * channels);
    EACH(t, tile) {
      at[t] = {};
      if (item.has_row(row) && item.has_column(t)) at[t] = load(start + t * channels);
    }
  }
};

__device__ inline void run(const Addresses& addresses) {
  __shared__ Real shared[lanes * width * taps];
  const Thread thread;
  const T* dy = static_cast<const T*>(addresses.at[0]);
  const T* x = static_cast<const T*>(addresses.at[1]);
  await_inputs();
  Real sums[taps][width] = {};
  for (unsigned index = thread.first_item; index < items; index += parts * lines) {
    const Item item(index, thread.channel);
    Real window[held][tile][width] = {};
    const auto move_down = [&](const Slopes& slopes) {
      EACH(r, held) EACH(t, tile) EACH(v, width)
        window[r][t][v] = r + 1 < held ? window[(r + 1) % held][t][v] : widen(unpack<T>(slopes.at[t]).at[v]);
    };
    int step = item.first_step;
    Rows next[ahead];
    Slopes next_slopes[ahead];
    EACH(i, ahead) next[i].read(x, item, step + i);
    EACH(i, ahead) next_slopes[i].read(dy, item, step + i);
    EACH(i, first_input_step) {
      Slopes earlier;
      earlier.read(dy, item, step - first_input_step + i);
      move_down(earlier);
    }
    _Pragma("unroll 1") while (step <= item.last_input_step) EACH(i, ahead) {
      if (i > 0 && step > item.last_input_step) break;
      const Rows rows = next[i];
      move_down(next_slopes[i]);
      next[i].read(x, item, step + ahead);
      next_slopes[i].read(dy, item, step++ + ahead);
      rows.for_each_product([&](int r, int t, int tap, int v, Real input) { sums[tap][v] += window[r][t][v] * input; });
    }
  }
  write_sums(thread, sums, shared, static_cast<Real*>(addresses.at[2]) + thread.part * (channels * taps));
}
)cuda";

}  // namespace convolt::cuda::depthwise_text
