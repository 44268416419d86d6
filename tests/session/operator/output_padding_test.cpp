// A transposed convolution takes an `output_padding` below its stride or its dilation.

#include <fmt/core.h>

#include "session/operator/operator_fixture.hpp"

namespace convolt::test {
namespace {

/// The same along both axes.
struct Transposed {
  int64_t kernel, stride, dilation, padding, output_padding, groups;

  static constexpr int64_t batch = 2;
  static constexpr int64_t channels = 32;
  static constexpr int64_t side = 9;

  int64_t out() const {
    return (side - 1) * stride - 2 * padding + dilation * (kernel - 1) + output_padding + 1;
  }

  std::string layer() const {
    return fmt::format(
        "conv_transpose: {{channels: {}, kernel: {}, stride: {}, dilation: {}, padding: {}, "
        "output_padding: {}, groups: {}, bias: false}}",
        channels, kernel, stride, dilation, padding, output_padding, groups);
  }

  /// Calls `visit(x, weight, y)` with the offsets of each product, by PyTorch's definition.
  void for_each_product(const std::function<void(int64_t, int64_t, int64_t)>& visit) const {
    const int64_t width = channels / groups;
    for (int64_t x = 0; x < batch * channels * side * side; ++x) {
      const int64_t n = x / (channels * side * side);
      const int64_t c = x / (side * side) % channels;
      for (int64_t w = 0; w < width * kernel * kernel; ++w) {
        const int64_t k = c / width * width + w / (kernel * kernel);
        const int64_t row = x / side % side * stride - padding + w / kernel % kernel * dilation;
        const int64_t column = x % side * stride - padding + w % kernel * dilation;
        if (std::min(row, column) < 0 || std::max(row, column) >= out()) continue;
        visit(x, c * width * kernel * kernel + w,
              ((n * channels + k) * out() + row) * out() + column);
      }
    }
  }
};

class OutputPadding : public OperatorTest {
 protected:
  Operator make(const Transposed& t, Tuning tuning) const {
    return {stream(),
            t.layer(),
            TensorSpec{{t.batch, t.channels, t.side, t.side}},
            {.gradients = true, .tuning = tuning}};
  }

  void check(const Transposed& t, Tuning tuning) const {
    SCOPED_TRACE(t.layer());
    Operator op = make(t, tuning);
    ASSERT_EQ(op.spec("y").shape, (Shape{t.batch, t.channels, t.out(), t.out()}));
    const Tensors tensors = random_operands(op);
    run_both_passes(op, tensors);
    const Values x = read(tensors.at("x"));
    const Values weight = read(tensors.at("weight"));
    const Values dy = read(tensors.at("dy"));
    Values y(dy.size());
    Values dx(x.size());
    Values dweight(weight.size());
    t.for_each_product([&](int64_t i, int64_t w, int64_t o) {
      y[o] += x[i] * weight[w];
      dx[i] += dy[o] * weight[w];
      dweight[w] += x[i] * dy[o];
    });
    EXPECT_LT(relative_error(read(tensors.at("y")), y), 1e-6);
    EXPECT_LT(relative_error(read(tensors.at("dx")), dx), 1e-6);
    EXPECT_LT(relative_error(read(tensors.at("dweight")), dweight), 1e-6);
  }
};

TEST_P(OutputPadding, MayReachTheStrideUnderDilation) {
  for (const int64_t groups : {1, 2, 32}) {
    for (const Tuning tuning : {Tuning::off, Tuning::quick}) {
      check({3, 1, 2, 0, 1, groups}, tuning);
      check({3, 1, 2, 2, 1, groups}, tuning);
      check({2, 2, 5, 1, 4, groups}, tuning);
      check({1, 1, 3, 0, 2, groups}, tuning);
    }
  }
}

TEST_P(OutputPadding, StaysBelowTheStrideOrTheDilation) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"'output_padding' is 3", "dilation"}, [&] {
    make({3, 2, 3, 0, 3, 1}, Tuning::off);
  }));
}

INSTANTIATE_TEST_SUITE_P(On, OutputPadding, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
