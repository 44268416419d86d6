#pragma once

#include <functional>
#include <map>
#include "convolt/tensor.hpp"
#include "ir/graph.hpp"

namespace convolt {

enum class ParameterRole {
  weight,     ///< Of a product, or a table of embeddings.
  bias,       ///< Of a product.
  scale,      ///< Of a norm, or any other factor on activations.
  shift,      ///< Of a norm, or anything else that is added to activations.
  statistic,  ///< It has no gradient.
};

/// A tensor that a network keeps from step to step. Any number of nodes may read it.
struct ParameterDef {
  std::string name;  ///< Also its binding.
  TensorType type;   ///< As the kernels read it. The master copy is float32.
  ParameterRole role = ParameterRole::weight;
  float low = 0;  ///< It starts uniform between `low` and `high`.
  float high = 0;
  bool is_table = false;           ///< A step reads and changes only a few of its rows.
  std::string layer;               ///< The one that declared it.
  std::function<Tensor()> stored;  ///< Its values, if the model's own file has some.

  bool is_trainable() const { return role != ParameterRole::statistic; }

  /// As a network reads it that computes in `dtype`.
  ParameterDef in_precision(DType dtype) const;
};

/// The array that an imported file declares for an input or an output, which `Network::run` keeps
/// to. It has the same elements as the Module's value.
struct ArrayForm {
  Shape shape;  ///< Of one example; or, without a batch, of the whole array.
  bool has_batch = true;
  bool channels_last = false;  ///< Its last axis is the value's axis 1.
  DType dtype = DType::f32;    ///< Or i64, or u8 for truth values.
};

/// The order of the colours that an input takes.
enum class Colours {
  rgb,
  bgr,
  unknown,  ///< Nor is their scale known, so it takes no pixels.
};

/// A named input or output.
struct Port {
  std::string name;
  ValueId value = no_value;
  /// For an input of indices: how many rows the smallest table has that it indexes. Otherwise 0.
  int64_t index_count = 0;
  Colours colours = Colours::rgb;
  std::optional<ArrayForm> form;
};

/// The nodes that the user knows under one name, for summaries and errors.
struct ModuleLayer {
  std::string name;  ///< Each of its nodes has it as `Node::layer`.
  std::string type;
  std::string origin;  ///< "small.yaml:12".
  ValueIds inputs;
  ValueIds outputs;
  Attrs attrs;  ///< What an objective has to know of it.

  /// "small.yaml:12: layer 'stem' (conv)".
  std::string describe() const;
};

/// A network, whichever front end it came from. A session holds its weights.
///
/// Its graph is that of inference on one example in float32, in which axes are logical and nothing
/// is fused. `lower` turns it into the graph for any batch, mode and precision.
struct Module {
  Graph graph;  ///< Its bound values are the constants, and the parameters in their order.
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<ParameterDef> parameters;
  NamedTensors constants;  ///< By binding. They are float32, and are never trained or saved.
  std::vector<ModuleLayer> layers;
  std::map<std::string, ValueId, std::less<>> names;  ///< Of inputs, outputs, layers and blocks.
  std::map<std::string, std::size_t, std::less<>> layer_places;
  std::string why_untrainable;  ///< Empty for one that can be trained.

  /// For one example.
  Shape shape(ValueId value) const { return without_batch(graph.type(value).shape); }

  /// A batch as the first nodes read it, in a network that computes in `dtype`.
  TensorType input_type(const Port& input, int64_t batch, DType dtype) const;

  /// Throws `ErrorCode::invalid_argument`, suggesting the nearest name.
  ValueId find(std::string_view name) const;

  const ModuleLayer& layer(std::string_view name) const;

  /// The last layer that gives this value.
  const ModuleLayer& layer_giving(ValueId value) const;

  /// The last layer that has a matrix of weights, or null.
  const ModuleLayer* head() const;

  /// Null for an input or a parameter.
  const Node* producer(ValueId value) const;

  ValueIds output_values() const;
};

struct LayerCost {
  int64_t parameters = 0;  ///< The trainable values that it declares.
  int64_t flops = 0;       ///< Forward, for one example.
};

/// By layer.
std::vector<LayerCost> layer_costs(const Module& module);

/// What `OpDef::specialize` works on: a new node, whose outputs have the types that `infer` gave.
struct Specialization {
  Graph& graph;
  Node& node;  ///< Setting its `op` to null makes its input stand for its output.
  bool training;
  DType dtype;  ///< That the network computes in.
};

}  // namespace convolt
