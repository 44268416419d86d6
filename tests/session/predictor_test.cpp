#include "convolt/predictor.hpp"

#include <dlfcn.h>
#include <malloc.h>

#include <algorithm>
#include <future>

#include "session/values.hpp"
#include "support/devices.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

using Serving = DeviceTest;
INSTANTIATE_TEST_SUITE_P(On, Serving, testing::Values("cpu", "cuda"), by_device);

/// After a step, so that folding its batch norm changes the weights.
Network trained(const Device& device) {
  Network network(Model::parse(R"(input: [8, 6, 6]
layers:
  - conv: {channels: 16, kernel: 3, padding: 1}
  - batch_norm
  - relu: {name: features}
  - conv: {channels: 16, kernel: 3, stride: 2}
  - flatten
  - linear: {features: 5}
train: {precision: f32})"),
                  device, {.tuning = Tuning::off});
  network.train_step(random_batch(network.model(), 4), {0, 1, 2, 3});
  return network;
}

TEST_P(Serving, EightThreadsGiveTheBitsOfOneAndShareTheWeights) {
  Network network = trained(device());
  std::vector<Tensor> batches;
  std::vector<Values> expected;
  for (const int size : {1, 2, 3, 4, 7, 9}) {
    batches.push_back(random_batch(network.model(), size, size));
    expected.push_back(values_of(network.predict(batches.back())));
  }
  const Predictor predictor(std::move(network), {.max_batch = 4, .tuning = Tuning::quick});
  for (std::size_t i = 0; i < batches.size(); ++i) {
    const Values alone = values_of(predictor.predict(batches[i]));
    EXPECT_LT(relative_error(alone, expected[i]), 1e-5) << i;
    expected[i] = alone;
  }
  const PredictorUsage alone = predictor.usage();
  EXPECT_EQ(alone.programs, 3);

  const auto count_differences = [&](std::size_t first) {
    int differences = 0;
    for (std::size_t call = first; call < first + 60; ++call) {
      const std::size_t i = call % batches.size();
      differences += values_of(predictor.predict(batches[i])) != expected[i] ? 1 : 0;
    }
    return differences;
  };
  // On few cores, it may take some rounds until calls overlap.
  for (int round = 0; round < 200 && predictor.usage().programs < 3 * alone.programs; ++round) {
    std::array<std::future<int>, 8> threads;
    for (std::size_t i = 0; i < threads.size(); ++i) {
      threads[i] = std::async(std::launch::async, count_differences, i);
    }
    for (std::future<int>& thread : threads) EXPECT_EQ(thread.get(), 0);
  }
  EXPECT_GT(predictor.usage().programs, alone.programs);
  EXPECT_EQ(predictor.usage().weight_bytes, alone.weight_bytes);
}

TEST_P(Serving, KeepsToItsLimitsAndSurvivesAWrongCall) {
  Network network = trained(device());
  const Tensor batch = random_batch(network.model(), 7);
  const Values features = values_of(network.predict(batch, "features"));
  const Predictor predictor(std::move(network), {.concurrency = 1, .max_programs = 2});
  const auto call = [&] {
    for (const int rows : {1, 2, 4}) predictor.predict(batch.rows(0, rows));
    return values_of(predictor.predict(batch, "features"));
  };
  std::future<Values> other = std::async(std::launch::async, call);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"expected Nx8x6x6"}, [&] {
    predictor.predict(Tensor({1, 8, 6}));
  }));
  EXPECT_LT(relative_error(call(), features), 1e-5);
  EXPECT_LT(relative_error(other.get(), features), 1e-5);
  EXPECT_EQ(predictor.usage().programs, 2);
  EXPECT_TRUE(fails_with(ErrorCode::invalid_argument, {"'max_batch' is 0"}, [&] {
    const Predictor refused(Network(predictor.model(), device()), {.max_batch = 0});
  }));
}

TEST_P(Serving, NeitherPadsNorSplitsExamplesThatDependOnEachOther) {
  const Predictor predictor(Network(Model({2}).add("softmax", {{"axis", 0}}), device()));
  EXPECT_LT(relative_error(values_of(predictor.predict(Tensor({3, 2}))), Values(6, 1.0F / 3)),
            1e-3);
}

int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

/// As the driver counts them, for all processes.
int64_t gpu_bytes() {
  void* driver = dlopen("libcuda.so.1", RTLD_LAZY);
  const auto ask = reinterpret_cast<int (*)(size_t*, size_t*)>(dlsym(driver, "cuMemGetInfo_v2"));
  std::size_t free = 0;
  std::size_t total = 0;
  EXPECT_EQ(ask(&free, &total), 0);
  dlclose(driver);
  return static_cast<int64_t>(total - free);
}

TEST_P(Serving, AThousandCyclesLeaveNoMemoryBehind) {
  const TempDir dir;
  trained(device()).save(dir.path());
  const Tensor batch({1, 8, 6, 6});
  // A leak grows in every round. Caches that fill and other processes on the GPU disturb only some.
  std::array<int64_t, 10> host{};
  std::array<int64_t, 10> gpu{};
  for (std::size_t round = 0; round < host.size(); ++round) {
    gpu[round] = device().is_gpu() ? -gpu_bytes() : 0;
    host[round] = -heap_bytes();
    for (int cycle = 0; cycle < 100; ++cycle) Predictor::load(dir.path(), device()).predict(batch);
    host[round] += heap_bytes();
    gpu[round] += device().is_gpu() ? gpu_bytes() : 0;
  }
  const std::string growth = "bytes gained in each 100 cycles: host " +
                             testing::PrintToString(host) + ", GPU " + testing::PrintToString(gpu);
  std::cout << growth << '\n';
  std::ranges::sort(host);
  std::ranges::sort(gpu);
  EXPECT_LT(host[4], 100 * 32);  // The least block that malloc hands out has 32 bytes.
  EXPECT_LE(gpu[4], 0);
}

}  // namespace
}  // namespace convolt::test
