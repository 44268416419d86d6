#include <array>
#include <utility>

#include "backends/cpu/product/grid.hpp"
#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/product/gemm.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/product/gemm-inl.hpp"
#include "backends/cpu/vector/activation-inl.hpp"
#include "backends/cpu/vector/transpose-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t line = 16;
constexpr int most_vectors = panel_width / lanes;
constexpr int64_t most_depth = most_vectors == 4 ? 512 : 256;

/// A narrow tile needs more rows to keep the multipliers busy.
constexpr int most_rows(int64_t vectors) { return vectors == most_vectors ? tile_rows : 8; }

struct Tile {
  Rows a;
  const float* b;
  int64_t b_step;
  int64_t depth;
  float* c;
  int64_t c_step;
  int64_t columns;
  const float* addend;
  const float* bias;
  const Clamp* clamp;
  const float* ahead;  ///< One cache line from here on is fetched in each step.
  int64_t ahead_step;
};

template <int R, int V>
void multiply_tile(const Tile& tile) {
  Vec sums[R][V];
  const auto for_each_sum = [&](const auto& body) CONVOLT_INLINE {
    CONVOLT_UNROLL for (int r = 0; r < R; ++r) {
      CONVOLT_UNROLL for (int v = 0; v < V; ++v) body(sums[r][v], r, v);
    }
  };
  float* const c = tile.c;
  const int64_t c_step = tile.c_step;
  for_each_sum([&](Vec& sum, int r, int v) CONVOLT_INLINE {
    sum = zeros();
    if (v * lanes % line == 0) __builtin_prefetch(c + r * c_step + v * lanes, 1);
  });

  const float* b = tile.b;
  const float* ahead = tile.ahead;
  const float* segment = tile.a.data;
  for (int64_t left = tile.depth; left > 0;
       left -= tile.a.segment, segment += tile.a.segment_step) {
    const float* a = segment;
    int64_t steps = tile.a.segment;
    do {
      Vec right[V];
      CONVOLT_UNROLL for (int v = 0; v < V; ++v) right[v] = AllLanes::load(b + v * lanes);
      for_each_sum([&](Vec& sum, int r, int v) CONVOLT_INLINE {
        sum = hn::MulAdd(splat(a[r * tile.a.row_step]), right[v], sum);
      });
      __builtin_prefetch(ahead, 0, 2);
      a += tile.a.depth_step;
      b += tile.b_step;
      ahead += tile.ahead_step;
    } while (--steps > 0);
  }

  const bool ragged = tile.columns < V * lanes;
  const FirstLanes last(tile.columns - (V - 1) * lanes);
  const auto add = [&](const float* terms, int64_t step) CONVOLT_INLINE {
    for_each_sum([&](Vec& sum, int r, int v) CONVOLT_INLINE {
      const float* from = terms + r * step + v * lanes;
      sum += v == V - 1 && ragged ? last.load(from) : AllLanes::load(from);
    });
  };
  if (tile.addend != nullptr) add(tile.addend, c_step);
  if (tile.bias != nullptr) add(tile.bias, 0);
  if (tile.clamp != nullptr) {
    for_each_sum([f = *tile.clamp](Vec& sum, int, int) CONVOLT_INLINE { sum = f(sum); });
  }
  for_each_sum([&](Vec& sum, int r, int v) CONVOLT_INLINE {
    float* to = c + r * c_step + v * lanes;
    v == V - 1 && ragged ? last.store(sum, to) : AllLanes::store(sum, to);
  });
}

using TileFunction = void (*)(const Tile&);

/// By vectors and then by rows, both from 1.
template <int... I>
constexpr std::array<TileFunction, sizeof...(I)> tile_table(std::integer_sequence<int, I...>) {
  return {multiply_tile<std::min(I % 8 + 1, most_rows(I / 8 + 1)), I / 8 + 1>...};
}

constexpr std::array tile_functions =
    tile_table(std::make_integer_sequence<int, most_vectors * 8>());

