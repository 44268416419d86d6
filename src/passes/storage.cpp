#include "passes/storage.hpp"

#include "ops/tensor/rearrange.hpp"

namespace convolt {

std::vector<Storage> storage_of(const Graph& graph) {
  std::vector<Storage> storage(graph.values.size());
  for (ValueId value = 0; value < std::ssize(storage); ++value) storage[value].owner = value;
  const auto place = [&](ValueId part, ValueId whole, int64_t offset) {
    storage[part] = {storage[whole].owner,
                     storage[whole].offset + offset * size_of(graph.values[part].type.dtype)};
  };
  // A join's output may be a part of a later join. No part is the output of a view.
  for (int64_t at = std::ssize(graph.nodes) - 1; at >= 0; --at) {
    const Node* node = &graph.nodes[at];
    if (node->op != &join_op) continue;
    const Ints offsets = node->attrs.get<ViewOffsets>().values;
    for (std::size_t i = 0; i < offsets.size(); ++i)
      place(node->inputs[i], node->output(), offsets[i]);
  }
  for (const Node& node : graph.nodes) {
    if (node.op == &view_op)
      place(node.output(), node.input(), node.attrs.get<ViewOffsets>().values[0]);
  }
  return storage;
}

}  // namespace convolt
