#pragma once

#include "ops/input/warp.hpp"
#include "ops/rect.hpp"

// Augmentation for images with boxes. Each place of a batch shows one image or, as in YOLOv4
// (Bochkovskiy and others, 2020), four that meet at a random point. What they leave free is black.
// The operators are two jobs (items.hpp) and a painter (painting.hpp), with the settings of
// `draw_warps_op`.

namespace convolt {

/// One image in a mosaic.
struct MosaicTile {
  float example;
  Rect area;   ///< What it fills.
  Rect frame;  ///< What its image fills in the example.
  /// The example's position (x, y) lands at scale_x × x + offset_x, and likewise for y.
  float scale_x;
  float scale_y;
  float offset_x;
  float offset_y;
  Tint tint;
};

inline constexpr int mosaic_tiles = 4;

/// It has the operands of `LoadBatch`, with the examples' box rows as its `labels`, and writes the
/// `MosaicTile`s of each place.
extern const OpDef draw_mosaics_op;

/// (examples, normalization, mosaics) -> the batch.
extern const OpDef paint_mosaics_op;

/// (box rows of the examples, mosaics) -> those of the batch, with a run of rows for each tile.
extern const OpDef move_boxes_op;

class DrawMosaics {
 public:
  DrawMosaics(const Problem& problem, Layout)
      : count(problem.output().shape[0]), sampler_(WarpSampler::of(problem)) {}

  void bind(const auto& launch) {
    state_ = launch.template input<StepState>(LoadBatch::state);
    order_ = launch.template input<int32_t>(LoadBatch::order);
    rows_ = launch.template input<BoxRow>(LoadBatch::labels);
    tiles_ = launch.template output<MosaicTile>();
  }

  int64_t count;

  CONVOLT_HOST_DEVICE void operator()(int64_t n) const {
    const RandomBits bits = sampler_.bits_at(*state_, WarpSampler::mixture_site, n);
    // The end of a run sees whole images, which are what the model will be given (YOLOX).
    const bool is_late = state_->total_steps > 0 && 20 * state_->step >= 17 * state_->total_steps;
    const bool has_four = !is_late && unit_interval(bits.word[0]) < sampler_.settings.mosaic;
    const auto width = static_cast<float>(sampler_.width);
    const auto height = static_cast<float>(sampler_.height);
    const float x = has_four ? rintf(width * (0.5F + within(0.3, bits.word[1]))) : width;
    const float y = has_four ? rintf(height * (0.5F + within(0.3, bits.word[2]))) : height;
    const auto first = static_cast<int>(has_four ? below(mosaic_tiles, bits.word[3]) : 0);
    for (int i = 0; i < mosaic_tiles; ++i) {
      const int corner = (first + i) % mosaic_tiles;
      const bool right = corner % 2 == 1;
      const bool lower = corner >= 2;
      const Rect area{right ? x : 0, lower ? y : 0, right ? width : x, lower ? height : y};
      tiles_[n * mosaic_tiles + i] = draw_tile(n, i, area, has_four);
    }
  }

 private:
  /// Where an image of this `size` starts along one axis. A large one shows a random part. A small
  /// one lies anywhere if it is alone, and otherwise next to the other tiles.
  CONVOLT_HOST_DEVICE static float start_of(float size, float first, float end, bool has_four,
                                            uint32_t word) {
    const float room = end - first - size;
    if (room > 0 && has_four) return first > 0 ? first : room;
    return first + room * unit_interval(word);
  }

  CONVOLT_HOST_DEVICE MosaicTile draw_tile(int64_t n, int index, const Rect& area,
                                           bool has_four) const {
    const uint32_t site = WarpSampler::first_tile_site + 2 * index;
    const RandomBits bits = sampler_.bits_at(*state_, site, n);
    // Its partners come from the batch of all ranks.
    const auto whole = static_cast<uint32_t>(sampler_.whole_batch);
    const int64_t place =
        index == 0 || !has_four ? n : int64_t{below(whole, bits.word[3])} - sampler_.first_example;
    const int64_t example = sampler_.example(state_, order_, place);
    const Rect frame = rows_[example * sampler_.settings.box_rows].rect;

    const ImageChange basic = sampler_.change(state_, order_, place);
    const float zoom = sampler_.draw_zoom(bits.word[0]);
    const float width = zoom * frame.width();
    const float height = zoom * frame.height();
    const float left = start_of(width, area.x0, area.x1, has_four, bits.word[1]) + basic.shift_x;
    const float top = start_of(height, area.y0, area.y1, has_four, bits.word[2]) + basic.shift_y;
    const Rect image{rintf(left), rintf(top), rintf(left) + width, rintf(top) + height};
    const bool turns = sampler_.settings.vertical_flip && (bits.word[0] & 1U) != 0;
    return {static_cast<float>(example),
            image.within(area),
            frame,
            basic.flip ? -zoom : zoom,
            turns ? -zoom : zoom,
            basic.flip ? image.x1 : image.x0,
            turns ? image.y1 : image.y0,
            sampler_.draw_tint(sampler_.bits_at(*state_, site + 1, n))};
  }

