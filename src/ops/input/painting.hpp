#pragma once

#include <algorithm>
#include <array>

#include "ops/input/load_batch.hpp"
#include "ops/items.hpp"

// What the augmentations that resample images share. Each is written once for all devices, as a
// painter. A painter is made and bound as the jobs of items.hpp are. It has a `canvas`, and
// `operator()(stroke)` computes some pixels of it.

namespace convolt {

/// Pixels of one row of a batch. What they have in common is worked out only once.
struct Stroke {
  int64_t place;
  int y;
  int first_x = 0;
  int step = 1;  ///< From one of its pixels to the next, up to the row's end.
};

/// The two places of a line that a position lies between.
struct Between {
  int low;
  int high;
  float share;  ///< Of the higher.

  /// In a line from 0 to `last`. A position beyond it counts as the nearer end, and NaN as 0.
  CONVOLT_HOST_DEVICE static Between at(float position, float last) {
    position = std::min(std::max(0.0F, position), last);
    const auto low = static_cast<int>(position);
    const float share = position - static_cast<float>(low);
    return {low, share > 0 ? low + 1 : low, share};
  }
};

/// Up to three channels of a pixel, which go together because colours change together.
using Channels = std::array<float, 3>;

/// The random change of one image's colours.
struct Tint {
  float brightness;
  float contrast;
  float keep;  ///< Saturation and hue scale a colour's distance from grey by this,
  float turn;  ///< and add so much of it at a right angle.

  CONVOLT_HOST_DEVICE Channels saturate_and_turn(const Channels& rgb) const {
    const float grey = 0.299F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2];
    const float aside = turn * 0.57735027F;  // 1 / √3
    const auto change = [&](float value, float turned) {
      return grey + keep * (value - grey) + aside * turned;
    };
    return {change(rgb[0], rgb[2] - rgb[1]), change(rgb[1], rgb[0] - rgb[2]),
            change(rgb[2], rgb[1] - rgb[0])};
  }

  /// Contrast is measured from `mean`.
  CONVOLT_HOST_DEVICE float brighten(float value, float mean) const {
    const float changed = brightness * (mean + contrast * (value - mean));
    return changed < 0 ? 0 : changed > 255 ? 255 : changed;
  }
};

/// The examples that a painter reads, and the batch that it writes.
template <class Source, class T>
struct BatchCanvas {
  BatchCanvas(const Problem& problem, Layout layout)
      : in(problem.input().extents()),
        out(problem.output().with(layout).extents()),
        in_width(row_width(problem.input())),
        width(row_width(problem.output())),
        height(static_cast<int>(out.positions / width)) {}

  void bind(const auto& launch) {
    examples = launch.template input<Source>(LoadBatch::examples);
    normalization = launch.template input<float>(LoadBatch::normalization);
    batch = launch.template output<T>();
  }

  Extents in;
  Extents out;
  int in_width;
  int width;
  int height;
  const Source* examples = nullptr;
  const float* normalization = nullptr;
  T* batch = nullptr;
};

/// Reads, changes and writes one set of `Channels` along a stroke. With `is_rgb`, both sides are
/// known to have three channels, last, which saves most of the arithmetic on addresses.
template <class Source, class T, bool is_rgb>
class Brush {
 public:
  CONVOLT_HOST_DEVICE Brush(const BatchCanvas<Source, T>& canvas, const Stroke& stroke, int first)
      : in_(known(canvas.in)),
        out_(known(canvas.out)),
        in_width_(canvas.in_width),
        count_(in_.channels - first < 3 ? static_cast<int>(in_.channels) - first : 3),
        examples_(canvas.examples + in_.offset(0, first, 0)),
        row_(canvas.batch + out_.offset(stroke.place, first, int64_t{stroke.y} * canvas.width)) {
    if (canvas.normalization == nullptr) return;
    each_channel([&](int c) {
      factor_[c] = canvas.normalization[first + c];
      offset_[c] = canvas.normalization[in_.channels + first + c];
      mean_[c] = -offset_[c] / factor_[c];
    });
  }

