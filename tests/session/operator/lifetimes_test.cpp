// Devices, streams, tensors and operators across threads, and at their end.

#include <thread>

#include "core/internals.hpp"
#include "runtime/executor.hpp"
#include "session/operator/operator_fixture.hpp"

namespace convolt::test {
namespace {

using Lifetimes = OperatorTest;

struct Objects {
  std::optional<Device> device;
  std::optional<DeviceStream> stream;
  std::optional<DeviceTensor> x;
  std::optional<Operator> op;

  /// Leaves work on the stream.
  void start(const std::string& name) {
    const DeviceStream& own = stream.emplace(device.emplace(name));
    const DeviceTensor& input = x.emplace(own, TensorSpec{{2, 8, 6, 6}});
    Operator& conv = op.emplace(own, "conv: {channels: 8, kernel: 1, bias: false}", input.spec(),
                                with_gradients);
    conv.forward({{"x", input}, {"weight", DeviceTensor(own, conv.spec("weight"))}, {"y", input}});
  }
};

TEST_P(Lifetimes, DieInAnyOrderOnAnyThread) {
  std::array order{0, 1, 2, 3};
  do {
    Objects objects;
    objects.start(GetParam());
    const std::weak_ptr<Backend> backend =
        objects.device ? Internals::backend(*objects.device) : nullptr;
    EXPECT_TRUE(fails_with(ErrorCode::invalid_model, {"kernel"}, [&] {
      Operator(objects.stream.value(), "conv: {channels: 2, kernel: 1}, max_pool: {kernel: 9}",
               objects.x.value().spec());
    }));
    const std::array<Work, 4> ends{[&] { objects.device.reset(); }, [&] { objects.stream.reset(); },
                                   [&] { objects.x.reset(); }, [&] { objects.op.reset(); }};
    for (const int next : order) {
      EXPECT_FALSE(backend.expired());
      std::thread(ends[next]).join();
    }
    EXPECT_TRUE(backend.expired());
  } while (std::ranges::next_permutation(order).found);
}

Objects survivors;

TEST_P(Lifetimes, MayOutliveMain) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((survivors.start(GetParam()), std::exit(0)), testing::ExitedWithCode(0), "");
}

TEST_P(Lifetimes, RunOnManyStreamsAtOnce) {
  const TensorSpec x{{2, 8, 6, 6}};
  Operator alone(stream(), small_conv, x, with_gradients);
  const Tensors expected = random_operands(alone);
  run_both_passes(alone, expected);
  std::vector<Tensors> found(4);
  for (Tensors& tensors : found) tensors = random_operands(alone);
  std::vector<DeviceStream> streams;
  {
    std::vector<std::jthread> threads;
    threads.reserve(found.size());
    for (const Tensors& tensors : found) {
      threads.emplace_back([&, own = streams.emplace_back(device())] {
        Operator op(own, small_conv, x, with_gradients);
        for (int i = 0; i < 10; ++i) run_both_passes(op, tensors);
      });
    }
  }
  for (std::size_t i = 0; i < found.size(); ++i) {
    stream().wait_for(streams[i]);
    EXPECT_LT(relative_error(read(found[i].at("dx")), read(expected.at("dx"))), 1e-6);
  }
}

TEST_P(Lifetimes, MayEndWhileAnotherThreadRecords) {
  const std::jthread other(
      [](const std::stop_token& stop, const std::string& name) {
        while (!stop.stop_requested()) Objects().start(name);
      },
      GetParam());
  const DeviceTensor x = filled({{4}}, 1);
  Stream& own = Internals::executor(stream()).stream();
  const Work zero = own.record([&] {
    own.zero(x.data(), x.spec().bytes());
    std::this_thread::sleep_for(std::chrono::milliseconds(device().is_gpu() ? 1500 : 1));
  });
  zero();
  EXPECT_EQ(read(x), Values(4, 0));
}

INSTANTIATE_TEST_SUITE_P(On, Lifetimes, testing::Values("ref", "cpu", "cuda"), by_device);

}  // namespace
}  // namespace convolt::test
