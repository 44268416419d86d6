#include "passes/memory_plan.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/random.hpp"
#include "passes/layout.hpp"
#include "passes/storage.hpp"
#include "session/step/parameter_plan.hpp"
#include "session/step/step_graph.hpp"
#include "support/random_model.hpp"

namespace convolt::test {
namespace {

Graph training_graph(int seed, int streams) {
  StepSpec spec = StepSpec::of(random_model(seed));
  if (seed % 2 == 0) spec.target.rewrites = {Rewrite::activation, Rewrite::conv_pool};
  Graph graph =
      step_graph(spec, parameter_layout(spec),
                 {DType::f32, with_batch(4, spec.module->shape(spec.module->inputs[0].value))});
  assign_layouts(graph, [](const Problem&) { return false; });
  assign_streams(graph, streams);
  return graph;
}

/// The nodes in a random order that the streams and their waits allow.
std::vector<int> possible_order(const Graph& graph, const Ordering& ordering, int seed) {
  const int count = static_cast<int>(graph.nodes.size());
  std::vector<bool> done(count);
  const auto is_ready = [&](int node) {
    const std::vector<int>& waits = ordering.waits(node);
    for (int earlier = 0; earlier < node; ++earlier) {
      const int stream = graph.nodes[earlier].stream;
      const bool must_follow = stream == graph.nodes[node].stream ||
                               graph.nodes[earlier].segment != graph.nodes[node].segment ||
                               std::count(waits.begin(), waits.end(), stream) > 0;
      if (must_follow && !done[earlier]) return false;
    }
    return !done[node];
  };
  std::vector<int> order;
  while (std::ssize(order) < count) {
    std::vector<int> ready;
    for (int node = 0; node < count; ++node) {
      if (is_ready(node)) ready.push_back(node);
    }
    // Mostly the last, which leaves the side streams as far behind as they can be.
    const RandomBits bits = Random(seed, RandomUse::filler).at(order.size());
    order.push_back(below(4, bits.word[0]) > 0 ? ready.back()
                                               : ready[below(ready.size(), bits.word[1])]);
    done[order.back()] = true;
  }
  return order;
}

/// Follows who wrote each part of the arena last. Every node must find its inputs intact, also
/// after it has written its own outputs and scratch memory.
testing::AssertionResult runs_unharmed(const Graph& graph, const MemoryPlan& plan,
                                       std::size_t scratch_bytes, const std::vector<int>& order) {
  const std::vector<Storage> storage = storage_of(graph);
  std::vector<ValueId> owner(plan.bytes / memory_alignment, no_value);
  const auto cells = [&](std::size_t offset, std::size_t bytes) {
    if (offset == MemoryPlan::elsewhere) return std::span<ValueId>();
    return std::span(owner).subspan(offset / memory_alignment, ceil_div(bytes, memory_alignment));
  };
  const auto cells_of = [&](ValueId value) {
    return value == no_value ? std::span<ValueId>()
                             : cells(plan.values[value], graph.type(value).bytes());
  };
  for (const int i : order) {
    const Node& node = graph.nodes[i];
    if (node.op->is_view()) continue;
    for (const ValueId output : node.outputs) std::ranges::fill(cells_of(output), output);
    std::ranges::fill(cells(plan.scratch[i], scratch_bytes), no_value);
    for (const auto* operands : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *operands) {
        for (const ValueId found : cells_of(value)) {
          if (found != storage[value].owner) {
            return testing::AssertionFailure() << "node " << i << " loses %" << value;
          }
        }
      }
    }
  }
  return testing::AssertionSuccess();
}

TEST(MemoryPlan, HarmsNoValueInAnyOrderThatTheLanesAllow) {
  for (int seed = 0; seed < 20; ++seed) {
    const Graph graph = training_graph(seed, 1 + seed % max_streams);
    const Ordering ordering(graph);
    const std::vector<std::size_t> scratch(graph.nodes.size(), 1000);
    const MemoryPlan plan = plan_memory(graph, ordering, scratch);
    EXPECT_TRUE(runs_unharmed(graph, plan, 1000, possible_order(graph, ordering, seed))) << seed;
    EXPECT_LT(plan.bytes, plan_memory(graph, ordering, scratch, false).bytes);
  }
}

TEST(MemoryPlan, WouldHarmValuesIfItIgnoredTheLanes) {
  int harmed = 0;
  for (int seed = 0; seed < 5; ++seed) {
    const Graph single = training_graph(seed, 1);
    const Graph graph = training_graph(seed, max_streams);
    const MemoryPlan plan = plan_memory(single, Ordering(single), {});
    harmed += runs_unharmed(graph, plan, 0, possible_order(graph, Ordering(graph), seed)) ? 0 : 1;
  }
  EXPECT_GT(harmed, 0);
}

TEST(MemoryPlan, NeedsTwoBuffersForAChainOfAnyLength) {
  const StepSpec spec =
      StepSpec::of(Model::parse("input: [64]\nlayers: [tanh, tanh, tanh, tanh, tanh, tanh]"));
  const Graph graph =
      inference_graph(*spec.module, {}, {{DType::f32, {4, 64}}}, spec.module->output_values());
  EXPECT_EQ(plan_memory(graph, Ordering(graph), {}).bytes, sizeof(float) * 2 * 4 * 64);
}

}  // namespace
}  // namespace convolt::test
