// Seeded random formulas: each back end's kernels against the reference loop, and the symbolic
// gradient against finite differences.

#include "ops/formula/formula.hpp"

#include <numeric>

#include "core/convert.hpp"
#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "ir/backprop.hpp"
#include "ir/operands.hpp"
#include "ops/random_formula.hpp"
#include "support/devices.hpp"

#ifdef CONVOLT_CPU_BACKEND
#include "backends/cpu/cpu_backend.hpp"
#endif

namespace convolt::test {
namespace {

void check_formulas(Executor& executor, int count, const std::vector<DType>& dtypes) {
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    RandomFormula formula(seed, dtypes[seed % dtypes.size()]);
    check_kernels(executor, formula.problem, {}, formula.operands, NonFinite::same);
  }
}

using Formulas = DeviceTest;

TEST_P(Formulas, MatchTheReference) {
  Executor executor(Internals::backend(device()));
  check_formulas(executor, 120, {DType::f32, DType::f16, DType::f32, DType::bf16, DType::f64});
#ifdef CONVOLT_CPU_BACKEND
  if (device().is_gpu()) return;
  Executor shared(make_cpu_backend({.threads = 5}, 0));
  check_formulas(shared, 200, {DType::f32});
#endif
}

INSTANTIATE_TEST_SUITE_P(On, Formulas, testing::Values("cpu", "cuda"), by_device);

double inner_product_of(const Tensor& a, const Tensor& b) {
  const auto left = a.values<double>();
  return std::inner_product(left.begin(), left.end(), b.values<double>().begin(), 0.0);
}

/// `memory` has the formula's inputs, of these types.
void expect_true_gradient(const Formula& formula, const Types& types, std::vector<Tensor> memory,
                          int seed) {
  Graph graph;
  Node node{&formula_op, formula};
  for (const TensorType& type : types) node.inputs.push_back(graph.add_value(type));
  graph.infer_outputs(node);
  SCOPED_TRACE(to_string(graph.problem(node)));
  const ValueId dy = graph.add_value(graph.type(node.output()));
  Backprop backprop(graph, node, {dy}, std::vector(node.inputs.size(), true));
  node.op->gradient(backprop);

  const auto noise = [&](ValueId value) {
    const TensorType type = graph.type(value);
    return uniform(type.shape, -1, 1, Random(seed, RandomUse::filler, 20 + value))
        .to(type.dtype, type.layout);
  };
  while (memory.size() < graph.values.size())
    memory.push_back(noise(static_cast<ValueId>(memory.size())));
  const auto run = [&](const Node& any) {
    std::vector<void*> addresses[2];
    for (const ValueId value : any.inputs) addresses[0].push_back(memory[value].data());
    for (const ValueId value : any.outputs) addresses[1].push_back(memory[value].data());
    Operands::run(graph.problem(any), addresses[0], addresses[1]);
  };
  for (const Node& added : graph.nodes) run(added);

  for (const ValueId input : node.inputs) {
    const Tensor direction = noise(input);
    const auto loss_after = [&](double step) {
      for (int64_t i = 0; i < direction.size(); ++i)
        memory[input].values<double>()[i] += step * direction.values<double>()[i];
      run(node);
      return inner_product_of(memory[node.output()], memory[dy]);
    };
    constexpr double step = 1e-8;
    const double ahead = loss_after(step);
    const double slope = (ahead - loss_after(-2 * step)) / (2 * step);
    loss_after(step);
    const ValueId gradient = backprop.input_gradients()[input];
    EXPECT_NEAR(gradient == no_value ? 0 : inner_product_of(memory[gradient], direction), slope,
                2e-4)
        << input;
  }
}

TEST(Formula, HasTheGradientThatFiniteDifferencesGive) {
  for (int seed = 0; seed < 150; ++seed) {
    const RandomFormula random(seed, DType::f64);
    auto formula = random.problem.attrs.get<Formula>();
    formula.outputs.resize(1);
    expect_true_gradient(formula, random.problem.inputs, random.operands.inputs, seed);
  }
}

// Only in a plain variance does the mean make no difference.
TEST(Formula, HasThatGradientForSquaredDeviationsToo) {
  using namespace term;
  const TensorType type{DType::f64, {3, 7}};
  FormulaBuilder builder({type, type});
  const Term x = builder.input(0);
  const Term other = builder.input(1);
  const auto square = [](Term deviation) { return deviation * deviation; };
  const Term squares = square(x - mean_channels(x));
  for (const Term y : {mean_channels(squares), squares, mean_channels(squares * other),
                       mean_channels(square(x - mean_channels(other))),
                       mean_channels(square(x - sum_channels(x)))}) {
    const auto values = [&](int part) {
      return uniform(type.shape, -1, 2, Random(0, RandomUse::filler, part)).to(type.dtype);
    };
    expect_true_gradient(builder.finish("deviations", {y}), {type, type}, {values(0), values(1)},
                         0);
  }
}

}  // namespace
}  // namespace convolt::test
