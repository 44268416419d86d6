#pragma once

#include <algorithm>
#include <cmath>

#include "ops/input/painting.hpp"

// Augmentation beyond flips, shifts and cutouts. One operator draws a `Warp` for each example of a
// batch, and another applies those to the images, and to whatever has to follow them.

namespace convolt {

/// What an `Augmentation` has beside its `LoadSettings`.
struct WarpSettings {
  bool vertical_flip = false;
  double rotate = 0;
  double min_scale = 1;
  double max_scale = 1;
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;
  double hue = 0;
  double mixup = 0;
  double cutmix = 0;
  double mosaic = 0;
  /// If more than 0, each example has so many `BoxRow`s, and mosaic.hpp does the augmentation.
  int box_rows = 0;

  static WarpSettings of(const Augmentation& augment);

  CONVOLT_HOST_DEVICE bool mixes() const { return mixup > 0 || cutmix > 0 || mosaic > 0; }
  bool changes_colors() const {
    return brightness > 0 || contrast > 0 || saturation > 0 || hue > 0;
  }
  bool operator==(const WarpSettings&) const = default;
};
CONVOLT_ATTRIBUTE(WarpSettings, vertical_flip, rotate, min_scale, max_scale, brightness, contrast,
                  saturation, hue, mixup, cutmix, mosaic, box_rows)

/// Uniform from -limit to limit.
CONVOLT_HOST_DEVICE inline float within(double limit, uint32_t word) {
  return static_cast<float>(limit) * (2 * unit_interval(word) - 1);
}

/// The random choices for one image. Positions count the input's pixels, from the centre of the
/// first.
struct ImageWarp {
  float x[3];  ///< Pixel (u, v) shows the example at x[0] u + x[1] v + x[2], and likewise for y.
  float y[3];
  float cut_x;  ///< The corner of the blank square.
  float cut_y;
  Tint tint;
};

/// Those for one place of a batch.
struct Warp {
  ImageWarp own;
  ImageWarp partner;  ///< Of the example that it is mixed with.
  float blend;        ///< The share of its own image outside the box.
  float share;        ///< The share of its own image in all, and so of its own answer.
  float box[4];       ///< The left, top, right and bottom edges of what shows only the partner.
};

/// It has the operands of `LoadBatch`, but reads only the type of the examples, and writes a `Warp`
/// of float32 values for each place. Its settings are those of `load_batch_op`, and `WarpSettings`.
extern const OpDef draw_warps_op;

/// What a tensor with a row for each example is to the images.
enum class Warped {
  image,
  map,      ///< Values for each position, which are interpolated and mixed as pixels are.
  mask,     ///< Whole numbers for each position, of which each pixel takes the nearest.
  row,      ///< Values for the whole image, which are only mixed.
  one_hot,  ///< An i32 label, which becomes such a row.
};

struct WarpedField {
  Warped kind = Warped::image;
  int height = 1;  ///< Of the input. A map or a mask covers the same scene at any size.
  int width = 1;
};
CONVOLT_ATTRIBUTE(WarpedField, kind, height, width)

struct ApplyWarps : LoadBatch {
  enum { warps = labels };  ///< In that input's place.
};

/// Gathers a batch as `load_batch_op` does, channels last. It has the settings of `draw_warps_op`,
/// and a `WarpedField`.
extern const OpDef apply_warps_op;

/// Where the examples of a batch are, with those that they are mixed with.
struct WarpSampler : BatchSampler {
  WarpSettings settings;
  int64_t whole_batch = 0;  ///< Of all ranks.

  static WarpSampler of(const Problem& problem);

  /// The place that `n` is mixed with: its mirror image in the batch of all ranks, counted from
  /// this rank's first.
  CONVOLT_HOST_DEVICE int64_t partner_of(int64_t n) const {
    return settings.mixes() ? whole_batch - 1 - 2 * first_example - n : n;
  }

  /// `BatchSampler` has the first two.
  enum Site : uint32_t { geometry_site = 2, color_site, mixture_site, first_tile_site };

  CONVOLT_HOST_DEVICE RandomBits bits_at(const StepState& state, uint32_t site, int64_t n) const {
    return Random(state.seed, RandomUse::augmentation, site, state.draw).at(first_example + n);
  }

  /// Each doubling within the range is as likely as any other.
  CONVOLT_HOST_DEVICE float draw_zoom(uint32_t word) const {
    return static_cast<float>(settings.min_scale) *
           powf(static_cast<float>(settings.max_scale / settings.min_scale), unit_interval(word));
  }

