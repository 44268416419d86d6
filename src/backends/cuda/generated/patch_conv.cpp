#include "backends/cuda/generated/patch_conv.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cuda/generated/expression.hpp"
#include "backends/cuda/generated/formula.hpp"
#include "backends/cuda/generated/patch.hpp"
#include "backends/cuda/generated/patch_text.hpp"
#include "backends/cuda/generated/prelude.hpp"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/pool.hpp"

namespace convolt::cuda {
namespace {

constexpr int64_t team_threads = 128;
constexpr int64_t chunk_bytes = 16;
constexpr int64_t multiprocessor_chunks = (228 << 10) / chunk_bytes;
constexpr int64_t reserved_chunks = 1024 / chunk_bytes;  // For each block.
constexpr int64_t most_filters = 256;
constexpr int64_t most_columns = 256;  // Of one product.

/// The cycles of a product with so many columns. A narrow one waits for shared memory.
int64_t product_cycles(int64_t columns) { return std::max(columns / 2, 16 + columns / 4); }

/// Tiles of a pooling's output, and the blocks that share them. Each block has up to 64 filters.
struct Tiling {
  Window pool;
  int64_t height, width;  ///< Of a tile, in results.
  PatchLayout patch;
  int64_t down, across, tiles;
  int64_t parts;    ///< Of the filters.
  int64_t walkers;  ///< Blocks for each part.

  Tiling(const Convolution& conv, const Window& window, int64_t tile_height, int64_t tile_width,
         int64_t grain, int64_t blocks)
      : pool(window),
        height(tile_height),
        width(tile_width),
        patch(conv, (height - 1) * pool.height.stride + pool.height.kernel,
              (width - 1) * pool.width.stride + pool.width.kernel, grain),
        down(ceil_div(pool.height.out, height)),
        across(ceil_div(pool.width.out, width)),
        tiles(conv.x.shape[0] * down * across),
        parts(ceil_div(conv.y.shape[1], 64)),
        walkers(std::clamp<int64_t>(blocks / parts, 1, tiles)) {}

  int64_t rounds() const { return ceil_div(tiles, walkers); }

  std::string text() const {
    return fmt::format("{}{}{}using T = {};{}",
                       constants_text(6, {{"quick", 1},
                                          {"width", 8},
                                          {"step_y", height * pool.height.stride},
                                          {"step_x", width * pool.width.stride},
                                          {"first_y", -pool.height.before},
                                          {"first_x", -pool.width.before},
                                          {"down", down},
                                          {"across", across},
                                          {"tiles", tiles},
                                          {"parts", parts},
                                          {"walkers", walkers}}),
                       patch.constants(), prelude::elements, name_of(patch.conv.x.dtype),
                       patch_text::common);
  }
};

Window no_pooling(const Convolution& conv) {
  const auto whole = [](const WindowAxis& a) { return WindowAxis{.in = a.out, .out = a.out}; };
  return {.rank = 2, .height = whole(conv.window.height), .width = whole(conv.window.width)};
}

/// Of the designs that `make(height, width)` gives and that fit, the one with the fewest cycles.
template <class Maker>
auto quickest(const Window& pool, const Maker& make) {
  std::optional<decltype(make(1, 1))> best;
  for (int64_t width = std::min(pool.width.out, most_columns); width > 0; --width) {
    for (int64_t height = 1; height <= pool.height.out; ++height) {
      const auto design = make(height, width);
      if (!design.fits()) break;
      if (!best || design.cycles() < best->cycles()) best = design;
    }
  }
  return best;
}

/// Of `patch_text::convolve`. The filters lie first, then the bias, each team's part, and zeros.
struct Forward {
  Tiling tiling;
  int64_t teams;
  int64_t buffers = 1;

  static bool puts_filters_first(const Convolution& conv) { return conv.y.shape[1] > 48; }

  const PatchLayout& patch() const { return tiling.patch; }
  bool filters_first() const { return puts_filters_first(patch().conv); }
  int64_t group() const { return filters_first() ? 8 : patch().conv.y.shape[1] / 8; }
  int64_t steps() const { return ceil_div(patch().window_chunks(), 2); }

  int64_t bias_place() const { return 16 * steps() * group(); }
  int64_t teams_place() const { return bias_place() + 16; }
  int64_t products_size() const { return patch().columns * (filters_first() ? 8 : group() | 1); }
  int64_t team_size() const {
    return round_up(products_size() + patch().raw_chunks + buffers * patch().chunks(), 8);
  }
  int64_t zeros_place() const { return teams_place() + teams * team_size(); }
  int64_t end() const {
    const int64_t for_sums = teams * team_threads * 17 / 4;
    return std::max(zeros_place() + patch().window_chunks() % 2 * patch().columns, for_sums);
  }

