// What layers compute, against numbers from outside the project or worked out by hand.

#include <fmt/core.h>

#include <algorithm>

#include "session/golden_pooling.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

class Layers : public DeviceTest {
 protected:
  Network single(const std::string& layer, const Shape& input) const {
    Model model = Model::parse(fmt::format("layers: [{}]\ntrain: {{precision: f32}}", layer));
    return Network(model.set_input(input), device(), {.tuning = Tuning::off});
  }

  /// For one example with one channel.
  Values along_a_line(const std::string& layer, const Values& x) const {
    const int64_t size = std::ssize(x);
    return values_of(single(layer, {1, size}).predict(Tensor::from(x, {1, 1, size})));
  }
};

TEST_P(Layers, MaxPoolingGivesTheGoldenNumbers) {
  Network network = single("max_pool: {kernel: 3, stride: 1}", {2, 10, 10});
  const Tensor y = network.forward(Tensor::from(golden::input, {2, 2, 10, 10}));
  EXPECT_EQ(values_of(y), golden::output);
  network.backward_from(y);
  const Values dx = values_of(network.input_gradient());
  ASSERT_EQ(dx.size(), golden::gradient.size());
  for (std::size_t i = 0; i < dx.size(); ++i) EXPECT_NEAR(dx[i], golden::gradient[i], 5e-6) << i;
}

TEST_P(Layers, CeilAddsNoWindowThatStartsInThePadding) {
  EXPECT_EQ(along_a_line("max_pool: {kernel: 2, padding: 1, ceil: true}", {1, 2, 3, 4, 5}),
            (Values{1, 3, 5}));
}

TEST_P(Layers, AnAverageLeavesOutWhatCeilHangsOver) {
  EXPECT_EQ(along_a_line("avg_pool: {kernel: 2, ceil: true}", {1, 2, 3}), (Values{1.5, 3}));
}

TEST_P(Layers, ANanWinsItsWindowAtEveryChannelCountUnlessIgnored) {
  for (int64_t channels = 1; channels <= 17; ++channels) {
    Values x;
    for (int64_t c = 0; c < channels; ++c) x.insert(x.end(), {1, 2, 3, NAN});
    const Tensor input = Tensor::from(x, {1, channels, 2, 2});
    const Values kept = values_of(single("max_pool: {kernel: 2}", {channels, 2, 2}).predict(input));
    EXPECT_EQ(std::ranges::count_if(kept, [](float y) { return std::isnan(y); }), channels);
    EXPECT_EQ(
        values_of(single("max_pool: {kernel: 2, nan: ignore}", {channels, 2, 2}).predict(input)),
        Values(channels, 3));
  }
}

TEST_P(Layers, AWindowOfMinusInfinityKeepsItsGradient) {
  Network network = single("max_pool: {kernel: 2, padding: 1}", {1, 4});
  const Tensor x = Tensor::from(Values{7, -INFINITY, -INFINITY, -INFINITY}, {1, 1, 4});
  EXPECT_EQ(values_of(network.forward(x)), (Values{7, -INFINITY, -INFINITY}));
  network.backward_from(Tensor::from(Values{1, 2, 3}, {1, 1, 3}));
  EXPECT_EQ(values_of(network.input_gradient()), (Values{1, 2, 0, 3}));
}

TEST_P(Layers, PaddingBeyondThePoolsWindowIsRefused) {
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_model, {"'wide'", "'padding' is 4", "window of 3"}, [&] {
        single("max_pool: {kernel: 3, padding: 4, name: wide}", {1, 9, 9});
      }));
}

TEST_P(Layers, BatchNormNeedsTwoValuesInAChannelToTrain) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"batch_norm", "single value"}, [&] {
    single("batch_norm", {4, 1, 1}).forward(Tensor({1, 4, 1, 1}));
  }));
  const Tensor x = Tensor::from(Values{1, 1, 3, 3}, {1, 1, 2, 2});
  EXPECT_LT(relative_error(values_of(single("batch_norm", {1, 2, 2}).forward(x)), {-1, -1, 1, 1}),
            1e-5);
}

TEST_P(Layers, DropoutDrawsAFreshMaskThatItsGradientAndEveryDeviceShare) {
  const Tensor ones = Tensor::from(Values(6000, 1), {4, 15, 100});
  Network network = single("dropout: {p: 0.75}", {15, 100});
  Network reference(network.model(), Device("ref"));
  Values previous;
  for (int step = 0; step < 3; ++step) {
    const Values y = values_of(network.forward(ones));
    EXPECT_EQ(std::ranges::count(y, 0) + std::ranges::count(y, 4), 6000);
    EXPECT_NEAR(std::ranges::count(y, 4), 1500, 150);
    EXPECT_TRUE(y != previous);
    EXPECT_TRUE(y == values_of(reference.forward(ones)));
    network.backward_from(ones);
    EXPECT_TRUE(y == values_of(network.input_gradient()));
    if (step == 0) network.update();  // With or without an update in between.
    previous = y;
  }
  EXPECT_TRUE(values_of(network.predict(ones)) == values_of(ones));
}

INSTANTIATE_TEST_SUITE_P(On, Layers, testing::Values("ref", "cpu", "cuda"), by_device);

TEST(Philox, GivesThePublishedTestVectors) {
  const auto words = [](const RandomBits& bits) {
    return std::vector<uint32_t>(bits.word, bits.word + 4);
  };
  EXPECT_EQ(words(philox(0, {})),
            (std::vector<uint32_t>{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(words(philox(0x299f31d0a4093822, {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}})),
            (std::vector<uint32_t>{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

}  // namespace
}  // namespace convolt::test