  CONVOLT_HOST_DEVICE Tint draw_tint(const RandomBits& bits) const {
    const float saturation = 1 + within(settings.saturation, bits.word[2]);
    const float hue = within(settings.hue, bits.word[3]) * (2 * pi);
    return {1 + within(settings.brightness, bits.word[0]),
            1 + within(settings.contrast, bits.word[1]), saturation * cosf(hue),
            saturation * sinf(hue)};
  }

  CONVOLT_HOST_DEVICE Warp draw(const StepState* state, const int32_t* order, int64_t n) const {
    Warp warp{draw_image(state, order, n), draw_image(state, order, partner_of(n)), 1, 1, {}};
    if (settings.mixes()) draw_mixture(*state, warp);
    return warp;
  }

 private:
  static constexpr float pi = 3.14159265F;

  CONVOLT_HOST_DEVICE ImageWarp draw_image(const StepState* state, const int32_t* order,
                                           int64_t n) const {
    const ImageChange basic = change(state, order, n);
    const RandomBits place = bits_at(*state, geometry_site, n);
    const float angle = within(settings.rotate, place.word[0]) * (pi / 180);
    const float zoom = draw_zoom(place.word[1]);
    const float along = cosf(angle) / zoom;
    const float across = sinf(angle) / zoom;
    const float middle_x = 0.5F * static_cast<float>(width - 1);
    const float middle_y = 0.5F * static_cast<float>(height - 1);
    const float from_x = static_cast<float>(basic.shift_x) - middle_x;
    const float from_y = static_cast<float>(basic.shift_y) - middle_y;
    // The window may lie anywhere in the image, or the image anywhere in the window.
    const float slack = 0.5F * fabsf(1 - 1 / zoom);
    const float x = along * from_x - across * from_y + within(slack * width, place.word[2]);
    const float y = across * from_x + along * from_y + within(slack * height, place.word[3]);
    const float sign_x = basic.flip ? -1 : 1;
    const float sign_y = settings.vertical_flip && (place.word[0] & 1U) != 0 ? -1 : 1;
    return {{sign_x * along, -sign_x * across, middle_x + sign_x * x},
            {sign_y * across, sign_y * along, middle_y + sign_y * y},
            static_cast<float>(basic.cut_x),
            static_cast<float>(basic.cut_y),
            draw_tint(bits_at(*state, color_site, n))};
  }

  /// From Beta(alpha, alpha), by Jöhnk's method. It uses `random` from 1 on.
  CONVOLT_HOST_DEVICE static float draw_share(const Random& random, double alpha) {
    for (uint64_t attempt = 1;; ++attempt) {
      const RandomBits bits = random.at(attempt);
      const double a = log(1.0 - unit_interval(bits.word[0])) / alpha;
      const double b = log(1.0 - unit_interval(bits.word[1])) / alpha;
      if (exp(a) + exp(b) <= 1) return static_cast<float>(1 / (1 + exp(b - a)));
    }
  }

  /// The same for the whole batch.
  CONVOLT_HOST_DEVICE void draw_mixture(const StepState& state, Warp& warp) const {
    const Random random(state.seed, RandomUse::augmentation, mixture_site, state.draw);
    const RandomBits bits = random.at(0);
    const bool pastes = settings.cutmix > 0 && (settings.mixup == 0 || (bits.word[0] & 1U) != 0);
    const float share = draw_share(random, pastes ? settings.cutmix : settings.mixup);
    if (!pastes) {
      warp.blend = warp.share = share;
      return;
    }
    float area = 1;
    for (int axis = 0; axis < 2; ++axis) {
      const auto size = static_cast<float>(axis == 0 ? width : height);
      const float centre = size * unit_interval(bits.word[1 + axis]);
      const float half = 0.5F * size * sqrtf(1 - share);
      warp.box[axis] = fmaxf(rintf(centre - half), 0);
      warp.box[2 + axis] = fminf(rintf(centre + half), size);
      area *= (warp.box[2 + axis] - warp.box[axis]) / size;
    }
    warp.share = 1 - area;
  }
};

/// Calls `action.operator()<T>()` with the type of the examples' values.
template <class Action>
auto with_field_type(DType dtype, const Action& action) {
  if (dtype == DType::i32) return action.template operator()<int32_t>();
  return with_sample_type(dtype, action);
}

/// The painter of `apply_warps_op`.
template <class Source, class T>
class PaintWarps {
 public:
  PaintWarps(const Problem& problem, Layout layout)
      : canvas(problem, layout),
        sampler_(WarpSampler::of(problem)),
        field_(problem.attrs.get<WarpedField>()),
        to_input_x_(static_cast<float>(field_.width) / static_cast<float>(canvas.width)),
        to_input_y_(static_cast<float>(field_.height) / static_cast<float>(canvas.height)),
        changes_colors_(field_.kind == Warped::image && sampler_.settings.changes_colors()) {}

