#include "backends/cpu/product/grid.hpp"
#include "backends/cpu/product/kernels.hpp"
#include "backends/cpu/product/packed_weights.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/winograd.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/product/finisher-inl.hpp"
#include "backends/cpu/product/gemm-inl.hpp"
#include "backends/cpu/product/winograd_transforms-inl.hpp"
#include "backends/cpu/vector/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

// In the transformed space, a convolution is one matrix product for each point of a tile:
// (tiles × channels) · (channels × filters). A thread takes a block of tiles through the input
// transform, those products and the output transform, so that the block stays in its cache.

using Pass = Product::Pass;

/// Whether a thread's cache holds so many transformed filters beside a small block of tiles.
/// Otherwise they are fetched anew for each block, which should then be large.
bool stays_cached(int64_t filters_size) { return filters_size <= 5 * cached_floats / 2; }

/// The tiles that cover a batch of results, line by line.
struct Tiling {
  struct Corner {
    int64_t example;
    int64_t top;
    int64_t left;
  };

  Tiling(int64_t batch, int64_t height, int64_t width, int64_t tile)
      : size(tile),
        across(ceil_div(width, tile)),
        per_example(across * ceil_div(height, tile)),
        count(batch * per_example) {}

  Corner corner(int64_t index) const {
    return {index / per_example, index % per_example / across * size, index % across * size};
  }

  int64_t size;
  int64_t across;
  int64_t per_example;
  int64_t count;
};

/// The lines of a batch of images from `top` above the first of some tiles, to the end of squares
/// of `side` on the last. With a pool, a tile covers `shrink` times fewer.
Region lines_under(const float* images, const Shape& shape, const Tiling& tiling, Share tiles,
                   int64_t top, int64_t side, int64_t shrink = 1) {
  if (tiles.size() <= 0) return {};
  const auto start = [&](int64_t tile, int64_t down) {
    const Tiling::Corner corner = tiling.corner(tile);
    const int64_t line = std::clamp<int64_t>((corner.top - top + down) / shrink, 0, shape[2]);
    return images + (corner.example * shape[2] + line) * shape[3] * shape[1];
  };
  return {start(tiles.begin, 0), start(tiles.end - 1, side)};
}

/// A batch of images from which a square is read for each tile.
class Source {
 public:
  /// The squares start `top` and `left` before the tiles.
  Source(const TensorType& type, int64_t side, int64_t top, int64_t left)
      : shape_(type.shape),
        channels_(type.shape[1]),
        height_(type.shape[2]),
        width_(type.shape[3]),
        side_(side),
        top_(top),
        left_(left),
        padding_(channels_) {}

  /// What `transform` reads for these tiles, in whole lines.
  Region region(const float* images, const Tiling& tiling, Share tiles) const {
    return lines_under(images, shape_, tiling, tiles, top_, side_);
  }

  /// Transforms some channels of some tiles. A tile's row is at `pitch` from the last, and its next
  /// point at `point_step`.
  void transform(decltype(Transforms::input) function, const float* images, const Tiling& tiling,
                 Share tiles, Share channels, float* to, int64_t pitch, int64_t point_step) const {
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile, to += pitch) {
      const Tiling::Corner corner = tiling.corner(tile);
      const float* image = images + corner.example * height_ * width_ * channels_ + channels.begin;
      const float* pixels[Transforms::most_points];
      const float** pixel = pixels;
      for (int64_t y = corner.top - top_; y < corner.top - top_ + side_; ++y) {
        for (int64_t x = corner.left - left_; x < corner.left - left_ + side_; ++x) {
          const bool inside = y >= 0 && y < height_ && x >= 0 && x < width_;
          *pixel++ = inside ? image + (y * width_ + x) * channels_ : padding_.data();
        }
      }
      function(pixels, channels.size(), to, point_step);
    }
  }

 private:
  Shape shape_;
  int64_t channels_;
  int64_t height_;
  int64_t width_;
  int64_t side_;
  int64_t top_;
  int64_t left_;
  std::vector<float> padding_;
};

/// Transformed filters, by panel and then by point: the order in which the products read them.
struct Filters {
  Transforms transforms;
  Packing packing;
  bool forward;  ///< Else they are mirrored, and channels and filters change places.

  /// Unlike a power of two, it keeps the points of one filter in different sets of the cache.
  int64_t point_step() const { return odd_pitch(packing.panel_step()); }
  int64_t panel_step() const { return transforms.points() * point_step(); }
  int64_t size() const { return packing.panels() * panel_step(); }

