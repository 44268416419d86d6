#pragma once

#include <string>
#include <vector>

#include "ir/problem.hpp"

namespace convolt {

/// A value's place in its graph.
using ValueId = int;

using ValueIds = std::vector<ValueId>;

/// An optional operand that is left out.
inline constexpr ValueId no_value = -1;

/// A tensor that nodes read and write.
struct Value {
  TensorType type;
  /// Empty for a temporary, whose memory is reused. Otherwise the name under which its memory is
  /// found from outside: a parameter, its gradient, the program's input. Every name but a
  /// parameter's has a colon in it, so that no model can take it.
  std::string binding;

  bool is_bound() const { return !binding.empty(); }
};

/// The parts of a program that can run by themselves, in the order in which they run.
enum class Segment {
  setup,  ///< Derives constants from the weights. Runs again whenever they have changed.
  forward,
  loss,  ///< Starts the backward pass from labels.
  seed,  ///< Starts it from the caller's own gradient, in the place of `loss`.
  backward,
  input_gradient,  ///< What only the gradient of the input needs.
  update,
};

struct Node {
  const OpDef* op = nullptr;
  Attrs attrs;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;  ///< A bound value may be both: it is updated in place.
  Segment segment = Segment::forward;
  std::string layer;  ///< The layer that it stems from, if any.
  int stream = 0;     ///< The stream that it runs on.

  ValueId input(int slot = 0) const { return slot < std::ssize(inputs) ? inputs[slot] : no_value; }
  ValueId output(int slot = 0) const {
    return slot < std::ssize(outputs) ? outputs[slot] : no_value;
  }
  void set_input(int slot, ValueId value);
  void set_output(int slot, ValueId value);
};

/// The binding of a trainable parameter's gradient.
inline std::string gradient_binding(const std::string& name) { return name + ":gradient"; }

/// The binding of a running statistic as training changes it, until the update commits it.
inline std::string pending_binding(const std::string& name) { return name + ":pending"; }

/// Nodes in an order in which they can run, sorted by segment.
struct Graph {
  std::vector<Value> values;
  std::vector<Node> nodes;

  ValueId add_value(TensorType type, std::string binding = {});

  /// The value with this binding, which is added if there is none yet.
  ValueId bound(const std::string& binding, const TensorType& type);

  /// Not `present()` for `no_value`. A copy, since adding a value moves the others.
  TensorType type(ValueId value) const;

  /// Gives the node new temporaries as its outputs, of the types that its operator infers.
  void infer_outputs(Node& node);

  Problem problem(const Node& node) const;
};

/// A line for each node, for tests and debugging.
std::string to_string(const Graph& graph);

}  // namespace convolt
