#include "passes/pair_products.hpp"

#include <algorithm>

#include "ops/nn/conv.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/product_pair.hpp"
#include "passes/prune.hpp"

namespace convolt {
namespace {

class Pairing {
 public:
  explicit Pairing(Graph& graph) : graph_(graph), maker_(graph.values.size(), nullptr) {
    for (Node& node : graph.nodes) {
      for (const ValueId output : node.outputs) {
        if (output != no_value) maker_[output] = &node;
      }
    }
  }

  void run() {
    for (Node& node : graph_.nodes) {
      if (is_plain_product(&node) && is_product(maker_[node.input()]))
        try_pair(*maker_[node.input()], node);
    }
    std::erase_if(graph_.nodes, [](const Node& node) { return node.op == nullptr; });
  }

 private:
  bool is_product(const Node* node) const {
    if (node == nullptr || node->segment != Segment::forward) return false;
    return node->op == &linear_op ||
           (node->op == &conv_op && Convolution::of(graph_.problem(*node)).is_matrix_product());
  }

  bool is_plain_product(const Node* node) const {
    return is_product(node) && node->input(Weighted::residual) == no_value;
  }

  /// The pair takes the first one's place, where the second's weights have to exist already.
  bool are_weights_ready(const Node& second, const Node& first) const {
    return std::ranges::all_of(std::span(second.inputs).subspan(1), [&](ValueId value) {
      return value == no_value || maker_[value] == nullptr || maker_[value] < &first;
    });
  }

  void try_pair(Node& first, Node& second) {
    // A smaller tensor stays in the cache, and isn't worth each multiprocessor's loading the
    // weights.
    constexpr std::size_t least_bytes = 16 << 20;
    const TensorType wide = graph_.type(first.output());
    ProductPair sizes{.in = graph_.type(first.input()).shape[1],
                      .middle = wide.shape[1],
                      .out = graph_.type(second.output()).shape[1]};
    if (size_of(wide.dtype) != 2 || wide.bytes() < least_bytes ||
        wide.extents().rows() >= 1 << 30 || sizes.middle < 2 * sizes.out || !sizes.fits_on_chip() ||
        !are_weights_ready(second, first)) {
      return;
    }
    const ValueId residual = first.input(Weighted::residual);
    if (Node* shortcut = residual == no_value ? nullptr : maker_[residual];
        shortcut != nullptr && is_plain_product(shortcut) && has_one_reader(graph_, residual) &&
        Activation::of(shortcut->attrs).is_none()) {
      sizes.more_in = graph_.type(shortcut->input()).shape[1];
      if (sizes.fits_on_chip()) {
        first.set_input(ProductPair::residual, no_value);
        take_inputs(first, ProductPair::more_x, *shortcut, Weighted::x);
      }
    }
    first.op = &product_pair_op;
    first.attrs = {Activation::of(first.attrs), NextActivation{Activation::of(second.attrs)}};
    first.outputs = {second.output(),
                     has_one_reader(graph_, first.output()) ? no_value : first.output()};
    maker_[second.output()] = &first;
    take_inputs(first, ProductPair::next_weight, second, Weighted::weight);
  }

  /// Moves those of `product` from its slot `first` to its bias, and drops it.
  static void take_inputs(Node& pair, int slot, Node& product, int first) {
    for (int own = first; own <= Weighted::bias; ++own) pair.set_input(slot++, product.input(own));
    product = {};
  }

  Graph& graph_;
  std::vector<Node*> maker_;
};

}  // namespace

void pair_products(Graph& graph) { Pairing(graph).run(); }

}  // namespace convolt