  WarpSampler sampler_;
  const StepState* state_ = nullptr;
  const int32_t* order_ = nullptr;
  const BoxRow* rows_ = nullptr;
  MosaicTile* tiles_ = nullptr;
};

template <class Source, class T>
class PaintMosaics {
 public:
  PaintMosaics(const Problem& problem, Layout layout)
      : canvas(problem, layout),
        changes_colors_(problem.attrs.get<WarpSettings>().changes_colors()) {}

  void bind(const auto& launch) {
    canvas.bind(launch);
    tiles_ = launch.template input<MosaicTile>(2);
  }

  BatchCanvas<Source, T> canvas;

  CONVOLT_HOST_DEVICE void operator()(const Stroke& stroke) const {
    with_brushes(canvas, stroke, [&](const auto& brush) {
      for (int x = stroke.first_x; x < canvas.width;) {
        if (const MosaicTile* tile = tile_at(stroke, x)) {
          x = paint_tile(brush, *tile, stroke, x);
        } else {
          brush.write(x, brush.normalized({}));
          x += stroke.step;
        }
      }
    });
  }

 private:
  CONVOLT_HOST_DEVICE static float middle(int pixel) { return static_cast<float>(pixel) + 0.5F; }

  /// In a line of this `size`.
  CONVOLT_HOST_DEVICE static Between locate(float position, float size) {
    return Between::at(position - 0.5F, size - 1);
  }

  CONVOLT_HOST_DEVICE const MosaicTile* tile_at(const Stroke& stroke, int x) const {
    const MosaicTile* tiles = tiles_ + stroke.place * mosaic_tiles;
    const MosaicTile* found = nullptr;
    for (int i = 0; i < mosaic_tiles; ++i) {
      if (tiles[i].area.contains(middle(x), middle(stroke.y))) found = tiles + i;
    }
    return found;
  }

  /// From `x` on. Returns the stroke's first pixel beyond the tile.
  template <class AnyBrush>
  CONVOLT_HOST_DEVICE int paint_tile(const AnyBrush& brush, MosaicTile tile, const Stroke& stroke,
                                     int x) const {
    const auto example = static_cast<int64_t>(tile.example);
    const Between down = locate((middle(stroke.y) - tile.offset_y) / tile.scale_y, tile.frame.y1);
    for (; middle(x) < tile.area.x1; x += stroke.step) {
      const Between across = locate((middle(x) - tile.offset_x) / tile.scale_x, tile.frame.x1);
      const Channels pixel = brush.interpolate(example, across, down);
      brush.write(x, brush.normalized(changes_colors_ ? brush.tinted(pixel, tile.tint) : pixel));
    }
    return x;
  }

  bool changes_colors_;
  const MosaicTile* tiles_ = nullptr;
};

/// An item is a row.
class MoveBoxes {
 public:
  MoveBoxes(const Problem& problem, Layout)
      : count(problem.output().size() / BoxRow::floats),
        rows_(problem.input().shape[1] / BoxRow::floats),
        runs_(problem.output().shape[1] / problem.input().shape[1]) {}

  void bind(const auto& launch) {
    boxes_ = launch.template input<BoxRow>(0);
    tiles_ = launch.template input<MosaicTile>(1);
    moved_ = launch.template output<BoxRow>();
  }

  int64_t count;

  CONVOLT_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t run = item / rows_;
    const MosaicTile& tile = tiles_[run / runs_ * mosaic_tiles + run % runs_];
    const BoxRow& box = boxes_[static_cast<int64_t>(tile.example) * rows_ + item % rows_];
    const float xa = tile.scale_x * box.rect.x0 + tile.offset_x;
    const float xb = tile.scale_x * box.rect.x1 + tile.offset_x;
    const float ya = tile.scale_y * box.rect.y0 + tile.offset_y;
    const float yb = tile.scale_y * box.rect.y1 + tile.offset_y;
    const Rect whole{fminf(xa, xb), fminf(ya, yb), fmaxf(xa, xb), fmaxf(ya, yb)};
    const Rect shown = whole.within(tile.area);
    // A sliver of an object may or may not be recognisable.
    const bool is_sliver = shown.area() < 0.2F * whole.area();
    moved_[item] = box.label >= 0 && shown.area() > 0
                       ? BoxRow{shown, box.label, is_sliver ? 1 : box.crowd}
                       : BoxRow{{}, -1, 0};
  }

 private:
  int64_t rows_;
  int64_t runs_;
  const BoxRow* boxes_ = nullptr;
  const MosaicTile* tiles_ = nullptr;
  BoxRow* moved_ = nullptr;
};

}  // namespace convolt
