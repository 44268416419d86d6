#include "ops/nn/product_pair.hpp"

#include "ops/definition.hpp"
#include "ops/nn/weighted.hpp"

namespace convolt {
namespace {

using Values = std::span<const double>;

/// Adds a product and its bias to `y`, a tensor of `type`.
void add_product(Values x, Values weight, Values bias, const TensorType& type,
                 std::span<double> y) {
  const int64_t in = std::ssize(weight) / type.shape[1];
  const int64_t positions = type.extents().positions;
  for_each_element(type, [&](int64_t i, int64_t channel) {
    const int64_t start = i / (type.shape[1] * positions) * in * positions + i % positions;
    y[i] += or_zero(bias, channel);
    for (int64_t k = 0; k < in; ++k) y[i] += weight[channel * in + k] * x[start + k * positions];
  });
}

void product_pair_forward(Operands& operands) {
  using Slot = ProductPair;
  const TensorType& type = operands.problem().output();
  TensorType wide_type = type;
  wide_type.shape[1] = ProductPair::of(operands.problem()).middle;
  std::vector<double> wide(wide_type.size());
  add_product(operands.input(Slot::more_x), operands.input(Slot::more_weight),
              operands.input(Slot::more_bias), wide_type, wide);
  add_product(operands.input(Slot::x), operands.input(Slot::weight), {}, wide_type, wide);
  apply_epilogue(operands, wide_type, wide);
  if (operands.problem().output(Slot::wide).present())
    std::ranges::copy(wide, operands.output(Slot::wide).begin());

  add_product(wide, operands.input(Slot::next_weight), operands.input(Slot::next_bias), type,
              operands.output());
  const Activation activation = operands.attrs().get<NextActivation>().activation;
  for (double& value : operands.output()) value = activation(value);
}

int64_t product_pair_flops(const Problem& problem) {
  const auto [in, more_in, middle, out] = ProductPair::of(problem);
  return 2 * problem.output().extents().rows() * middle * (in + more_in + out);
}

}  // namespace

const OpDef product_pair_op{
    .name = "product_pair", .reference = product_pair_forward, .flops = product_pair_flops};

ProductPair ProductPair::of(const Problem& problem) {
  const TensorType& more = problem.input(more_x);
  return {problem.input(x).shape[1], more.present() ? more.shape[1] : 0,
          problem.input(weight).shape[0], problem.output().shape[1]};
}

bool ProductPair::fits_on_chip() const {
  return (in | more_in | middle | out) % 32 == 0 && in + more_in <= 128 && out <= 128 &&
         2 * middle * (in + more_in + out) <= most_weight_bytes;
}

}  // namespace convolt
