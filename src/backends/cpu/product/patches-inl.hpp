#if defined(CONVOLT_CPU_PATCHES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_PATCHES_INL
#undef CONVOLT_CPU_PATCHES_INL
#else
#define CONVOLT_CPU_PATCHES_INL
#endif

#include "backends/cpu/product/gemm-inl.hpp"
#include "ops/nn/window.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

/// A convolution's input as a matrix, of which a few rows at a time are written out. It has a row
/// for each output pixel of the batch, with what that pixel's window holds, in the weights' order.
class Patches {
 public:
  Patches(const Window& window, int64_t channels) : window_(window), channels_(channels) {}

  int64_t length() const { return window_.volume() * channels_; }

  /// With room for the whole vectors that `gather` writes.
  int64_t pitch() const { return odd_pitch(length() + (channels_ % lanes == 0 ? 0 : lanes)); }

  /// Whether the matrix is the input itself.
  bool trivial() const {
    const auto same = [](const WindowAxis& axis) {
      return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.in == axis.out;
    };
    return same(window_.depth) && same(window_.height) && same(window_.width);
  }

  /// About the part of `x` that some rows are the first to read.
  Region new_input(Region x, int64_t first, int64_t count) const {
    if (trivial()) return part_of(x, first * channels_, count * channels_);
    const int64_t begin = end_of_input(first - 1);
    return part_of(x, begin, std::max<int64_t>(end_of_input(first + count - 1) - begin, 0));
  }

  void gather(const float* x, int64_t first, int64_t count, float* matrix) const {
    if (trivial())
      return copy_rows(count, channels_, x + first * channels_, channels_, matrix, pitch());
    // Runs come from left to right, so each overwrites the zeros after the one before it.
    for_each_run(first, count, [=](const Runs& runs) CONVOLT_INLINE {
      float* to = matrix + runs.in_matrix;
      if (runs.in_image >= 0) {
        return copy_rows(runs.count, runs.length, x + runs.in_image, runs.image_step, to,
                         runs.matrix_step);
      }
      for (int64_t row = 0; row < runs.count; ++row, to += runs.matrix_step) {
        for (int64_t i = 0; i < runs.length; i += lanes) AllLanes::store(zeros(), to + i);
      }
    });
  }

  /// Adds each element to the place in `x` that `gather` takes it from, if that is among the
  /// elements `owned`, which must be whole lines.
  void scatter(const float* matrix, int64_t first, int64_t count, float* x, Share owned) const {
    for_each_run(first, count, [=](const Runs& runs) CONVOLT_INLINE {
      if (runs.in_image < owned.begin || runs.in_image >= owned.end) return;
      for (int64_t row = 0; row < runs.count; ++row) {
        const float* from = matrix + runs.in_matrix + row * runs.matrix_step;
        float* to = x + runs.in_image + row * runs.image_step;
        for_each_vector(0, runs.length, [=](int64_t i, auto io) CONVOLT_INLINE {
          io.store(io.load(to + i) + io.load(from + i), to + i);
        });
      }
    });
  }

 private:
  /// The same `length` columns of `count` rows, which lie side by side in the image too.
  struct Runs {
    int64_t count;
    int64_t length;
    int64_t in_matrix;
    int64_t matrix_step;
    int64_t in_image;  ///< Negative in the padding.
    int64_t image_step;
  };

  int64_t end_of_input(int64_t row) const {
    const auto last = [](const WindowAxis& axis, int64_t out) {
      return std::clamp<int64_t>(axis.source(out % axis.out, axis.kernel - 1), 0, axis.in - 1);
    };
    const Window& w = window_;
    const int64_t plane =
        row / w.outputs() * w.depth.in + last(w.depth, row / w.width.out / w.height.out);
    const int64_t line = plane * w.height.in + last(w.height, row / w.width.out);
    return (line * w.width.in + last(w.width, row) + 1) * channels_;
  }

  template <class Body>
  HWY_INLINE void for_each_run(int64_t first, int64_t count, const Body& body) const {
    const Window w = window_;
    for (int64_t row = 0; row < count;) {
      const int64_t line = (first + row) / w.width.out;
      const int64_t begin = (first + row) % w.width.out;
      const int64_t end = std::min(w.width.out, begin + count - row);
      const int64_t plane = line / w.height.out;
      int64_t in_matrix = (row - begin) * pitch();
      for (int64_t tap_z = 0; tap_z < w.depth.kernel; ++tap_z) {
        const int64_t z = w.depth.source(plane % w.depth.out, tap_z);
        for (int64_t tap_y = 0; tap_y < w.height.kernel; ++tap_y) {
          const int64_t y = w.height.source(line % w.height.out, tap_y);
          const bool inside = z >= 0 && z < w.depth.in && y >= 0 && y < w.height.in;
          const int64_t image_line = (plane / w.depth.out * w.depth.in + z) * w.height.in + y;
          along_line(begin, end, in_matrix, inside ? image_line : -1, body);
          in_matrix += w.width.kernel * channels_;
        }
      }
      row += end - begin;
    }
  }

  /// One line of the window, for the outputs from `begin` up to `end` on a line.
  template <class Body>
  HWY_INLINE void along_line(int64_t begin, int64_t end, int64_t in_matrix, int64_t image_line,
                             const Body& body) const {
    const WindowAxis axis = window_.width;
    const auto emit = [&](int64_t out, int64_t count, int64_t tap, int64_t taps) CONVOLT_INLINE {
      const int64_t x = axis.source(out, tap);
      const bool inside = image_line >= 0 && x >= 0 && x < axis.in;
      body(Runs{count, taps * channels_, in_matrix + out * pitch() + tap * channels_, pitch(),
                inside ? (image_line * axis.in + x) * channels_ : -1, axis.stride * channels_});
    };
    // Outputs whose window misses the padding go together; the others tap by tap.
    for (int64_t out = begin, count = 1; out < end; out += count) {
      const int64_t room = axis.in - axis.span() - axis.source(out, 0);
      const bool clear = axis.source(out, 0) >= 0 && room >= 0;
      count = clear ? std::min(end - out, room / axis.stride + 1) : 1;
      const int64_t taps = clear && axis.dilation == 1 ? axis.kernel : 1;
      for (int64_t tap = 0; tap < axis.kernel; tap += taps) emit(out, count, tap, taps);
    }
  }

  Window window_;
  int64_t channels_;
};

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