  /// The numbers as they are stored, such as a mask's classes.
  CONVOLT_HOST_DEVICE Channels read(int64_t example, int x, int y) const {
    const Source* samples = examples_ + in_.offset(example, 0, int64_t{y} * in_width_ + x);
    Channels pixel{};
    each_channel([&](int c) { pixel[c] = static_cast<float>(samples[in_.offset(0, c, 0)]); });
    return pixel;
  }

  /// On the scale of `sample_value`.
  CONVOLT_HOST_DEVICE Channels interpolate(int64_t example, Between x, Between y) const {
    const auto along = [&](int line) {
      const Source* row = examples_ + in_.offset(example, 0, int64_t{line} * in_width_);
      return blend(sample(row + in_.offset(0, 0, x.low)), sample(row + in_.offset(0, 0, x.high)),
                   x.share);
    };
    return blend(along(y.low), along(y.high), y.share);
  }

  /// Contrast is measured from the pixel that is normalised to 0.
  CONVOLT_HOST_DEVICE Channels tinted(Channels pixel, const Tint& tint) const {
    if (in_.channels == 3) pixel = tint.saturate_and_turn(pixel);
    each_channel([&](int c) { pixel[c] = tint.brighten(pixel[c], mean_[c]); });
    return pixel;
  }

  CONVOLT_HOST_DEVICE Channels normalized(Channels pixel) const {
    each_channel([&](int c) { pixel[c] = pixel[c] * factor_[c] + offset_[c]; });
    return pixel;
  }

  CONVOLT_HOST_DEVICE void write(int x, const Channels& pixel) const {
    T* values = row_ + out_.offset(0, 0, x);
    each_channel([&](int c) { values[out_.offset(0, c, 0)] = static_cast<T>(pixel[c]); });
  }

  /// Written out, so that arrays of channels stay in registers.
  template <class Visit>
  CONVOLT_HOST_DEVICE void each_channel(const Visit& visit) const {
    visit(0);
    if (is_rgb || count_ > 1) visit(1);
    if (is_rgb || count_ > 2) visit(2);
  }

 private:
  CONVOLT_HOST_DEVICE static Extents known(const Extents& e) {
    return is_rgb ? Extents{e.batch, 3, e.positions, true} : e;
  }

  CONVOLT_HOST_DEVICE Channels sample(const Source* samples) const {
    Channels pixel{};
    each_channel([&](int c) { pixel[c] = sample_value(samples[in_.offset(0, c, 0)]); });
    return pixel;
  }

  CONVOLT_HOST_DEVICE Channels blend(Channels low, const Channels& high, float share) const {
    each_channel([&](int c) { low[c] += share * (high[c] - low[c]); });
    return low;
  }

  Extents in_;
  Extents out_;
  int in_width_;
  int count_;
  const Source* examples_;
  T* row_;
  Channels factor_{1, 1, 1};
  Channels offset_{};
  Channels mean_{};
};

/// Calls `paint(brush)` with a brush for each three channels.
template <class Source, class T, class Paint>
CONVOLT_HOST_DEVICE void with_brushes(const BatchCanvas<Source, T>& canvas, const Stroke& stroke,
                                      const Paint& paint) {
  if constexpr (std::is_same_v<Source, uint8_t>) {
    if (canvas.in.channels == 3 && canvas.in.channels_last && canvas.out.channels_last)
      return paint(Brush<Source, T, true>(canvas, stroke, 0));
  }
  for (int first = 0; first < canvas.out.channels; first += 3)
    paint(Brush<Source, T, false>(canvas, stroke, first));
}

/// The reference loop of an operator that is a painter.
template <class Painter>
void run_painter(Operands& operands) {
  Painter painter(operands.problem(), Layout::channels_first);
  painter.bind(ReferenceLaunch{operands});
  for (int64_t place = 0; place < painter.canvas.out.batch; ++place) {
    for (int y = 0; y < painter.canvas.height; ++y) painter({place, y});
  }
}

}  // namespace convolt
