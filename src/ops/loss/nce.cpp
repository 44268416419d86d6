#include "ops/loss/nce.hpp"

#include <algorithm>
#include <numeric>

#include "ops/definition.hpp"
#include "ops/input/batch_slice.hpp"
#include "ops/nn/table.hpp"

namespace convolt {
namespace {

void draw_noise(Operands& operands) {
  using Slot = NoiseDraw;
  const NoiseDraw draw = NoiseDraw::of(operands.problem());
  auto* samples = operands.raw_output<int32_t>(Slot::samples);
  auto* noise = operands.raw_output<int32_t>(Slot::noise);
  const auto expected = operands.output(Slot::expected);
  for (int64_t i = 0; i < std::ssize(expected); ++i) {
    samples[i] = draw.sample(
        i, *operands.raw_input<StepState>(Slot::state), operands.raw_input<int32_t>(Slot::labels),
        operands.raw_input<float>(Slot::keep), operands.raw_input<int32_t>(Slot::alias));
    expected[i] = draw.log_factor + operands.raw_input<float>(Slot::log_share)[samples[i]];
    if (noise != nullptr && i >= draw.batch) noise[i - draw.batch] = samples[i];
  }
}

/// The term of one sample, given its product with the example.
LossTerm<double> term_of(Operands& operands, double product, int64_t sample, bool is_label) {
  const double logit = product + operands.raw_input<float>(Contrast::biases)[sample] -
                       operands.raw_input<float>(Contrast::expected)[sample];
  auto term = LossTerm<double>::of(true, logit, is_label ? 1 : 0);
  term.slope *= operands.raw_input<StepState>(Contrast::state)->loss_scale /
                static_cast<double>(operands.problem().input().shape[0]);
  return term;
}

void contrast_shared(Operands& operands) {
  const auto products = operands.input(Contrast::values);
  const auto losses = operands.output(Contrast::losses);
  const auto dproducts = operands.output(Contrast::dvalues);
  const int64_t draws = std::ssize(products) / std::ssize(losses);
  for (int64_t i = 0; i < std::ssize(products); ++i) {
    const auto term = term_of(operands, products[i], std::ssize(losses) + i % draws, false);
    losses[i / draws] += term.loss;
    dproducts[i] = term.slope;
  }
}

void contrast_own(Operands& operands) {
  const Table table = Table::in(operands, Contrast::table);
  const int64_t per_row = operands.attrs().get<PerRow>().count;
  const auto x = operands.input(Contrast::values);
  const auto losses = operands.output(Contrast::losses);
  const auto dx = operands.output(Contrast::dvalues);
  const auto slopes = operands.output(Contrast::slopes);
  std::ranges::copy(operands.input(Contrast::earlier_losses), losses.begin());
  std::ranges::copy(operands.input(Contrast::earlier_dx), dx.begin());
  for (int64_t i = 0; i < std::ssize(slopes); ++i) {
    const int64_t first = i / per_row * table.width;
    const float* row = table.row(operands.raw_input<int32_t>(Contrast::samples)[i]);
    const double product = std::inner_product(row, row + table.width, &x[first], 0.0);
    const auto term = term_of(operands, product, i, i % per_row == 0);
    losses[i / per_row] += term.loss;
    slopes[i] = term.slope;
    for (int64_t c = 0; c < table.width; ++c) dx[first + c] += term.slope * row[c];
  }
}

}  // namespace

const OpDef draw_noise_op{"draw_noise", draw_noise};
const OpDef contrast_shared_op{"contrast_shared", contrast_shared};
const OpDef contrast_own_op{"contrast_own", contrast_own};

NoiseDraw NoiseDraw::of(const Problem& problem) {
  const auto settings = problem.attrs.get<NoiseSettings>();
  const auto slice = problem.attrs.get<BatchSlice>();
  return {.site = static_cast<uint32_t>(settings.site),
          .classes = static_cast<uint32_t>(problem.input(keep).size()),
          .batch = problem.input(labels).size(),
          .per_row = settings.per_row,
          .log_factor = static_cast<float>(settings.log_factor),
          .first_draw = settings.per_row == 1 ? slice.others : slice.first * settings.per_row};
}

}  // namespace convolt
