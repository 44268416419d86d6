#include "backends/cuda/generated/depthwise.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cuda/generated/depthwise_text.hpp"
#include "backends/cuda/generated/expression.hpp"
#include "backends/cuda/generated/formula.hpp"
#include "backends/cuda/generated/prelude.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"

namespace convolt::cuda {
namespace {

constexpr int64_t warp_threads = 32;
constexpr int64_t multiprocessor_registers = 1 << 16;

/// One pass, from the side of the tensor that it walks over: x for the input's gradient, else y.
struct Pass {
  explicit Pass(const Problem& problem)
      : conv(Convolution::of(problem)),
        y(conv.window.height),
        x(conv.window.width),
        transposed(problem.is(conv_data_grad_op)),
        correlates(problem.is(conv_weight_grad_op)) {}

  Convolution conv;
  WindowAxis y, x;
  bool transposed, correlates;

  int64_t channels() const { return conv.groups; }
  int64_t out(const WindowAxis& a) const { return transposed ? a.in : a.out; }
  int64_t in(const WindowAxis& a) const { return transposed ? a.out : a.in; }

  // Of one step; see depthwise_text.hpp.
  int64_t in_rows() const { return transposed ? 1 : y.stride; }
  int64_t done() const { return transposed ? y.stride : 1; }
  int64_t held() const {
    return transposed ? std::max(y.span(), y.stride) : ceil_div(y.span(), y.stride);
  }

  /// The first input column of the first strip.
  int64_t in_left() const {
    return transposed ? -((x.span() - 1 - x.before) / x.stride) : -x.before;
  }

  int64_t in_columns(int64_t tile) const {
    return transposed ? (tile - 1 + x.before) / x.stride - in_left() + 1
                      : (tile - 1) * x.stride + x.span();
  }
};

/// What one thread takes.
struct Share {
  int64_t width = 0;  ///< Channels.
  int64_t tile = 0;   ///< Output columns.
  int64_t ahead = 1;  ///< Steps that are loaded before they are needed.
  int64_t registers = 0;
};

int64_t registers_for(const Pass& p, const Share& s) {
  const int64_t words = ceil_div(s.width * size_of(p.conv.x.dtype), std::size_t{4});
  const int64_t loaded = p.in_rows() * std::min(p.in_columns(s.tile), p.in(p.x));
  return s.width * (p.conv.window.volume() + p.held() * s.tile) +
         words * ((s.ahead + 1) * loaded + (p.correlates ? (2 * s.ahead - 1) * s.tile : 0)) + 28;
}

/// The instructions for one row of one channel.
double cost_of(const Pass& p, const Share& s) {
  const int64_t loaded = p.in_rows() * p.in_columns(s.tile);
  const int64_t stored = p.done() * s.tile;
  const int64_t products = p.conv.window.volume() * s.tile / (p.transposed ? p.x.stride : 1);
  const int64_t moves = p.correlates ? p.held() * s.tile : 0;
  // An access costs more than its instruction, for its address and its test.
  const int64_t step = s.width * (products + loaded + stored + moves) + 3 * (loaded + stored) + 30;
  return static_cast<double>(step * ceil_div(p.out(p.x), s.tile)) / static_cast<double>(s.width);
}

/// The cheapest within so many registers. It has no width if there is none.
Share share_within(const Pass& p, int64_t registers) {
  const int64_t grain = p.transposed ? p.x.stride : 1;
  Share best;
  for (const int64_t width : {4, 2, 1}) {
    if (p.channels() % width != 0) continue;
    for (int64_t tile = grain; tile <= 8 * grain && tile < p.out(p.x) + grain; tile += grain) {
      const Share share{width, tile, 1, registers};
      if (registers_for(p, share) > registers) break;
      if (best.width == 0 || cost_of(p, share) < cost_of(p, best)) best = share;
    }
  }
  // A step of many products takes as long as a load does.
  const bool is_long = best.width * best.tile * p.conv.window.volume() > 500;
  for (Share further = best;
       !is_long && ++further.ahead <= 3 && registers_for(p, further) <= registers;)
    best = further;
  return best;
}

/// How the threads divide the channels, and the strips of all images.
struct Grid {
  int64_t lanes = 1;
  int64_t lines = 1;
  int64_t resident = 1;
  int64_t column_blocks = 1;
  int64_t strips = 1;
  int64_t band = 1;
  int64_t items = 1;
  int64_t parts = 1;

  Grid(const Pass& p, const Share& s, int multiprocessors) {
    const int64_t packs = p.channels() / s.width;
    const int64_t most_threads = multiprocessor_registers / s.registers / 128 * 128;
    double best = 0;
    // Where the channels allow, a warp reads 64 bytes or more of each pixel.
    const int64_t most_lanes =
        std::min({packs, int64_t{64}, 8192 / (s.width * p.conv.window.volume())});
    for (int64_t tried = std::min(most_lanes, 32 / s.width); tried <= most_lanes; ++tried) {
      for (int64_t threads = tried; threads <= 256; threads += tried) {
        const int64_t warps = std::max<int64_t>(ceil_div(threads, warp_threads), 1);
        const int64_t blocks = most_threads / warp_threads / warps;
        const double busy = static_cast<double>(std::min<int64_t>(blocks, 8) * threads * packs) /
                            static_cast<double>(round_up(packs, tried));
        const double score = busy * (tried * s.width % 32 == 0   ? 1
                                     : tried * s.width % 16 == 0 ? 0.95
                                                                 : 0.9);
        if (score < best || (score == best && threads > 128)) continue;
        best = score;
        lanes = tried;
        lines = threads / tried;
        resident = std::min<int64_t>(blocks, 8);
      }
    }
    column_blocks = ceil_div(packs, lanes);
    strips = ceil_div(p.out(p.x), s.tile);
    share_rows(p, std::max<int64_t>(resident * multiprocessors / column_blocks, 1));
  }

