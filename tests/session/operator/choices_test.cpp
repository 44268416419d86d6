// What holds whichever kernel an operator gets.

#include "session/operator/operator_fixture.hpp"

namespace convolt::test {
namespace {

using Choices = OperatorTest;

TEST_P(Choices, KeepANanThroughAFusedRelu) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    if (dtype != DType::f32 && !device().is_gpu()) continue;
    for (const char* layers :
         {"linear: {features: 256}, relu", "linear: {features: 256, bias: false}, relu"}) {
      Operator op(stream(), layers, {{128, 512}, dtype}, {.gradients = true});
      Tensors tensors = random_operands(op);
      tensors.at("x") = filled(op.spec("x"), NAN);
      run_both_passes(op, tensors);
      EXPECT_TRUE(std::ranges::all_of(read(tensors.at("y")), [](double y) { return y != y; }))
          << layers << " in " << name_of(dtype);
    }
  }
}

TEST_P(Choices, GiveTheSameBitsIfDeterministic) {
  const auto results = [&](Tuning tuning) {
    Operator op(stream(), "conv: {channels: 32, kernel: 3, padding: 1}, relu", {{16, 32, 24, 24}},
                {.gradients = true, .tuning = tuning, .deterministic = true});
    const Tensors tensors = random_operands(op);
    run_both_passes(op, tensors);
    return std::vector{read(tensors.at("y")), read(tensors.at("dx")), read(tensors.at("dweight"))};
  };
  EXPECT_TRUE(results(Tuning::full) == results(Tuning::off));
}

INSTANTIATE_TEST_SUITE_P(On, Choices, testing::Values("cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
