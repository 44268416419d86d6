// What the cpu back end promises beyond right results, which tests/ops checks.

#ifdef CONVOLT_CPU_BACKEND

#include <gtest/gtest.h>
#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "backends/allocations.hpp"
#include "backends/cpu/product/grid.hpp"
#include "convolt/inspect.hpp"
#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "session/network_state.hpp"
#include "support/errors.hpp"

namespace convolt {
namespace {

constexpr const char* net = R"(
input: [3, 24, 24]
layers:
  - conv: {channels: 32, kernel: 3, padding: 1, bias: false}
  - batch_norm
  - relu
  - conv: {channels: 32, kernel: 3, padding: 1, groups: 32}
  - conv: {channels: 48, kernel: 3, padding: 1}
  - max_pool: {kernel: 2}
  - conv: {channels: 32, kernel: 3, stride: 2}
  - flatten
  - dropout
  - linear: {features: 4}
train: {momentum: 0.9, deterministic: true}
)";

Tensor noise(const Shape& shape) { return uniform(shape, -1, 1, Random(3, RandomUse::filler)); }

std::vector<float> trained_weights(const Device& device) {
  Network network(Model::parse(net), device);
  for (int step = 0; step < 2; ++step) {
    network.train_step(noise({8, 3, 24, 24}), {0, 1, 2, 3, 3, 2, 1, 0});
  }
  std::vector<float> all;
  for (const ParameterInfo& parameter : network.parameters()) {
    const Tensor tensor = network.parameter(parameter.name);
    all.insert(all.end(), tensor.values().begin(), tensor.values().end());
  }
  return all;
}

bool uses_winograd(Network& network, const Workload& workload) {
  return std::ranges::any_of(summarize(network, workload).kernels, [](const KernelSummary& kernel) {
    return kernel.implementation.starts_with("winograd");
  });
}

TEST(CpuBackend, GivesTheSameBitsToNetworksThatRunAtOnce) {
  const Device device("cpu", {.threads = 3});
  const std::vector<float> alone = trained_weights(device);
  std::vector<float> other;
  std::thread thread([&] { other = trained_weights(device); });
  const std::vector<float> beside = trained_weights(device);
  thread.join();
  EXPECT_TRUE(beside == alone);
  EXPECT_TRUE(other == alone);
}

TEST(CpuBackend, AllocatesNothingInAStep) {
  Network network(Model::parse(net), Device("cpu", {.threads = 2}));
  NetworkState& state = Internals::state(network);
  const TensorType examples{DType::f32, {8, 3, 24, 24}};
  const int64_t at_first = test::allocations();
  const auto program = state.session.program("step", Session::Use::training, [&] {
    return step_graph(state.training.spec(), state.session.weights().layout(), examples);
  });
  program->run(whole_step);
  const int64_t before = test::allocations();
  program->run(whole_step);
  EXPECT_EQ(test::allocations(), before);
  EXPECT_GT(before, at_first);
}

TEST(CpuBackend, TakesItsThreadsFromTheAffinity) {
  std::string description;
  std::thread([&] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    description = Device("cpu").info().description;
  }).join();
  EXPECT_NE(description.find(", 1 thread,"), std::string::npos) << description;
}

TEST(CpuBackend, RefusesAnAbsurdNumberOfThreads) {
  for (const int threads : {-1, CpuOptions::max_threads + 1}) {
    EXPECT_TRUE(test::fails_with(ErrorCode::invalid_argument, {"threads", "expected 1 to"},
                                 [&] { const Device device("cpu", {.threads = threads}); }));
  }
}

TEST(CpuBackend, CanDoWithoutWinograd) {
  Network with(Model::parse(net), Device("cpu"));
  Network without(Model::parse(net), Device("cpu", {.winograd = false}));
  EXPECT_TRUE(uses_winograd(with, {.batch = 8}));
  EXPECT_FALSE(uses_winograd(without, {.batch = 8}));
  // The description is the key of the tuning cache.
  EXPECT_NE(with.device().info().description, without.device().info().description);
}