  bool fits() const {
    const int64_t sums = patch().columns * group() / 16;
    return sums <= (teams < 4 ? 128 : 80) && end() + reserved_chunks <= multiprocessor_chunks;
  }

  int64_t cycles() const {
    const int64_t step = filters_first() ? product_cycles(patch().columns)
                                         : patch().columns / 64 * product_cycles(8 * group());
    const int64_t moved = patch().chunks() + patch().raw_chunks + products_size();
    return (tiling.rounds() + 1) * (steps() * step + moved / 4 + 200);
  }
};

GeneratedPlan plan_of(const Problem& problem, Forward f) {
  if (!f.patch().copies_rows && Forward{f.tiling, f.teams, 2}.fits()) f.buffers = 2;
  const bool turned = problem.is(conv_data_grad_op);
  const bool pools = problem.is(conv_pool_op);
  const bool has_sums = !pools && problem.output(Conv::sums).present();
  const bool has_winners = pools && problem.output(1).present();
  const auto has = [&](int slot) { return problem.input(slot).present(); };
  const Activation activation = Activation::of(problem.attrs);
  const Window& pool = f.tiling.pool;
  const auto reads_padding = [](const WindowAxis& a) {
    return a.before > 0 || a.source(a.out - 1, a.kernel - 1) >= a.in;
  };
  const std::string constants =
      constants_text({{"turned", turned},
                      {"has_bias", has(Weighted::bias)},
                      {"has_residual", has(Weighted::residual)},
                      {"activates", !activation.is_none()},
                      {"has_sums", has_sums},
                      {"has_winners", has_winners},
                      {"y_height", pool.height.out},
                      {"y_width", pool.width.out},
                      {"pool_y", pool.height.kernel},
                      {"pool_x", pool.width.kernel},
                      {"pool_stride_y", pool.height.stride},
                      {"pool_stride_x", pool.width.stride},
                      {"pools_padding", std::ranges::any_of(pool.axes(), reads_padding)},
                      {"filters_first", f.filters_first()},
                      {"group", f.group()},
                      {"teams", f.teams},
                      {"buffers", f.buffers},
                      {"bias_place", f.bias_place()},
                      {"teams_place", f.teams_place()},
                      {"team_size", f.team_size()},
                      {"products_size", f.products_size()},
                      {"raw_size", f.patch().raw_chunks},
                      {"zeros_place", f.zeros_place()}});
  const auto input = [&](int slot) { return input_at(has(slot) ? slot : 0); };
  const DType dtype = problem.output().dtype;
  GeneratedPlan plan{
      {{fmt::format("{}{}{}{}{}", f.tiling.text(), constants,
                    activation_text("activate", activation), patch_text::convolve,
                    entry_text("run", f.teams * team_threads, 1)),
        f.tiling.walkers * f.tiling.parts,
        static_cast<int>(f.teams * team_threads),
        {input(Weighted::x), input(Weighted::weight), input(Weighted::bias),
         input(Weighted::residual), output_at(0), has_winners ? output_at(1) : temporary_at(0)},
        static_cast<int>(f.end() * chunk_bytes),
        f.filters_first() ? WarpgroupProduct{dtype, f.patch().columns, turned, false}
                          : WarpgroupProduct{dtype, 8 * f.group(), false, turned}}}};
  if (has_sums) {
    const TensorType& totals = problem.output(Conv::sums);
    plan.stages.push_back(
        adding_rows(f.tiling.walkers, totals.size(), totals.dtype, output_at(Conv::sums)));
    plan.scratch_bytes = f.tiling.walkers * totals.bytes();
  }
  return plan;
}

/// Of `patch_text::correlate`. The buffers of dy lie first, then the patches, and the raw rows.
struct Correlation {
  Tiling tiling;
  int64_t teams;  ///< That multiply.
  int64_t resident;

  static constexpr int64_t buffers = 3;

  const PatchLayout& patch() const { return tiling.patch; }
  int64_t group() const { return std::min<int64_t>(patch().conv.y.shape[1] / 8, 8); }
  int64_t slope_plane() const { return staggered(patch().columns, group()); }
  int64_t patches_place() const { return buffers * group() * slope_plane(); }

  /// The tensor cores read eight planes of dy, even if there are fewer.
  int64_t raw_place() const {
    return patches_place() + std::max((patch().copies_rows ? 2 : buffers) * patch().chunks(),
                                      (8 - group()) * slope_plane());
  }

  int64_t end() const { return raw_place() + buffers * patch().raw_chunks; }

