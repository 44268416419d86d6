// The loss scale's state machine, driven through `update` with gradients that are set by hand.

#include <algorithm>

#include "core/internals.hpp"
#include "session/network_state.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

using Scales = std::vector<double>;

Model scaled_model(const std::string& train) {
  return Model::parse(R"(
input: [4]
layers:
  - linear: {features: 6, name: first}
  - tanh
  - linear: {features: 5, bias: false}
  - batch_norm
  - linear: {features: 3, name: head}
train: {)" + train + "}");
}

Values optimizer_state(Network& network) {
  ParameterStore& store = Internals::state(network).session.weights();
  Values all;
  for (const ParameterStore::Entry& entry : store.layout().entries) {
    for (const std::string& name : store.optimizer_buffers(entry)) {
      const Values part = values_of(store.optimizer_buffer(entry, name));
      all.insert(all.end(), part.begin(), part.end());
    }
  }
  return all;
}

class LossScale : public DeviceTest {
 protected:
  Network make(const std::string& train) const {
    return Network(scaled_model(train), device(), {.tuning = Tuning::off});
  }

  /// The scale after each step of `course`, in which 'x' overflows and '.' is clean.
  Scales follow(const std::string& settings, std::string_view course,
                const std::string& more = "") const {
    Network network = make("precision: f16, loss_scale: " + settings + more);
    Scales scales;
    for (const char step : course) {
      const float slope = step == '.' ? 0 : scales.size() % 2 == 0 ? INFINITY : NAN;
      network.set_gradient("head.bias", Tensor::from(Values{0, 0, slope}, {3}));
      network.update();
      scales.push_back(network.status().loss_scale);
    }
    EXPECT_EQ(network.status().steps, std::ssize(course));
    EXPECT_EQ(network.status().skipped_steps, std::count(course.begin(), course.end(), 'x'));
    return scales;
  }
};

TEST_P(LossScale, GrowsAfterCleanStepsInARow) {
  EXPECT_EQ(follow("{initial: 8, grow_every: 3, growth: 4}", "......"),
            (Scales{8, 8, 32, 32, 32, 128}));
  EXPECT_EQ(follow("{initial: 8, grow_every: 3, shrink_after: 2}", "..x..."),
            (Scales{8, 8, 8, 8, 8, 16}));
}

TEST_P(LossScale, ShrinksAfterOverflowsInARow) {
  EXPECT_EQ(follow("{initial: 64, shrink_after: 2, backoff: 0.25}", "x.xxxx"),
            (Scales{64, 64, 64, 16, 16, 4}));
}

TEST_P(LossScale, StopsAtItsFloor) {
  EXPECT_EQ(follow("{initial: 4}", "xxxx"), (Scales{2, 1, 1, 1}));
  EXPECT_EQ(follow("{initial: 8, min: 3}", "xxx"), (Scales{4, 3, 3}));
}

TEST_P(LossScale, StaysFiniteHoweverOftenItDoubles) {
  const Scales scales = follow("{initial: 65536, grow_every: 1}", std::string(200, '.') + "x");
  EXPECT_EQ(scales[110], 0x1p127);
  EXPECT_EQ(scales[199], 0x1p127);
  EXPECT_EQ(scales[200], 0x1p126);
}

TEST_P(LossScale, StartsAt65536AndGrowsEvery2000Steps) {
  const Scales scales = follow("{}", std::string(2000, '.') + "x");
  EXPECT_EQ((Scales{scales[1998], scales[1999], scales[2000]}), (Scales{65536, 131072, 65536}));
  EXPECT_EQ(make("precision: f16").status().loss_scale, 65536);
  EXPECT_EQ(make("precision: bf16").status().loss_scale, 1);
}

TEST_P(LossScale, ThatIsFixedStillSkipsOverflows) {
  EXPECT_EQ(follow("0.5", "x.x"), (Scales{0.5, 0.5, 0.5}));
}

TEST_P(LossScale, GrowsOnlyBetweenAccumulatedUpdates) {
  EXPECT_EQ(follow("{initial: 8, grow_every: 1}", "...x..", ", accumulate: 2"),
            (Scales{8, 16, 16, 8, 16, 16}));
}

TEST_P(LossScale, ShieldsWeightsOptimizersAndStatisticsFromAnOverflow) {
  for (const std::string keys : {"momentum: 0.9", "optimizer: adamw, clip_norm: 1",
                                 "optimizer: muon, momentum: 0.6, accumulate: 2"}) {
    SCOPED_TRACE(keys);
    const std::string train =
        "precision: f16, loss_scale: 16, weight_decay: 0.1, deterministic: true, " + keys;
    Network disturbed = make(train);
    Network calm = make(train);
    const std::vector<int> labels{0, 1, 2, 1};
    for (int step = 0; step < 4; ++step) {
      const Tensor inputs = random_batch(calm.model(), 4, step);
      Tensor spoilt = inputs.clone();
      spoilt.values()[5] = step % 2 == 0 ? NAN : 1e6;
      disturbed.train_step(spoilt, labels);
      disturbed.train_step(inputs, labels);
      calm.train_step(inputs, labels);
    }
    EXPECT_EQ(disturbed.status().skipped_steps, 4);
    EXPECT_EQ(calm.status().skipped_steps, 0);
    EXPECT_EQ(all_values(disturbed), all_values(calm));
    EXPECT_EQ(optimizer_state(disturbed), optimizer_state(calm));
    EXPECT_GE(optimizer_state(calm).size(), 88);
  }
}

INSTANTIATE_TEST_SUITE_P(On, LossScale, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
