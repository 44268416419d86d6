#include <algorithm>

#include "ops/training_graph.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

using NormOfAConstant = DeviceTest;

// The scale is then 1 / sqrt(eps), so any rounding of mean × scale is larger than the result.
TEST_P(NormOfAConstant, IsItsBias) {
  for (const DType dtype : {DType::f32, DType::f16, DType::bf16}) {
    for (const int64_t channels : {3, 16}) {
      const Graph graph =
          training_graph("batch_norm: {name: norm}, relu", {4, channels, 9, 7}, {.dtype = dtype});
      Tensors inputs = random_inputs(graph, 0);
      std::ranges::fill(inputs["x"].values(), 12345.678F);
      std::ranges::fill(inputs["dy"].values(), 1.0F);
      for (const float bias : {0.0F, 0x1p-7F}) {
        std::ranges::fill(inputs["norm.bias"].values(), bias);
        Tensors results = run_graph(device(), graph, inputs);
        const auto y = results["y"].values<double>();
        EXPECT_EQ(std::ranges::count(y, bias), std::ssize(y));
        for (const double sum : results["norm.bias:gradient"].values<double>()) {
          EXPECT_EQ(sum, bias > 0 ? 4 * 9 * 7 : 0);
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, NormOfAConstant, testing::Values("ref", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
