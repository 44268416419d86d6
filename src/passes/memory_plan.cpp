#include "passes/memory_plan.hpp"

#include <algorithm>
#include "passes/storage.hpp"

namespace convolt {
namespace {

/// Placing a block looks at all before it in its region. Far more than any usual network has start
/// another region, which shares nothing with the first, so that the time stays linear.
constexpr std::size_t blocks_in_a_region = 4096;

struct Block {
  std::size_t bytes = 0;
  std::size_t offset = 0;
  Ordering::Clock start{};       ///< What has finished when it is first written.
  Ordering::Clock end{};         ///< Its last user on each stream, or -1.
  std::size_t* entry = nullptr;  ///< In the plan.
  int writer = -1;               ///< Its first user, which all others follow.

  void add_user(const Graph& graph, const Ordering& ordering, int node) {
    if (writer < 0) {
      writer = node;
      start = ordering.finished_before(node);
      end.fill(-1);
    }
    end[graph.nodes[node].stream] = node;
  }

  bool ends_before(const Block& other) const {
    return std::ranges::equal(end, other.start, std::less_equal());
  }
};

std::vector<Block> blocks_of_values(const Graph& graph, const Ordering& ordering,
                                    const std::vector<Storage>& storage, MemoryPlan& plan) {
  std::vector<Block> blocks(graph.values.size());
  for (int i = 0; i < std::ssize(graph.nodes); ++i) {
    const Node& node = graph.nodes[i];
    if (node.op->is_view()) continue;
    for (const auto* operands : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *operands) {
        if (value != no_value) blocks[storage[value].owner].add_user(graph, ordering, i);
      }
    }
  }
  for (std::size_t value = 0; value < blocks.size(); ++value) {
    Block& block = blocks[value];
    if (block.writer < 0 || graph.values[value].is_bound()) continue;
    if (graph.nodes[block.writer].segment == Segment::setup) continue;
    block.bytes = graph.values[value].type.bytes();
    block.entry = &plan.values[value];
  }
  return blocks;
}

/// Puts each block into the lowest gap from `base` on among those that live at the same time.
/// Returns where the last ends.
std::size_t place(std::span<Block> blocks, std::size_t base, bool reuse) {
  std::size_t end = base;
  std::vector<const Block*> placed;  // By offset.
  for (Block& block : blocks) {
    block.bytes = round_up(block.bytes, memory_alignment);
    std::size_t offset = base;
    for (const Block* other : placed) {
      if (other->offset >= offset + block.bytes) break;
      if (reuse && (other->ends_before(block) || block.ends_before(*other))) continue;
      offset = std::max(offset, other->offset + other->bytes);
    }
    *block.entry = block.offset = offset;
    end = std::max(end, offset + block.bytes);
    placed.insert(std::ranges::upper_bound(placed, offset, {}, &Block::offset), &block);
  }
  return end;
}

}  // namespace

MemoryPlan plan_memory(const Graph& graph, const Ordering& ordering,
                       std::span<const std::size_t> scratch_bytes, bool reuse) {
  MemoryPlan plan{std::vector(graph.values.size(), MemoryPlan::elsewhere),
                  std::vector<std::size_t>(graph.nodes.size())};
  const std::vector<Storage> storage = storage_of(graph);
  std::vector<Block> blocks = blocks_of_values(graph, ordering, storage, plan);
  for (int i = 0; i < std::ssize(scratch_bytes); ++i) {
    blocks.push_back({.bytes = scratch_bytes[i], .entry = &plan.scratch[i]});
    blocks.back().add_user(graph, ordering, i);
  }
  std::erase_if(blocks, [](const Block& block) { return block.bytes == 0; });

  std::ranges::stable_sort(blocks, std::greater(), &Block::bytes);
  for (std::span<Block> rest = blocks; !rest.empty();) {
    const std::size_t count = std::min(rest.size(), blocks_in_a_region);
    plan.bytes = place(rest.first(count), plan.bytes, reuse);
    rest = rest.subspan(count);
  }

  for (std::size_t value = 0; value < storage.size(); ++value) {
    const std::size_t start = plan.values[storage[value].owner];
    if (start != MemoryPlan::elsewhere) plan.values[value] = start + storage[value].offset;
  }
  return plan;
}

}  // namespace convolt
