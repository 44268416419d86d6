#include <algorithm>
#include <numeric>

#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"

namespace convolt::test {
namespace {

Network make(const std::string& input, const std::string& layers, const std::string& train) {
  return Network(Model::parse("input: " + input + "\nlayers: [" + layers + "]\ntrain: {" + train +
                              "}\ndata: {mean: 0.4, std: 0.25}"),
                 Device("ref"));
}

double mean_power(const Values& values, int power) {
  double sum = 0;
  for (const float value : values) sum += std::pow(value, power);
  return sum / static_cast<double>(values.size());
}

TEST(Initialization, DrawsFromTheStatedDistributions) {
  struct Expected {
    const char* init;
    double variance;
    double kurtosis;
  };
  // Each output reads 180 values, and each input is read by 900.
  for (const auto [init, variance, kurtosis] :
       {Expected{"pytorch", 1.0 / 540, 1.8}, Expected{"he", 2.0 / 180, 3},
        Expected{"xavier", 2.0 / 1080, 1.8}, Expected{"normal", 1, 3}}) {
    Network network =
        make("[20, 3, 3]", "conv: {channels: 100, kernel: 3}", std::string("init: ") + init);
    const Values weight = values_of(network.parameter("0.weight"));
    EXPECT_NEAR(mean_power(weight, 1) / std::sqrt(variance), 0, 0.03) << init;
    EXPECT_NEAR(mean_power(weight, 2) / variance, 1, 0.04) << init;
    EXPECT_NEAR(mean_power(weight, 4) / std::pow(mean_power(weight, 2), 2), kurtosis, 0.15) << init;
  }
}

TEST(Initialization, ZerosAlsoReachesVectorsThroughAGroup) {
  Network network = make("[4]", "linear: {features: 2}, batch_norm",
                         "init: zeros, groups: {kind: norm_weight, init: zeros}");
  EXPECT_EQ(values_of(network.parameter("0.weight")), Values(8));
  EXPECT_NE(values_of(network.parameter("0.bias")), Values(2));
  EXPECT_EQ(values_of(network.parameter("1.weight")), Values(2));
  EXPECT_EQ(values_of(network.parameter("1.running_var")), Values(2, 1));
}

TEST(Initialization, IdentityPassesTheInputOn) {
  for (const std::string keys : {"channels: 7", "channels: 4, groups: 2"}) {
    Network network =
        make("[4, 5, 6]", "conv: {kernel: [3, 5], padding: same, bias: false, " + keys + "}",
             "init: identity");
    const Tensor x = random_batch(network.model(), 1);
    const Values y = values_of(network.predict(x));
    EXPECT_EQ(Values(y.begin(), y.begin() + x.size()), values_of(x)) << keys;
    EXPECT_EQ(std::count(y.begin(), y.end(), 0), 0) << keys;
  }
}

const std::string whitened = "groups: {match: '0.weight', init: whiten, frozen: true}";
const std::string stem = "conv: {channels: 24, kernel: 2, bias: false}, global_avg_pool";

/// Pixels whose channels and neighbours are correlated.
Tensor smooth_images(int64_t count) {
  Tensor images = uniform({count, 3, 9, 9}, 0, 255, Random(0, RandomUse::filler));
  const std::span<float> values = images.values();
  for (std::size_t i = 81; i < values.size(); ++i) {
    values[i] = 0.5F * values[i] + 0.3F * values[i - 1] + 0.2F * values[i - 81];
  }
  return images.to(DType::u8, Layout::channels_last);
}

TEST(Initialization, WhiteningDecorrelatesTheOutputs) {
  Network network = make("[3, 9, 9]", stem, whitened);
  const Tensor images = smooth_images(40);
  network.initialize_from(images);
  const Values y = values_of(network.predict(images, "0"));
  for (int64_t a = 0; a < 24; ++a) {
    for (int64_t b = 0; b <= a; ++b) {
      double sum = 0;
      for (int64_t n = 0; n < 40; ++n) {
        const float* first = &y[(n * 24 + a) * 64];
        sum += std::inner_product(first, first + 64, &y[(n * 24 + b) * 64], 0.0);
      }
      const double expected = a == b ? 1 : a == b + 12 ? -1 : 0;
      EXPECT_NEAR(sum / (40 * 64), expected, expected == 0 ? 1e-5 : 5e-3) << a << " " << b;
    }
  }
}

TEST(Initialization, WhiteningTakesTheFirstBatchAndSparesGivenWeights) {
  const Tensor images = smooth_images(3);
  Network told = make("[3, 9, 9]", stem, whitened);
  told.initialize_from(images);
  Network untold = make("[3, 9, 9]", stem, whitened);
  untold.train_step(images, {0, 1, 2});
  untold.train_step(smooth_images(2), {0, 1});
  EXPECT_EQ(all_values(untold), all_values(told));

  Network loaded = make("[3, 9, 9]", stem, whitened);
  loaded.set_parameter("0.weight", Tensor({24, 3, 2, 2}));
  loaded.initialize_from(images);
  EXPECT_EQ(all_values(loaded), Values(288));
}

TEST(Initialization, WhiteningSaysWhatItNeeds) {
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"20 channels", "12 values"},
                         [] { make("[3, 9, 9]", "conv: {channels: 20, kernel: 2}", whitened); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"'1.weight'", "reads the input"}, [] {
    make("[3, 9, 9]", "relu, " + stem, "groups: {kind: conv, init: whiten}");
  }));
  Network network = make("[3, 9, 9]", stem, whitened);
  Tensor inputs({1, 3, 9, 9});
  inputs.values()[3] = NAN;
  EXPECT_TRUE(
      fails_with(ErrorCode::invalid_data, {"finite"}, [&] { network.initialize_from(inputs); }));
}

}  // namespace
}  // namespace convolt::test
