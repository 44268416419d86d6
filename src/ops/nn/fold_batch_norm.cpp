#include "ops/nn/fold_batch_norm.hpp"

#include <cmath>

#include "ops/definition.hpp"
#include "ops/nn/batch_norm.hpp"

namespace convolt {
namespace {

void fold(Operands& operands) {
  using Slot = FoldBatchNorm;
  const auto weight = operands.input(Slot::weight);
  const auto new_weight = operands.output(Slot::new_weight);
  const auto new_bias = operands.output(Slot::new_bias);
  const int64_t row = std::ssize(weight) / std::ssize(new_bias);
  for (int64_t k = 0; k < std::ssize(new_bias); ++k) {
    const double variance =
        operands.input(Slot::running_var)[k] + operands.attrs().get<NormSettings>().eps;
    const double factor = operands.input(Slot::norm_weight)[k] / std::sqrt(variance);
    const double centred =
        or_zero(operands.input(Slot::bias), k) - operands.input(Slot::running_mean)[k];
    new_bias[k] = centred * factor + operands.input(Slot::norm_bias)[k];
    for (int64_t i = k * row; i < (k + 1) * row; ++i) new_weight[i] = weight[i] * factor;
  }
}

}  // namespace

const OpDef fold_batch_norm_op{"fold_batch_norm", fold};

}  // namespace convolt
