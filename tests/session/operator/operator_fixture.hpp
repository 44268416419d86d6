#pragma once

#include <map>

#include "session/operator/fixture.hpp"

namespace convolt::test {

inline constexpr OperatorOptions with_gradients{.gradients = true, .tuning = Tuning::off};
inline constexpr const char* small_conv = "conv: {channels: 8, kernel: 3, padding: 1}";

class OperatorTest : public StreamTest {
 protected:
  using Tensors = std::map<std::string, DeviceTensor>;

  Tensors random_operands(const Operator& op) const {
    Tensors tensors;
    for (const OperandInfo& info : op.operands()) {
      tensors.emplace(info.name, random(info.spec, static_cast<int>(tensors.size())));
    }
    return tensors;
  }

  static void run_both_passes(Operator& op, const Tensors& tensors, Blend blend = {}) {
    std::vector<Operand> forward;
    std::vector<Operand> backward;
    for (const OperandInfo& info : op.operands()) {
      (info.role < Role::output_gradient ? forward : backward)
          .push_back({info.name, tensors.at(info.name)});
    }
    op.forward(forward, blend);
    op.backward(backward, blend);
  }
};

}  // namespace convolt::test