  bool fits() const {
    return patch().columns <= 512 && resident * (end() + reserved_chunks) <= multiprocessor_chunks;
  }

  int64_t cycles() const {
    const int64_t products = patch().columns / 16 * patch().taps;
    const int64_t moved = patch().chunks() + patch().raw_chunks + group() * slope_plane();
    return (tiling.rounds() + 1) *
           (products * product_cycles(8 * patch().planes) + moved / 4 + 200);
  }
};

GeneratedPlan plan_of(const Problem& problem, const Correlation& c) {
  const TensorType& weight = problem.output();
  const int64_t threads = (c.teams + 1) * team_threads;
  const std::string constants = constants_text({{"group", c.group()},
                                                {"teams", c.teams},
                                                {"buffers", Correlation::buffers},
                                                {"slope_plane", c.slope_plane()},
                                                {"patches_place", c.patches_place()},
                                                {"raw_place", c.raw_place()}});
  const OperandPlace partials = temporary_at(0);
  return {{{fmt::format("{}{}{}{}", c.tiling.text(), constants, patch_text::correlate,
                        entry_text("run", threads, c.resident)),
            c.tiling.walkers * c.tiling.parts,
            static_cast<int>(threads),
            {input_at(0), input_at(1), partials, partials, partials, partials},
            static_cast<int>(c.end() * chunk_bytes),
            WarpgroupProduct{weight.dtype, 8 * c.patch().planes, true, true}},
           adding_rows(c.tiling.walkers, weight.size(), weight.dtype, output_at(0))},
          c.tiling.walkers * weight.size() * sizeof(float)};
}

/// The pooling of a forward pass, if each of its windows holds a pixel and it is of the usual kind.
std::optional<Window> pooling_of(const Problem& problem, const Convolution& conv) {
  if (!problem.is(conv_pool_op)) return no_pooling(conv);
  const PoolSettings& settings = problem.attrs.get<PoolSettings>();
  const auto is_usual = [](const WindowAxis& a) {
    return a.dilation == 1 && a.kernel <= 4 && a.before < a.kernel && a.source(a.out - 1, 0) < a.in;
  };
  if (settings.ignore_nan || !std::ranges::all_of(settings.window.axes(), is_usual)) return {};
  return settings.window;
}

}  // namespace

std::vector<GeneratedPlan> patch_conv_plans(const Problem& problem, int multiprocessors) {
  std::optional<Convolution> conv = Convolution::of(problem);
  if (problem.is(conv_data_grad_op)) conv = conv->flipped();
  if (!conv || !PatchLayout::suits(*conv) || conv->y.shape[1] > most_filters) return {};
  const std::optional<Window> pool = pooling_of(problem, *conv);
  const int64_t filter_bytes =
      2 * conv->window.volume() * conv->x.shape[1] * std::min<int64_t>(conv->y.shape[1], 64);
  if (!pool || filter_bytes > 112 << 10) return {};
  const int64_t grain = Forward::puts_filters_first(*conv) ? 8 : 64;
  std::vector<GeneratedPlan> plans;
  for (const int64_t teams : {2, 3, 4}) {
    const std::optional<Forward> best = quickest(*pool, [&](int64_t height, int64_t width) {
      return Forward{{*conv, *pool, height, width, grain, multiprocessors}, teams};
    });
    if (best) plans.push_back(plan_of(problem, *best));
  }
  return plans;
}

std::vector<GeneratedPlan> patch_weight_grad_plans(const Problem& problem, int multiprocessors) {
  const Convolution conv = Convolution::of(problem);
  if (!PatchLayout::suits(conv) || conv.y.shape[1] > most_filters) return {};
  const Window pool = no_pooling(conv);
  const PatchLayout any(conv, 1, 1, 16);
  if (8 * any.planes > most_columns) return {};
  std::vector<GeneratedPlan> plans;
  for (const int64_t resident : {1, 2}) {
    // The fewest teams whose sums leave them some registers.
    const auto has_room = [&](int64_t teams) {
      const int64_t registers = std::min<int64_t>(512 / (resident * (teams + 1)), 168);
      return any.taps % teams == 0 && 4 * any.window_chunks() / teams + 28 <= registers;
    };
    const Ints counts{1, 2, 3, 5};
    const auto teams = std::ranges::find_if(counts, has_room);
    if (teams == counts.end()) continue;
    const std::optional<Correlation> best = quickest(pool, [&](int64_t height, int64_t width) {
      return Correlation{
          {conv, pool, height, width, 16, resident * multiprocessors}, *teams, resident};
    });
    if (best) plans.push_back(plan_of(problem, *best));
  }
  return plans;
}

}  // namespace convolt::cuda
