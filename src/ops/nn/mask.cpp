#include "ops/nn/mask.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

int64_t bit_index(const Extents& e, int64_t i) {
  const int64_t row = i / (e.channels * e.positions) * e.positions + i % e.positions;
  return row * e.channels + i / e.positions % e.channels;
}

void mask_forward(Operands& operands) {
  masked_sum(operands.problem().output(), operands.input(MaskedSum::dy),
             operands.raw_input<uint8_t>(MaskedSum::mask), operands.input(MaskedSum::more_dy),
             operands.output());
}

}  // namespace

const OpDef masked_sum_op{"masked_sum", mask_forward};

void fill_mask(const TensorType& type, const Activation& activation, std::span<const double> y,
               std::span<double> mask) {
  if (mask.empty()) return;
  const Extents extents = type.extents();
  for (int64_t i = 0; i < extents.size(); ++i) {
    const int64_t bit = bit_index(extents, i);
    mask[bit / 8] += (1 << (bit % 8)) * activation.gradient_from_output(1.0, y[i]);
  }
}

bool mask_bit(const Extents& extents, const uint8_t* mask, int64_t i) {
  const int64_t bit = bit_index(extents, i);
  return (mask[bit / 8] >> (bit % 8) & 1) != 0;
}

void masked_sum(const TensorType& type, std::span<const double> dy, const uint8_t* mask,
                std::span<const double> more_dy, std::span<double> sum) {
  const Extents extents = type.extents();
  for (int64_t i = 0; i < extents.size(); ++i) {
    sum[i] = mask_bit(extents, mask, i) ? dy[i] + or_zero(more_dy, i) : 0;
  }
}

}  // namespace convolt
