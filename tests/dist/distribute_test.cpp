#include "session/step/distribute.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "ops/tensor/collective.hpp"
#include "session/step/parameter_plan.hpp"
#include "session/step/step_graph.hpp"

namespace convolt::test {
namespace {

TEST(Slices, CoverABatchOnce) {
  for (const int64_t fewest : {1, 2}) {
    for (int64_t batch = fewest; batch < 12; ++batch) {
      for (int ranks = 1; ranks < 6; ++ranks) {
        int64_t next = 0;
        for (int rank = 0; rank < ranks; ++rank) {
          const Slice slice = Slice::of(batch, rank, ranks, fewest);
          ASSERT_TRUE(slice.count >= fewest && slice.first + slice.count <= batch);
          if (slice.is_idle()) continue;
          ASSERT_EQ(slice.first, next);
          next += slice.count;
        }
        ASSERT_EQ(next, batch);
      }
    }
  }
}

TEST(Buckets, CarryEachGradientOnceWhileTheBackwardPassGoesOn) {
  const StepSpec spec = StepSpec::of(Model::parse(R"(
input: [30]
layers: [linear: {features: 30}, linear: {features: 30}, linear: {features: 30},
         batch_norm, linear: {features: 5}]
train: {groups: [{kind: bias, optimizer: adamw}, {match: 2.bias, frozen: true}]})"));
  const ParameterLayout layout = parameter_layout(spec);
  Graph graph = step_graph(spec, layout, {DType::f32, {8, 30}}, Slice::of(8, 1, 2));
  distribute(graph, layout, Slice::of(8, 1, 2), 2000);
  assign_streams(graph, max_streams);
  const Ordering ordering(graph);

  std::multiset<std::string> carried;
  std::vector<int> sums;
  int last_product = 0;
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op->name == "linear_data_grad") last_product = i;
    if (node.op != &sum_over_ranks_op) continue;
    sums.push_back(i);
    int64_t end = 0;
    for (const ValueId gradient : node.outputs) {
      carried.insert(graph.values[gradient].binding);
      end = round_up(end, int64_t{memory_alignment / 2}) + graph.type(gradient).size();
      const auto maker = std::ranges::find_if(graph.nodes, [&](const Node& other) {
        return std::ranges::count(other.outputs, gradient) > 0;
      });
      EXPECT_TRUE(ordering.precedes(static_cast<int>(maker - graph.nodes.begin()), i));
    }
    EXPECT_EQ(node.attrs.get<RankSum>().count, end);
  }
  std::multiset<std::string> trained;
  for (const ParameterLayout::Entry& entry : layout.entries) {
    if (layout.banks[entry.bank].rule) trained.insert(gradient_binding(entry.def.name));
  }
  EXPECT_EQ(carried, trained);
  ASSERT_GT(sums.size(), 2U);
  EXPECT_TRUE(sums[0] < last_product && !ordering.precedes(sums[0], last_product));
}

}  // namespace
}  // namespace convolt::test
