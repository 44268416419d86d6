#include "passes/memory_plan.hpp"

#include <algorithm>

namespace convolt {
namespace {

struct Block {
  std::size_t bytes = 0;
  std::size_t* offset = nullptr;  ///< Its entry in the plan.
  std::vector<int> users;         ///< In order. The first writes it, so all others follow that.
};

std::vector<Block> blocks_of_values(const Graph& graph, const std::vector<ValueId>& storage,
                                    MemoryPlan& plan) {
  std::vector<Block> blocks(graph.values.size());
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op->is_view()) continue;
    for (const auto* operands : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *operands) {
        if (value != no_value) blocks[storage[value]].users.push_back(i);
      }
    }
  }
  for (std::size_t value = 0; value < blocks.size(); ++value) {
    Block& block = blocks[value];
    if (block.users.empty() || graph.values[value].is_bound()) continue;
    if (graph.nodes[block.users[0]].segment == Segment::setup) continue;
    block.bytes = graph.values[value].type.bytes();
    block.offset = &plan.values[value];
  }
  return blocks;
}

bool ends_before(const Block& a, const Block& b, const Ordering& ordering) {
  return std::all_of(a.users.rbegin(), a.users.rend(),
                     [&](int user) { return ordering.precedes(user, b.users[0]); });
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph, const Ordering& ordering,
                       std::span<const std::size_t> scratch_bytes, bool reuse) {
  MemoryPlan plan{std::vector(graph.values.size(), MemoryPlan::elsewhere),
                  std::vector<std::size_t>(graph.nodes.size())};
  const std::vector<ValueId> storage = storage_of(graph);
  std::vector<Block> blocks = blocks_of_values(graph, storage, plan);
  for (int i = 0; i < std::ssize(scratch_bytes); ++i) {
    blocks.push_back({scratch_bytes[i], &plan.scratch[i], {i}});
  }
  std::erase_if(blocks, [](const Block& block) { return block.bytes == 0; });

  // Largest first, each into the lowest gap among the blocks that live at the same time.
  std::stable_sort(blocks.begin(), blocks.end(),
                   [](const Block& a, const Block& b) { return a.bytes > b.bytes; });
  std::vector<const Block*> placed;  // By offset.
  for (Block& block : blocks) {
    block.bytes = round_up(block.bytes, memory_alignment);
    std::size_t offset = 0;
    for (const Block* other : placed) {
      if (*other->offset >= offset + block.bytes) break;
      if (reuse && (ends_before(*other, block, ordering) || ends_before(block, *other, ordering))) {
        continue;
      }
      offset = std::max(offset, *other->offset + other->bytes);
    }
    *block.offset = offset;
    plan.bytes = std::max(plan.bytes, offset + block.bytes);
    placed.insert(
        std::partition_point(placed.begin(), placed.end(),
                             [&](const Block* other) { return *other->offset <= offset; }),
        &block);
  }

  for (std::size_t value = 0; value < storage.size(); ++value) {
    plan.values[value] = plan.values[storage[value]];
  }
  return plan;
}

}  // namespace convolt
