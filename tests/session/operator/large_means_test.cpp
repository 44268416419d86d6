// Layers that ignore a constant added to their input, given one far larger than the rest.

#include "session/operator/operator_fixture.hpp"

namespace convolt::test {
namespace {

const Shape norm_shape{3, 12, 25, 20};

class LargeMeans : public OperatorTest {
 protected:
  /// With `x` as `mean` plus a random number of `step`s, from -8 to 8.
  Tensors results(const char* layer, double mean, double step, DType dtype = DType::f32) const {
    Operator op(stream(), layer, {norm_shape, dtype},
                {.gradients = true, .training = true, .tuning = Tuning::off});
    Tensors tensors = random_operands(op);
    Values x = read(tensors.at("x"));
    for (double& value : x) value = mean + step * std::round(8 * value);
    tensors.at("x") = tensor(x, norm_shape, dtype);
    run_both_passes(op, tensors);
    return tensors;
  }

  void expect_same(const Tensors& found, const Tensors& expected) const {
    for (const char* name : {"y", "dx", "dweight", "dbias"}) {
      if (!expected.contains(name)) continue;
      const Values values = read(found.at(name));
      if (values == read(expected.at(name))) continue;
      EXPECT_LT(relative_error(values, read(expected.at(name))), 1e-6) << name;
    }
  }
};

constexpr const char* group_norm = "group_norm: {groups: 2}";

TEST_P(LargeMeans, GroupNormOfAConstantIsItsBias) {
  for (const double constant : {12345.678, -7.7e9, 3e38}) {
    SCOPED_TRACE(constant);
    const Tensors tensors = results(group_norm, constant, 0);
    const Values y = read(tensors.at("y"));
    const Values bias = read(tensors.at("bias"));
    for (std::size_t i = 0; i < y.size(); ++i) {
      ASSERT_EQ(y[i], bias[i / (norm_shape[2] * norm_shape[3]) % norm_shape[1]]);
    }
    expect_same(tensors, results(group_norm, 0, 0));
  }
}

// The steps are the finest that the type has there.
TEST_P(LargeMeans, GroupNormKeepsEveryDigit) {
  expect_same(results(group_norm, 12345, 0x1p-10), results(group_norm, 0, 0x1p-10));
  expect_same(results(group_norm, 1e15, 0.125, DType::f64),
              results(group_norm, 0, 0.125, DType::f64));
}

TEST_P(LargeMeans, SoftmaxKeepsEveryDigit) {
  for (const char* layer : {"softmax", "log_softmax", "softmax: {axis: -1}"}) {
    SCOPED_TRACE(layer);
    expect_same(results(layer, 1e6, 0.25), results(layer, 0, 0.25));
  }
}

INSTANTIATE_TEST_SUITE_P(On, LargeMeans, testing::Values("ref", "cpu", "cuda"), by_device);

using LargeMeansOnTheHost = LargeMeans;

TEST_P(LargeMeansOnTheHost, BatchNormOfAConstantIsItsBias) {
  expect_same(results("batch_norm", 12345.678, 0), results("batch_norm", 0, 0));
}

INSTANTIATE_TEST_SUITE_P(On, LargeMeansOnTheHost, testing::Values("ref", "cpu"), by_device);

}  // namespace
}  // namespace convolt::test
