#include "ops/tensor/pad_or_crop.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

void pad_or_crop(Operands& operands) {
  const Shape& from = operands.problem().input().shape;
  const Shape& to = operands.problem().output().shape;
  const auto x = operands.input();
  const auto y = operands.output();
  for (int64_t i = 0; i < std::ssize(y); ++i) {
    int64_t rest = i;
    int64_t source = 0;
    int64_t stride = 1;
    bool exists = true;
    for (auto axis = std::ssize(to) - 1; axis >= 0; stride *= from[axis], rest /= to[axis--]) {
      exists = exists && rest % to[axis] < from[axis];
      source += rest % to[axis] * stride;
    }
    y[i] = exists ? x[source] : 0;
  }
}

void pad_or_crop_gradient(Backprop& backprop) {
  backprop.add(pad_or_crop_op, {}, {backprop.output_gradient()}, {backprop.gradient_for(0)});
}

}  // namespace

const OpDef pad_or_crop_op{"pad_or_crop", pad_or_crop, pad_or_crop_gradient};

}  // namespace convolt
