// Tensors of more than 2^31 elements.

#include "core/internals.hpp"
#include "session/operator/operator_fixture.hpp"

namespace convolt::test {
namespace {

/// Every example is the same, so the last one must come out as it does alone.
class HugeOperators : public OperatorTest {
 protected:
  static constexpr int64_t batch = 3400;

  DeviceTensor repeated(const DeviceTensor& one) const {
    TensorSpec spec = one.spec();
    spec.shape[0] = batch;
    DeviceTensor all(stream(), spec);
    auto* memory = static_cast<std::byte*>(all.data());
    Stream& queue = Internals::executor(stream()).stream();
    queue.copy(memory, one.data(), one.spec().bytes());
    for (std::size_t done = one.spec().bytes(); done < spec.bytes(); done *= 2) {
      queue.copy(memory + done, memory, std::min(done, spec.bytes() - done));
    }
    return all;
  }

  Values last_of(const DeviceTensor& all) const {
    TensorSpec spec = all.spec();
    spec.shape[0] = 1;
    return read(DeviceTensor::view(
        device(), static_cast<std::byte*>(all.data()) + (batch - 1) * spec.bytes(), spec));
  }

  void check(const std::string& layer, Layout layout, std::size_t inputs = 1) const {
    SCOPED_TRACE(layer);
    const OperatorOptions options{.gradients = true, .training = true, .tuning = Tuning::off};
    const TensorSpec one{{1, 64, 100, 100}, DType::bf16, layout};
    const TensorSpec all{{batch, 64, 100, 100}, DType::bf16, layout};
    Operator small(stream(), layer, std::vector(inputs, one), options);
    Operator large(stream(), layer, std::vector(inputs, all), options);
    const Tensors expected = random_operands(small);
    Tensors found = random_operands(small);
    for (auto& [name, tensor] : found) {
      if (large.spec(name).shape != tensor.shape()) tensor = repeated(tensor);
    }
    run_both_passes(small, expected);
    run_both_passes(large, found);
    for (const auto& [name, role, spec] : small.operands()) {
      if (role != Role::output && role != Role::gradient) continue;
      const bool summed = large.spec(name).shape == spec.shape;
      Values values = summed ? read(found.at(name)) : last_of(found.at(name));
      for (double& value : values) value /= summed ? batch : 1;
      if (layer == "dropout") {
        EXPECT_NEAR(std::ranges::count(values, 0), spec.size() / 2.0, 3000) << name;
      } else {
        EXPECT_LT(relative_error(values, read(expected.at(name))), 1e-2) << name;
      }
    }
  }
};

TEST_P(HugeOperators, AreRightBeyondTwoBillionElements) {
  if (device().info().memory_bytes < int64_t{60} << 30) GTEST_SKIP() << "too little memory";
  for (const char* layer : {"tanh", "dropout", "softmax", "softmax: {axis: 3}",
                            "max_pool: {kernel: 3, stride: 1, padding: 1}", "avg_pool: {kernel: 2}",
                            "max_pool: {kernel: 4, stride: 3}", "scale: {factor: 2}"}) {
    check(layer, Layout::channels_first);
    check(layer, Layout::channels_last);
  }
  for (const char* layer :
       {"batch_norm", "group_norm: {groups: 4}", "upsample: {scale: [1, 2]}", "global_avg_pool"}) {
    check(layer, Layout::channels_last);
  }
  for (const char* layer : {"add", "mul", "concat"}) check(layer, Layout::channels_last, 2);
  for (const char* layer :
       {"conv: {channels: 64, kernel: 1}", "conv: {channels: 64, kernel: 3, groups: 64}",
        "conv: {channels: 128, kernel: 3, stride: 2}"}) {
    try {
      check(layer, Layout::channels_last);
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), ErrorCode::unsupported) << error.what();
      EXPECT_NE(std::string(error.what()).find("3400x64x100x100"), std::string::npos);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(On, HugeOperators, testing::Values("cuda"), by_device);

}  // namespace
}  // namespace convolt::test
