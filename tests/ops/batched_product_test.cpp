#include "ops/tensor/batched_product.hpp"

#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "ops/kernel_check.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

using BatchedProducts = DeviceTest;

// The tuner's check computes products in a way of its own, so on `ref` the two test each other.
TEST_P(BatchedProducts, MatchTheReferenceWithEitherFactorTransposed) {
  Executor executor(Internals::backend(device()));
  for (int choice = 0; choice < 4; ++choice) {
    const BatchedProduct settings{choice % 2 == 1, choice / 2 == 1};
    const DType dtype = choice % 3 == 0 ? DType::f32 : DType::f16;
    const auto matrices = [&](int64_t rows, int64_t columns, bool transposed) {
      return TensorType{dtype, transposed ? Shape{5, rows, columns} : Shape{5, columns, rows}};
    };
    const Problem problem{
        &batched_product_op,
        settings,
        {matrices(77, 19, settings.transposed_a), matrices(19, 70, settings.transposed_b)},
        {matrices(77, 70, false)}};
    HostOperands operands{
        .outputs = {Tensor(problem.output().shape, dtype, Layout::channels_last)}};
    for (const TensorType& type : problem.inputs) {
      const Random random(choice, RandomUse::filler, operands.inputs.size());
      operands.inputs.push_back(uniform(type.shape, -1, 1, random).to(dtype, type.layout));
    }
    check_kernels(executor, problem, {.tuning = Tuning::quick}, operands, NonFinite::same);
  }
}

INSTANTIATE_TEST_SUITE_P(On, BatchedProducts, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