  void bind(const auto& launch) {
    canvas.bind(launch);
    state_ = launch.template input<StepState>(ApplyWarps::state);
    order_ = launch.template input<int32_t>(ApplyWarps::order);
    warps_ = launch.template input<Warp>(ApplyWarps::warps);
  }

  BatchCanvas<Source, T> canvas;

  CONVOLT_HOST_DEVICE void operator()(const Stroke& stroke) const {
    // What is used of this copy stays in a GPU's registers, which have no room for the partner's.
    const Warp warp = warps_[stroke.place];
    const ImageWarp& partners_warp = warps_[stroke.place].partner;
    const int64_t own = sampler_.example(state_, order_, stroke.place);
    const int64_t partner = sampler_.example(state_, order_, sampler_.partner_of(stroke.place));
    if (field_.kind == Warped::row || field_.kind == Warped::one_hot) {
      for (int c = 0; c < canvas.out.channels; ++c) {
        canvas.batch[canvas.out.offset(stroke.place, c, 0)] =
            static_cast<T>(warp.share * answer(own, c) + (1 - warp.share) * answer(partner, c));
      }
      return;
    }
    const float v = (static_cast<float>(stroke.y) + 0.5F) * to_input_y_ - 0.5F;
    with_brushes(canvas, stroke, [&](const auto& brush) {
      for (int x = stroke.first_x; x < canvas.width; x += stroke.step) {
        const float u = (static_cast<float>(x) + 0.5F) * to_input_x_ - 0.5F;
        const bool is_pasted =
            is_within(u, warp.box[0], warp.box[2]) && is_within(v, warp.box[1], warp.box[3]);
        const float blend = is_pasted ? 0 : warp.blend;
        Channels sum{};
        if (blend > 0) add(brush, warp.own, own, u, v, blend, sum);
        if (blend < 1) add(brush, partners_warp, partner, u, v, 1 - blend, sum);
        brush.write(x, sum);
      }
    });
  }

 private:
  CONVOLT_HOST_DEVICE static bool is_within(float position, float first, float end) {
    return position + 0.5F >= first && position + 0.5F < end;
  }

  CONVOLT_HOST_DEVICE float answer(int64_t example, int c) const {
    if (field_.kind == Warped::one_hot)
      return static_cast<int>(canvas.examples[example]) == c ? 1 : 0;
    return static_cast<float>(canvas.examples[example * canvas.out.channels + c]);
  }

  /// Reflects a position among the input's `size` pixels into them, and finds it among `places`.
  CONVOLT_HOST_DEVICE Between locate(float position, int size, int places) const {
    const auto last = static_cast<float>(size - 1);
    if (position < -0.5F || position > last + 0.5F) {
      position = size == 1 ? 0 : last - fabsf(fmodf(fabsf(position), 2 * last) - last);
    }
    if (places != size) position = (position + 0.5F) * places / size - 0.5F;
    if (field_.kind == Warped::mask) position += 0.5F;  // Makes `low` the nearest place.
    return Between::at(position, static_cast<float>(places - 1));
  }

  template <class AnyBrush>
  CONVOLT_HOST_DEVICE void add(const AnyBrush& brush, const ImageWarp& warp, int64_t example,
                               float u, float v, float weight, Channels& sum) const {
    const auto side = static_cast<float>(sampler_.augment.cutout);
    if (field_.kind == Warped::image && is_within(u, warp.cut_x, warp.cut_x + side) &&
        is_within(v, warp.cut_y, warp.cut_y + side))
      return;
    const Between x =
        locate(warp.x[0] * u + warp.x[1] * v + warp.x[2], field_.width, sampler_.width);
    const Between y =
        locate(warp.y[0] * u + warp.y[1] * v + warp.y[2], field_.height, sampler_.height);
    Channels pixel = field_.kind == Warped::mask ? brush.read(example, x.low, y.low)
                                                 : brush.interpolate(example, x, y);
    if (changes_colors_) pixel = brush.tinted(pixel, warp.tint);
    pixel = brush.normalized(pixel);
    brush.each_channel([&](int c) { sum[c] += weight * pixel[c]; });
  }

  WarpSampler sampler_;
  WarpedField field_;
  float to_input_x_;
  float to_input_y_;
  bool changes_colors_;
  const StepState* state_ = nullptr;
  const int32_t* order_ = nullptr;
  const Warp* warps_ = nullptr;
};

}  // namespace convolt
