// The reference loops' gradients against finite differences of their own forward pass, in double
// precision, with and without fusion.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <set>

#include "core/sampling.hpp"
#include "frontends/yaml/layers.hpp"
#include "frontends/yaml/module_of.hpp"
#include "ir/layer.hpp"
#include "ir/operands.hpp"
#include "ops/cases.hpp"
#include "ops/optim/step_state.hpp"
#include "passes/autodiff.hpp"
#include "passes/expand_attention.hpp"
#include "passes/fusion.hpp"
#include "passes/lower.hpp"
#include "passes/regions.hpp"

namespace convolt::test {
namespace {

using Memory = std::vector<Tensor>;

void run(const Graph& graph, Memory& memory, Segment last) {
  const auto addresses = [&](const std::vector<ValueId>& values) {
    std::vector<void*> result;
    result.reserve(values.size());
    for (const ValueId id : values) result.push_back(id == no_value ? nullptr : memory[id].data());
    return result;
  };
  for (const Node& node : graph.nodes) {
    if (node.segment > last) return;
    Operands::run(graph.problem(node), addresses(node.inputs), addresses(node.outputs));
  }
}

double dot(const Tensor& a, const Tensor& b) {
  const Tensor left = a.to(DType::f64);
  const Tensor right = b.to(DType::f64);
  return std::inner_product(left.values<double>().begin(), left.values<double>().end(),
                            right.values<double>().begin(), 0.0);
}

/// a + factor × b, in a's type and layout.
Tensor moved(const Tensor& a, double factor, const Tensor& b, DType dtype) {
  Tensor sum = a.to(DType::f64).clone();
  const Tensor step = b.to(DType::f64);
  for (int64_t i = 0; i < sum.size(); ++i) {
    sum.values<double>()[i] += factor * step.values<double>()[i];
  }
  return sum.to(dtype, a.layout());
}

void check_gradients(const Case& c, const std::vector<Rewrite>& rewrites) {
  Model model = Model::parse(fmt::format("layers: [{}]", c.layers));
  const auto module = module_of(model.set_input(without_batch(c.input)));
  Graph graph;
  std::vector<ValueId> sources{graph.add_value({DType::f64, c.input})};
  const ValueIds lowered = lower(graph, *module, sources, {true, DType::f64});
  for (const ParameterDef& def : module->parameters) {
    if (def.is_trainable()) sources.push_back(graph.bound(def.name, def.type));
  }
  const ValueId y = lowered[module->outputs[0].value];
  const ValueId dy = graph.add_value(graph.type(y));
  if (rewrites.empty()) expand_attention(graph, {});
  fuse(graph, rewrites, true);
  const std::vector<ValueId> gradients = differentiate(graph, {y}, {dy}, sources);
  fuse(graph, rewrites, true);
  if (includes(rewrites, Rewrite::regions)) {
    graph.values[y].binding = ":y";
    graph.values[gradients[0]].binding = ":dx";
    fuse_regions(graph);
  }

  Memory memory;
  for (const Value& value : graph.values) {
    const Random random(2, RandomUse::filler, static_cast<uint32_t>(memory.size()));
    const float bound = value.binding == state_binding ? 0 : 1;
    memory.push_back(
        uniform(value.type.shape, -bound, bound, random).to(value.type.dtype, value.type.layout));
  }
  run(graph, memory, Segment::backward);

  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Tensor start = memory[sources[i]];
    const Tensor direction = uniform(start.shape(), -1, 1, Random(3, RandomUse::filler));
    const auto loss_at = [&](const Tensor& point) {
      memory[sources[i]] = point;
      run(graph, memory, Segment::forward);
      return dot(memory[y], memory[dy]);
    };
    // Short enough to step over no kink. A float32 parameter rounds it, so it is measured after.
    const Tensor ahead = moved(start, 2e-7, direction, start.dtype());
    const Tensor behind = moved(start, -2e-7, direction, start.dtype());
    const Tensor& gradient = memory[gradients[i]];
    const double expected = loss_at(ahead) - loss_at(behind);
    EXPECT_NEAR(dot(gradient, moved(ahead, -1, behind, DType::f64)), expected,
                4e-7 * (1e-5 * std::sqrt(dot(gradient, gradient)) + 1e-5))
        << "for '" << graph.values[sources[i]].binding << "'";
    memory[sources[i]] = start;
  }
}

class GradientsTest : public testing::TestWithParam<int> {};

TEST_P(GradientsTest, MatchFiniteDifferences) {
  const Case& c = cases()[GetParam()];
  check_gradients(c, {});
  check_gradients(c, {Rewrite::activation, Rewrite::norm_residual, Rewrite::gradient_sum,
                      Rewrite::conv_pool, Rewrite::regions});
}

TEST(Cases, CoverEveryLayer) {
  std::set<std::string_view> covered{"embedding", "nce"};  // Tables have tests of their own.
  for (const Case& c : cases()) {
    const Model model = Model::parse(fmt::format("input: [1]\nlayers: [{}]", c.layers));
    for (const Layer& layer : layers_of(model)) covered.insert(layer.def->name);
  }
  for (const auto& [name, def] : LayerDefs::all()) EXPECT_TRUE(covered.contains(name)) << name;
}

std::vector<int> small_cases() {
  std::vector<int> indices;
  for (int i = 0; i < std::ssize(cases()); ++i) {
    const Case& c = cases()[i];
    if (element_count(c.input) <= 12000 && c.values != Values::overflowed) indices.push_back(i);
  }
  return indices;
}

INSTANTIATE_TEST_SUITE_P(Of, GradientsTest, testing::ValuesIn(small_cases()),
                         [](const auto& test) { return cases()[test.param].name; });

}  // namespace
}  // namespace convolt::test