  void pack(const float* weights, float* packed, Team team) const {
    constexpr int64_t stretch = 16;
    const int64_t depth = packing.depth;
    const int64_t stretches = ceil_div(depth, stretch);
    team.share(packing.panels() * stretches, [&](Share share) {
      HWY_ALIGN float turned[9][stretch][panel_width];
      for (int64_t piece = share.begin; piece < share.end; ++piece) {
        const int64_t column = piece / stretches * panel_width;
        const int64_t width = std::min(panel_width, packing.columns - column);
        const int64_t first = piece % stretches * stretch;
        const int64_t count = std::min(stretch, depth - first);
        for (int tap = 0; forward && tap < 9; ++tap) {
          transpose(width, count, weights + (column * 9 + tap) * depth + first, 9 * depth,
                    turned[tap][0], panel_width);
        }
        for (int64_t k = first; k < first + count; ++k) {
          const float* taps[9];
          for (int tap = 0; tap < 9; ++tap) {
            taps[tap] = forward ? turned[tap][k - first]
                                : weights + (k * 9 + 8 - tap) * packing.columns + column;
          }
          transforms.filter(taps, width,
                            packed + piece / stretches * panel_step() + k * packing.depth_step(),
                            point_step());
        }
      }
    });
  }
};

/// The forward pass, or the data gradient as a convolution of dy.
Kernel convolve(const Product& product, const Transforms& transforms) {
  const bool forward = product.pass == Pass::forward;
  const Window& window = product.conv.window;
  const auto padding = [&](const WindowAxis& axis) {
    return forward ? axis.before : 2 - axis.before;
  };
  const Source source(product.problem.input(), transforms.side(), padding(window.height),
                      padding(window.width));
  const Finisher finisher(product);
  const Tiling tiling(product.batch(), finisher.height(), finisher.width(), transforms.tile);
  const Packing packing{product.problem.input().shape[1], product.problem.output().shape[1]};
  const Filters filters{transforms, packing, forward};
  const Team team = product.team;
  const Grid grid(team, tiling.count, packing.columns, panel_width, {24, 16});

  const bool cached = stays_cached(filters.size());
  const Shape output_shape = product.problem.output().shape;
  const int64_t shrink = product.pools() ? 2 : 1;
  const int64_t block = even_block(grid.most_rows(), cached ? 18 : 54, tile_rows);
  const int64_t pitch = round_up(packing.depth, lanes);
  const int64_t point_step = odd_pitch(block * pitch);
  const int64_t step = packing.depth_step();
  const int64_t tile_step = odd_pitch(transforms.points() * step);
  ScratchPlan plan;
  const Slot<float> inputs_slot = plan.add(transforms.points() * point_step, team.size());
  const Slot<float> products_slot = plan.add(block * tile_step, team.size());

  const auto run_block = [=](const Launch& launch, const float* packed, int member, Share tiles,
                             Share next_tiles, Share columns) {
    float* inputs = inputs_slot.in(launch.scratch, member);
    float* products = products_slot.in(launch.scratch, member);
    source.transform(transforms.input, launch.input<float>(), tiling, tiles, {0, packing.depth},
                     inputs, pitch, point_step);
    Lookahead ahead{.later = {lines_under(launch.output<float>(), output_shape, tiling, tiles, 0,
                                          tiling.size, shrink),
                              source.region(launch.input<float>(), tiling, next_tiles)}};
    for (int64_t column = columns.begin; column < columns.end; column += panel_width) {
      const int64_t width = std::min(panel_width, columns.end - column);
      const float* panel = packed + column / panel_width * filters.panel_step();
      for (int64_t point = 0; point < transforms.points(); ++point) {
        const float* next = inputs + (point + 1) % transforms.points() * point_step;
        if (!cached) ahead.soon = {next, next + tiles.size() * pitch};
        multiply({.rows = tiles.size(),
                  .columns = round_up(width, lanes),
                  .depth = packing.depth,
                  .a = {inputs + point * point_step, pitch},
                  .b = {panel + point * filters.point_step(), step, 0, !cached},
                  .c = products + point * step,
                  .c_step = tile_step},
                 ahead);
      }
      HWY_ALIGN float results[16 * panel_width];
      for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
        const auto [example, top, left] = tiling.corner(tile);
        transforms.output(products + (tile - tiles.begin) * tile_step, step, width, results, step);
        finisher.write(launch, {results, step, tiling.size * step, example, top, left,
                                std::min(tiling.size, finisher.height() - top),
                                std::min(tiling.size, finisher.width() - left), column, width});
      }
    }
  };
  return with_packed_weights(
      product, plan, filters.size(),
      [=](const float* weights, float* packed) { filters.pack(weights, packed, team); },
      [=](const Launch& launch, const float* packed) {
        team.each([&](int member) {
          const Grid::Cell cell = grid.cell(member);
          for (int64_t tile = cell.rows.begin; !cell.empty() && tile < cell.rows.end;
               tile += block) {
            const int64_t next = std::min(tile + block, cell.rows.end);
            run_block(launch, packed, member, {tile, next},
                      {next, std::min(next + block, cell.rows.end)}, cell.columns);
          }
        });
      });
}

