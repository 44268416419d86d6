#include "backends/cuda/generated/expand_depthwise.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "backends/cuda/generated/expand_depthwise_text.hpp"
#include "backends/cuda/generated/expression.hpp"
#include "backends/cuda/generated/prelude.hpp"
#include "ops/nn/expand_depthwise.hpp"

namespace convolt::cuda {
namespace {

/// One way to share the work: what a thread takes, and the grid that follows from it.
class StripShare {
 public:
  StripShare(const Problem& problem, int64_t width, int64_t tile)
      : problem_(&problem),
        conv_(ExpandDepthwise::of(problem).depthwise),
        width_(width),
        tile_(tile) {}

  int64_t registers() const {
    return width_ * (conv_.window.volume() + held() * tile_ + 2 * pairs() + 3) +
           2 * products() * (width_ + pairs()) + 26;
  }

  /// The instructions for one row of all channels.
  int64_t cost() const {
    const Activation inner = problem_->attrs.get<ExpansionSettings>().activation;
    const int64_t pair = 2 * width_ * (inner.is_clamp() ? 2 : 10) + products() * (width_ + 3);
    const int64_t output = width_ * (conv_.window.volume() + 3) + 3;
    return (y().stride * pairs() * pair + tile_ * output + 30) * strips() * groups();
  }

  GeneratedPlan plan(int64_t most_registers, int multiprocessors) const {
    const int64_t resident = (1 << 16) / most_registers / 128 * 4;
    int64_t warps = 4;
    while (groups() % warps != 0) --warps;
    const int64_t in_band = ceil_div(conv_.x.shape[0] * strips(), 4) * groups();
    const int64_t band = band_for(in_band, resident / warps * warps * multiprocessors);
    const auto bias_at = [&](int slot) {
      return input_at(problem_->input(slot).present() ? slot : 0);
    };
    using Slot = ExpandDepthwise;
    return {
        {{source(warps, resident / warps, band),
          in_band / warps * ceil_div(y().out, band),
          static_cast<int>(32 * warps),
          {input_at(Slot::x), output_at(0), input_at(Slot::weight),
           input_at(Slot::expansion_weight), bias_at(Slot::bias), bias_at(Slot::expansion_bias)}}}};
  }

 private:
  const WindowAxis& y() const { return conv_.window.height; }
  const WindowAxis& x() const { return conv_.window.width; }
  int64_t in_channels() const { return problem_->input().shape[1]; }
  int64_t products() const { return ceil_div(in_channels(), 16); }
  int64_t held() const { return ceil_div(y().kernel, y().stride); }
  int64_t pairs() const { return ceil_div((tile_ - 1) * x().stride + x().kernel, 2); }
  int64_t strips() const { return ceil_div(x().out, tile_); }
  int64_t groups() const { return ceil_div(conv_.groups, 8 * width_); }

  /// Bands repeat the setup and the steps at their borders, but even out the last wave of warps.
  int64_t band_for(int64_t warps_in_band, int64_t wave) const {
    const auto steps = [&](int64_t rows) {
      return ceil_div(warps_in_band * ceil_div(y().out, rows), wave) * (rows + held() + 1);
    };
    int64_t best = y().out;
    for (int64_t bands = 2; bands <= std::min<int64_t>(y().out, 64); ++bands) {
      if (const int64_t rows = ceil_div(y().out, bands); steps(rows) < steps(best)) best = rows;
    }
    return best;
  }

  std::string source(int64_t warps, int64_t resident, int64_t band) const {
    const std::initializer_list<std::pair<const char*, int64_t>> constants{
        {"quick", 1},
        {"has_bias", problem_->input(ExpandDepthwise::bias).present()},
        {"has_expansion_bias", problem_->input(ExpandDepthwise::expansion_bias).present()},
        {"batch", conv_.x.shape[0]},
        {"in_channels", in_channels()},
        {"channels", conv_.groups},
        {"in_height", y().in},
        {"in_width", x().in},
        {"out_height", y().out},
        {"out_width", x().out},
        {"kernel_y", y().kernel},
        {"kernel_x", x().kernel},
        {"stride_y", y().stride},
        {"stride_x", x().stride},
        {"before_y", y().before},
        {"before_x", x().before},
        {"held", held()},
        {"width", width_},
        {"tile", tile_},
        {"strips", strips()},
        {"band", band},
        {"bands", ceil_div(y().out, band)},
        {"warps", warps},
        {"column_blocks", groups() / warps}};
    return fmt::format(
        "{}{}using T = {};{}{}{}{}", constants_text(6, constants), prelude::elements,
        name_of(conv_.x.dtype),
        activation_text("activate_wide", problem_->attrs.get<ExpansionSettings>().activation),
        activation_text("activate", Activation::of(problem_->attrs)), expand_depthwise_text,
        entry_text("convolve", 32 * warps, resident));
  }

  const Problem* problem_;
  Convolution conv_;
  int64_t width_;  ///< Channels.
  int64_t tile_;   ///< Output columns.
};

}  // namespace

std::vector<GeneratedPlan> expand_depthwise_plans(const Problem& problem, int multiprocessors) {
  std::vector<GeneratedPlan> plans;
  // With these, a multiprocessor runs 12, 8 and 16 warps.
  for (const int64_t registers : {168, 255, 128}) {
    std::optional<StripShare> best;
    for (const int64_t width : {4, 2}) {
      for (int64_t tile = 1; tile <= 14; ++tile) {
        const StripShare share(problem, width, tile);
        if (share.registers() <= registers && (!best || share.cost() < best->cost())) best = share;
      }
    }
    if (best) plans.push_back(best->plan(registers, multiprocessors));
  }
  return plans;
}

}  // namespace convolt::cuda
