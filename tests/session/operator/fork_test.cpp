// The child of a fork, whose parent has already computed.

#include <unistd.h>

#include <atomic>
#include <thread>

#include "convolt/predictor.hpp"
#include "session/operator/operator_fixture.hpp"
#include "train/pictures.hpp"

namespace convolt::test {
namespace {

/// oneDNN serves the second convolution, and our own kernels the rest.
constexpr const char* forked_layers =
    "conv: {channels: 16, kernel: 3}, relu, conv: {channels: 12, kernel: 3, groups: 4}";
const Shape batch{4, 8, 32, 32};

Model model() {
  return Model::parse(fmt::format("input: [8, 32, 32]\nlayers: [{}]", forked_layers));
}

Tensor noise() { return uniform(batch, -1, 1, Random(1, RandomUse::filler)); }

/// The child ends as a program does, through its exit handlers, or by an alarm if it hangs.
void expect_in_a_child(const std::function<bool()>& holds) {
  GTEST_FLAG_SET(death_test_style, "fast");
  EXPECT_EXIT(
      {
        alarm(30);
        std::exit(holds() ? 0 : 1);
      },
      testing::ExitedWithCode(0), "");
}

class Fork : public OperatorTest {
 protected:
  static Device with_threads() { return Device(GetParam(), {.threads = 2}); }

  /// `end` destroys what `compute` uses.
  void check(const std::function<Values()>& compute, const Work& end) const {
    const Values expected = compute();
    expect_in_a_child([&] {
      const bool holds = device().is_gpu() ? fails_with(ErrorCode::unavailable, {"fork"}, compute)
                                           : compute() == expected;
      end();
      return holds;
    });
    EXPECT_EQ(compute(), expected);
  }
};

TEST_P(Fork, Network) {
  std::optional network = Network(model(), with_threads(), {.tuning = Tuning::off});
  check([&] { return doubles_of(network.value().predict(noise())); }, [&] { network.reset(); });
}

TEST_P(Fork, Predictor) {
  std::optional predictor = Predictor(Network(model(), with_threads()));
  check([&] { return doubles_of(predictor.value().predict(noise())); }, [&] { predictor.reset(); });
}

TEST_P(Fork, Operator) {
  const DeviceStream own(with_threads());
  std::optional op = Operator(own, forked_layers, {batch}, with_gradients);
  Tensors tensors;
  for (const OperandInfo& info : op->operands()) {
    const Tensor values = uniform(info.spec.shape, -1, 1, Random(2, RandomUse::filler));
    tensors.emplace(info.name, DeviceTensor::from(own, values));
  }
  const auto compute = [&] {
    run_both_passes(op.value(), tensors);
    return doubles_of(tensors.at("y").read(own));
  };
  check(compute, [&] {
    op.reset();
    tensors.clear();
  });
}

TEST_P(Fork, LoadingImagesAndTraining) {
  const TempDir dir;
  write_pictures(dir);
  const Model untrained = Model::parse(R"(
input: [3, 32, 32]
layers: [conv: {channels: 32, kernel: 3}, relu, flatten, linear: {features: classes}]
train: {epochs: 1, batch: 8, lr: 0.001, deterministic: true})");
  const auto compute = [&] {
    const Dataset data = load_pictures(dir, untrained);
    Network network(complete(untrained, data), with_threads());
    train(network, data);
    return doubles_of(network.parameter("0.weight"));
  };
  check(compute, [] {});
}

INSTANTIATE_TEST_SUITE_P(On, Fork, testing::Values("cpu", "cuda"), by_device);

TEST(ForkOfAServer, FindsThePredictorFree) {
  const Predictor predictor(Network(model(), Device("cpu", {.threads = 2})), {.concurrency = 1});
  const Tensor x = noise();
  const Values expected = doubles_of(predictor.predict(x));
  std::atomic<int> calls = 0;
  const std::jthread server([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); ++calls) predictor.predict(x);
  });
  for (int child = 0; child < 5; ++child) {
    for (const int seen = calls; calls == seen;) std::this_thread::yield();
    expect_in_a_child([&] {
      // Not through `exit`, where a leak checker would miss the stack of the server's thread.
      std::_Exit(doubles_of(predictor.predict(x)) == expected ? 0 : 1);
      return false;
    });
  }
}

}  // namespace
}  // namespace convolt::test
