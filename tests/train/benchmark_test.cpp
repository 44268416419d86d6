// Which steps `benchmark` times. Nothing here depends on how long they take.

#include <fmt/core.h>

#include "convolt/inspect.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

class Benchmark : public DeviceTest {
 protected:
  Network make(const std::string& layers, const std::string& train) const {
    const std::string text =
        fmt::format("input: [4]\nlayers: [{}]\ntrain: {{precision: f16, {}}}", layers, train);
    return Network(Model::parse(text), device(), {.tuning = Tuning::off});
  }

  static BenchmarkResult run(Network& network) {
    return benchmark(network, {.batch = 1, .training = true}, {.seconds = 0});
  }
};

TEST_P(Benchmark, TimesNoStepThatOverflowsAfterACalmStart) {
  // The gradient is 0 in most steps, and too large for the first scale in the others.
  int64_t overflows = 0;
  for (int seed = 0; seed < 8; ++seed) {
    Network network =
        make("linear: {features: 2}, dropout: {p: 0.9}", fmt::format("seed: {}", seed));
    EXPECT_EQ(run(network).skipped_steps, 0) << "seed " << seed;
    overflows += network.status().skipped_steps;
  }
  EXPECT_GT(overflows, 0);
}

TEST_P(Benchmark, KeepsTheLossScaleFromGrowingOnlyWhileItRuns) {
  Network network =
      make("linear: {features: 2}", "loss_scale: {initial: 1024, grow_every: 4, growth: 1024}");
  EXPECT_EQ(run(network).skipped_steps, 0);
  EXPECT_EQ(network.status().loss_scale, 1024);

  for (int step = 0; step < 4; ++step) network.train_step(Tensor({1, 4}), {0});
  EXPECT_EQ(network.status().loss_scale, 1024 * 1024);
}

TEST_P(Benchmark, CountsTheSkippedStepsThatItCannotAvoid) {
  Network network = make("linear: {features: 2}", "loss_scale: 1e30");
  const int64_t skipped = run(network).skipped_steps;
  EXPECT_GE(skipped, 7);
  EXPECT_LT(skipped, network.status().skipped_steps);
}

INSTANTIATE_TEST_SUITE_P(On, Benchmark, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