/// Sums the gradient of the transformed filters over the tiles, each band of them by itself, and
/// takes it back through the filter transform.
Kernel weight_grad(const Product& product, const Transforms& transforms) {
  const Window& window = product.conv.window;
  const Source x(product.conv.x, transforms.side(), window.height.before, window.width.before);
  const Source dy(product.conv.y, transforms.tile, 0, 0);
  const Tiling tiling(product.batch(), window.height.out, window.width.out, transforms.tile);
  const Team team = product.team;
  const int64_t channels = product.channels();
  const int64_t filters = product.filters();
  const int64_t points = transforms.points();
  const Grid grid(team, tiling.count, filters, lanes, {24, 64});
  const bool cached = stays_cached(points * channels * grid.most_columns());
  const int64_t block = even_block(grid.most_rows(), cached ? 16 : 64);
  const int64_t width = round_up(channels, lanes);
  const int64_t x_pitch = odd_pitch(channels);
  const int64_t dy_pitch = odd_pitch(grid.most_columns());
  const int64_t x_step = odd_pitch(block * x_pitch);
  const int64_t dy_step = odd_pitch(block * dy_pitch);
  const int64_t sums_step = odd_pitch(filters * width);
  ScratchPlan plan;
  const Slot<float> x_slot = plan.add(points * x_step, team.size());
  const Slot<float> dy_slot = plan.add(points * dy_step, team.size());
  const Slot<float> sums_slot = plan.add(points * sums_step, grid.row_bands());

  const auto sum_tiles = [=](const Launch& launch, int member) {
    const auto [own_tiles, own_filters] = grid.cell(member);
    if (own_filters.size() == 0) return;
    float* inputs = x_slot.in(launch.scratch, member);
    float* slopes = dy_slot.in(launch.scratch, member);
    for (int64_t tile = own_tiles.begin; tile < own_tiles.end; tile += block) {
      const Share tiles{tile, std::min(tile + block, own_tiles.end)};
      x.transform(transforms.input, launch.input<float>(1), tiling, tiles, {0, channels}, inputs,
                  x_pitch, x_step);
      dy.transform(transforms.output_grad, launch.input<float>(0), tiling, tiles, own_filters,
                   slopes, dy_pitch, dy_step);
      const Share next_tiles{tiles.end, std::min(tiles.end + block, own_tiles.end)};
      Lookahead ahead{{},
                      {x.region(launch.input<float>(1), tiling, next_tiles),
                       dy.region(launch.input<float>(0), tiling, next_tiles)}};
      for (int64_t point = 0; point < points; ++point) {
        float* sums = sums_slot.in(launch.scratch, own_tiles.member) + point * sums_step +
                      own_filters.begin * width;
        if (!cached) {
          const int64_t next = (point + 1) % points;
          ahead.soon = {inputs + next * x_step, inputs + (next + 1) * x_step};
          ahead.later[0] = {slopes + next * dy_step, slopes + (next + 1) * dy_step};
        }
        multiply({.rows = own_filters.size(),
                  .columns = width,
                  .depth = tiles.size(),
                  .a = {slopes + point * dy_step, 1, dy_pitch},
                  .b = {inputs + point * x_step, x_pitch},
                  .c = sums,
                  .c_step = width,
                  .addend = tile == own_tiles.begin ? nullptr : sums},
                 ahead);
      }
    }
  };
  const auto finish_filters = [=](const Launch& launch, Share share) {
    HWY_ALIGN float taps[9][panel_width];
    for (int64_t k = share.begin; k < share.end; ++k) {
      for (int64_t first = 0; first < channels; first += panel_width) {
        const int64_t count = std::min(panel_width, channels - first);
        for (int band = 0; band < grid.row_bands(); ++band) {
          transforms.filter_grad(sums_slot.in(launch.scratch, band) + k * width + first, sums_step,
                                 count, taps[0], panel_width);
          for (int tap = 0; tap < 9; ++tap) {
            float* to = launch.output<float>() + (k * 9 + tap) * channels + first;
            for_each_vector(0, count, [&](int64_t c, auto io) CONVOLT_INLINE {
              const Vec term = AllLanes::load(taps[tap] + c);
              io.store(band == 0 ? term : io.load(to + c) + term, to + c);
            });
          }
        }
      }
    }
  };
  const auto run = [=](const Launch& launch) {
    team.each([&](int member) { sum_tiles(launch, member); });
    team.share(filters, [&](Share share) { finish_filters(launch, share); });
  };
  return {run, plan.bytes()};
}

}  // namespace

Kernel winograd_conv(const Product& product, int tile) {
  const Transforms transforms = tile == 2   ? Transforms::of<2>()
                                : tile == 3 ? Transforms::of<3>()
                                            : Transforms::of<4>();
  return product.pass == Pass::weight_grad ? weight_grad(product, transforms)
                                           : convolve(product, transforms);
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {

HWY_EXPORT(winograd_conv);

Kernel winograd_conv(const Product& product, int tile) {
  return HWY_DYNAMIC_DISPATCH(winograd_conv)(product, tile);
}

}  // namespace convolt::cpu
#endif