 private:
  /// Bands repeat the steps at their borders, but fill the GPU and even out the threads' work.
  void share_rows(const Pass& p, int64_t most_parts) {
    const int64_t height = p.out(p.y);
    int64_t least = INT64_MAX;
    for (int64_t bands = 1; bands <= std::min<int64_t>(height, 64); ++bands) {
      const int64_t rows = ceil_div(height, bands);
      const int64_t count = p.conv.x.shape[0] * strips * ceil_div(height, rows);
      const int64_t turns = ceil_div(count, most_parts * lines);
      const int64_t steps = turns * ((rows + (bands > 1 ? p.held() - 1 : 0)) / p.done() + 2);
      if (steps >= least) continue;
      least = steps;
      band = rows;
      items = count;
      parts = ceil_div(count, turns * lines);
    }
  }
};

std::string source_of(const Problem& problem, const Pass& p, const Share& s, const Grid& g) {
  const Constants constants{{"quick", size_of(p.conv.x.dtype) == 2},
                            {"transposed", p.transposed},
                            {"has_bias", problem.input(Weighted::bias).present()},
                            {"has_sums", problem.output(Conv::sums).present()},
                            {"channels", p.channels()},
                            {"in_height", p.in(p.y)},
                            {"in_width", p.in(p.x)},
                            {"out_height", p.out(p.y)},
                            {"out_width", p.out(p.x)},
                            {"kernel_y", p.y.kernel},
                            {"kernel_x", p.x.kernel},
                            {"stride_y", p.y.stride},
                            {"stride_x", p.x.stride},
                            {"dilation_y", p.y.dilation},
                            {"dilation_x", p.x.dilation},
                            {"before_x", p.x.before},
                            {"in_rows", p.in_rows()},
                            {"held", p.held()},
                            {"done", p.done()},
                            {"in_top", p.transposed ? 0 : -p.y.before},
                            {"out_top", p.transposed ? -p.y.before : 1 - p.held()},
                            {"first_input_step", p.transposed ? 0 : p.y.before / p.y.stride},
                            {"in_left", p.in_left()},
                            {"in_columns", p.in_columns(s.tile)},
                            {"in_tile", p.transposed ? s.tile / p.x.stride : s.tile * p.x.stride},
                            {"width", s.width},
                            {"tile", s.tile},
                            {"ahead", s.ahead},
                            {"lanes", g.lanes},
                            {"lines", g.lines},
                            {"column_blocks", g.column_blocks},
                            {"strips", g.strips},
                            {"band", g.band},
                            {"bands", ceil_div(p.out(p.y), g.band)},
                            {"items", g.items},
                            {"parts", g.parts}};
  return fmt::format("{}{}using T = {};{}{}{}{}", constants_text(4, constants), prelude::elements,
                     name_of(p.conv.x.dtype), depthwise_text::common,
                     activation_text("activate", Activation::of(problem.attrs)),
                     p.correlates ? depthwise_text::correlate : depthwise_text::convolve,
                     entry_text("run", g.lanes * g.lines, g.resident));
}

GeneratedPlan plan_for(const Problem& problem, const Pass& p, const Share& s, int multiprocessors) {
  const Grid grid(p, s, multiprocessors);
  const bool has_bias = problem.input(Weighted::bias).present();
  const OperandPlace partials = temporary_at(0);
  GeneratedPlan plan{{{source_of(problem, p, s, grid),
                       grid.parts * grid.column_blocks,
                       static_cast<int>(grid.lanes * grid.lines),
                       {input_at(0), input_at(1), p.correlates ? partials : output_at(0),
                        has_bias ? input_at(Weighted::bias) : partials}}}};
  const int slot = p.correlates ? 0 : Conv::sums;
  if (const TensorType& totals = problem.output(slot); totals.present()) {
    plan.stages.push_back(adding_rows(grid.parts, totals.size(), totals.dtype, output_at(slot)));
    plan.scratch_bytes = grid.parts * totals.size() * sizeof(float);
  }
  return plan;
}

}  // namespace

bool is_depthwise_pass(const Problem& problem) {
  if (!problem.is(conv_op) && !problem.is(conv_data_grad_op) && !problem.is(conv_weight_grad_op))
    return false;
  const Convolution conv = Convolution::of(problem);
  const auto is_usual = [](const WindowAxis& a) {
    return a.before >= 0 && a.before < a.span() && a.stride <= 8;
  };
  return conv.groups == conv.x.shape[1] && conv.groups == conv.y.shape[1] && conv.groups > 1 &&
         conv.window.rank <= 2 && std::ranges::all_of(conv.window.axes(), is_usual) &&
         conv.x.dtype != DType::f64 && !problem.input(Weighted::residual).present() &&
         std::max(conv.x.extents().rows(), conv.y.extents().rows()) < int64_t{1} << 30;
}

std::vector<GeneratedPlan> depthwise_plans(const Problem& problem, int multiprocessors) {
  if (!is_depthwise_pass(problem)) return {};
  const Pass pass(problem);
  // With these, a multiprocessor runs 8, 12 and 16 warps. The more products there are for each
  // load, the fewer warps it takes to hide the loads.
  const bool is_heavy =
      !pass.correlates && pass.conv.window.volume() > 30 * pass.y.stride * pass.x.stride;
  std::vector<GeneratedPlan> plans;
  for (const int64_t registers : is_heavy ? Ints{255, 168, 128} : Ints{168, 128, 255}) {
    const Share share = share_within(pass, registers);
    if (share.width > 0) plans.push_back(plan_for(problem, pass, share, multiprocessors));
  }
  return plans;
}

}  // namespace convolt::cuda
