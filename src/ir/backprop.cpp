#include "ir/backprop.hpp"

#include <algorithm>

namespace convolt {

Backprop::Backprop(Graph& graph, Node node, ValueIds output_gradients, std::vector<bool> wanted)
    : graph_(graph),
      node_(std::move(node)),
      output_gradients_(std::move(output_gradients)),
      wanted_(std::move(wanted)),
      gradients_(node_.inputs.size(), no_value) {}

ValueId Backprop::gradient_for(int slot) {
  if (!wants(slot)) return no_value;
  return gradients_[slot] = temporary_like(node_.input(slot));
}

void Backprop::pass_on(int slot, ValueId gradient) {
  if (wants(slot)) gradients_[slot] = gradient;
}

void Backprop::add(const OpDef& op, Attrs attrs, std::vector<ValueId> inputs,
                   std::vector<ValueId> outputs) {
  if (std::count(outputs.begin(), outputs.end(), no_value) == std::ssize(outputs)) return;
  graph_.nodes.push_back({&op, std::move(attrs), std::move(inputs), std::move(outputs),
                          Segment::backward, node_.layer});
}

}  // namespace convolt