/// Lets the tile fetch the start of `region`, unless that is empty.
bool hand_over(Region& region, Tile& tile) {
  if (region.empty()) return false;
  const int64_t count = std::min(std::ssize(region), line * tile.depth);
  tile.ahead = region.data();
  tile.ahead_step = count == line * tile.depth ? line : count / tile.depth;
  region = region.subspan(count);
  return true;
}

}  // namespace

void multiply(const Gemm& gemm, Lookahead& ahead) {
  const Clamp clamp(gemm.activation);
  const bool smooth = !gemm.activation.is_clamp();
  const bool clamped = !smooth && !gemm.activation.is_none();
  const bool whole = gemm.depth <= most_depth || gemm.a.segment != 0;
  const int64_t run = whole ? gemm.depth : even_block(gemm.depth, most_depth);

  for (int64_t column = 0; column < gemm.columns; column += panel_width) {
    const int64_t columns = std::min(panel_width, gemm.columns - column);
    const int64_t vectors = ceil_div(columns, lanes);
    const int64_t height = most_rows(vectors);
    const float* panel = gemm.b.data + column / panel_width * gemm.b.panel_step;
    for (int64_t k = 0; k < gemm.depth; k += run) {
      const bool ends = k + run >= gemm.depth;
      Tile tile{.a = gemm.a,
                .b = panel + k * gemm.b.depth_step,
                .b_step = gemm.b.depth_step,
                .depth = std::min(run, gemm.depth - k),
                .c_step = gemm.c_step,
                .columns = columns,
                .bias = ends && gemm.bias != nullptr ? gemm.bias + column : nullptr,
                .clamp = ends && clamped ? &clamp : nullptr};
      if (gemm.a.segment == 0) tile.a.segment = tile.depth;
      const float* addend = k == 0 ? gemm.addend : gemm.c;
      const int64_t block = tile.depth * tile.b_step;
      Region next_block(tile.b + block, gemm.b.streams ? block : 0);
      for (int64_t row = 0, rows = 0; row < gemm.rows; row += rows) {
        // The last two tiles share their rows evenly, since a very flat one is slow.
        const int64_t left = gemm.rows - row;
        rows = left <= height ? left : left < 2 * height ? (left + 1) / 2 : height;
        const int64_t corner = row * gemm.c_step + column;
        tile.a.data = gemm.a.data + row * gemm.a.row_step + k * gemm.a.depth_step;
        tile.c = gemm.c + corner;
        tile.addend = addend == nullptr ? nullptr : addend + corner;
        if (!hand_over(next_block, tile) && !hand_over(ahead.soon, tile) &&
            !hand_over(ahead.later[0], tile) && !hand_over(ahead.later[1], tile)) {
          tile.ahead = tile.b;
          tile.ahead_step = 0;
        }
        tile_functions[(vectors - 1) * 8 + rows - 1](tile);
      }
    }
    if (smooth) Smooth(gemm.activation).apply(gemm.c + column, gemm.rows, columns, gemm.c_step);
  }
}

void Packing::pack(const float* matrix, bool transposed, float* packed, Team team) const {
  const int64_t step = depth_step();
  const int64_t stretch = transposed ? 256 : 16;
  const int64_t stretches = ceil_div(depth, stretch);
  // The pieces come in the order in which `matrix` lies.
  team.for_elements(2 * size()).share(panels() * stretches, [&](Share share) {
    for (int64_t piece = share.begin; piece < share.end; ++piece) {
      const int64_t panel = transposed ? piece / stretches : piece % panels();
      const int64_t k = (transposed ? piece % stretches : piece / panels()) * stretch;
      const int64_t column = panel * panel_width;
      const int64_t width = std::min(panel_width, columns - column);
      const int64_t count = std::min(stretch, depth - k);
      float* to = packed + panel * panel_step() + k * step;
      if (!transposed) {
        copy_rows(count, width, matrix + k * columns + column, columns, to, step);
        continue;
      }
      // Leftovers in the spare lanes could be subnormal, which is slow.
      if (width % lanes != 0) std::fill_n(to, count * step, 0);
      transpose(width, count, matrix + column * depth + k, depth, to, step);
    }
  });
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
