#include "session/values.hpp"
#include "train/toy.hpp"

namespace convolt::test {
namespace {

using Averaging = NetworkOnDevice;

TEST_P(Averaging, ShowsTheAverageOfTheWeightsOfEveryStep) {
  const Dataset data = toy_data(8);
  Network plain = make(toy_model({"train.schedule=constant"}));
  Network averaged = make(toy_model({"train.schedule=constant", "train.ema=0.3"}));
  std::vector<float> expected = all_weights(plain);
  for (int step = 0; step < 8; ++step) {
    // Looking at the average in between must not disturb the training.
    EXPECT_EQ(plain.train_step(data.train.inputs, data.train.labels),
              averaged.train_step(data.train.inputs, data.train.labels));
    const float decay = std::min(0.3F, static_cast<float>(step) / static_cast<float>(step + 9));
    for (std::size_t i = 0; const float weight : all_weights(plain)) {
      expected[i] = decay * expected[i] + (1 - decay) * weight;
      ++i;
    }
    if (step % 2 == 0) continue;
    EXPECT_LT(relative_error(all_weights(averaged), expected), 1e-5) << step;
  }
}

INSTANTIATE_TEST_SUITE_P(On, Averaging, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