/// The bound that docs/reference/cpu.md states.
TEST(CpuBackend, WinogradErrsByLessThanTwoMillionths) {
  const Model model = Model::parse(
      "input: [256, 16, 16]\nlayers: [conv: {channels: 16, kernel: 3, padding: 1, bias: false}]");
  const auto results = [](Network& network) {
    const Tensor y = network.forward(noise({2, 256, 16, 16}));
    network.backward_from(noise(y.shape()));
    return std::vector{y, network.gradient("0.weight"), network.input_gradient()};
  };
  Network fast(model, Device("cpu"), {.tuning = Tuning::off});
  Network exact(model, Device("ref"));
  ASSERT_TRUE(uses_winograd(fast, {.batch = 2, .training = false}));
  const std::vector<Tensor> found = results(fast);
  const std::vector<Tensor> expected = results(exact);
  for (std::size_t pass = 0; pass < found.size(); ++pass) {
    double error = 0;
    double size = 0;
    const std::span<const float> values = found[pass].values();
    for (std::size_t i = 0; const float value : expected[pass].values()) {
      error += std::pow(values[i++] - value, 2);
      size += std::pow(value, 2);
    }
    EXPECT_LT(std::sqrt(error / size), 2e-6) << "in pass " << pass;
  }
}

TEST(Grid, CoversEachElementOnce) {
  const Random random(5, RandomUse::filler);
  for (int trial = 0; trial < 300; ++trial) {
    const RandomBits bits = random.at(trial);
    const cpu::Team team(1 + static_cast<int>(below(24, bits.word[0])));
    const int64_t rows = 1 + below(40, bits.word[1]);
    const int64_t columns = 1 + below(70, bits.word[2]);
    const cpu::Grid grid(team, rows, columns, 8, {below(32, bits.word[3]), 16});
    std::vector<int> owners(rows * columns);
    for (int member = 0; member < team.size(); ++member) {
      const cpu::Grid::Cell cell = grid.cell(member);
      ASSERT_EQ(cell.columns.begin % 8, 0);
      ASSERT_LE(cell.rows.size(), grid.most_rows());
      ASSERT_LE(cell.columns.size(), grid.most_columns());
      ASSERT_TRUE(cell.rows.size() > 0 || cell.columns.size() == 0);
      for (int64_t row = cell.rows.begin; row < cell.rows.end; ++row) {
        for (int64_t c = cell.columns.begin; c < cell.columns.end; ++c) ++owners[row * columns + c];
      }
    }
    ASSERT_EQ(std::ranges::count(owners, 1), rows * columns) << "in trial " << trial;
  }
}

// oneDNN divides its work by the threads that it was told of, and leaves out that of any it lacks.
TEST(CpuBackend, IsRightWhenOpenMpGrantsFewerThreads) {
  const Model model =
      Model::parse("{input: [16, 24, 24], layers: [conv: {channels: 12, kernel: 3, groups: 4}]}");
  const Tensor x = noise({8, 16, 24, 24});
  const NetworkOptions options{.tuning = Tuning::off};
  Network early(model, Device("cpu", {.threads = 2}), options);
  const Tensor expected = early.predict(x);
  const int levels = omp_get_max_active_levels();
  omp_set_max_active_levels(0);
  const Tensor found = Network(model, Device("cpu", {.threads = 2}), options).predict(x);
  EXPECT_TRUE(test::fails_with(ErrorCode::invalid_argument, {"OpenMP"}, [&] { early.predict(x); }));
  omp_set_max_active_levels(levels);
  EXPECT_TRUE(std::ranges::equal(found.values(), expected.values(),
                                 [](float a, float b) { return std::abs(a - b) < 1e-5; }));
}

}  // namespace
}  // namespace convolt

#endif
