#pragma once

#include "ir/layer.hpp"
#include "ir/module.hpp"

namespace convolt {

/// Makes a Module. A front end adds inputs, layers and outputs in that order, and each layer's
/// `build` adds its parameters and nodes.
class ModuleBuilder {
 public:
  /// `shape` is that of one example.
  ValueId add_input(const std::string& name, const Shape& shape, bool is_indices = false);

  /// A use of a kind of layer.
  struct LayerUse {
    const LayerDef* def = nullptr;
    Keys keys;
    std::string name;  ///< Unique; what its parameters' names start with.
    std::string origin;
    std::string shares;  ///< An earlier layer whose parameters it reads, instead of having its own.
  };

  /// Returns the layer's outputs. An error names the layer and its origin.
  ValueIds add_layer(const LayerUse& use, const ValueIds& inputs);

  /// Lets `Module::find` know the value under this name too.
  void name(const std::string& name, ValueId value) { module_.names[name] = value; }

  void add_output(const std::string& name, ValueId value) {
    module_.outputs.push_back({name, value});
  }

  Module take() { return std::move(module_); }

  // For a front end whose layers are no `LayerDef`s, and whose file has their weights.

  /// Further nodes and parameters belong to it. `settle_module` finds its inputs and outputs.
  void begin_layer(const std::string& name, const std::string& type, const std::string& origin);

  /// `name` is whole and unique, and has no ':' or '#'.
  ValueId stored_parameter(const std::string& name, ParameterRole role, const Shape& shape,
                           std::function<Tensor()> values);

  ValueId constant(const Tensor& values);

  /// As far as it is built.
  const Module& module() const { return module_; }

  // For a layer's `build`.

  TensorType type(ValueId value) const { return module_.graph.type(value); }

  /// The layer's place in the model, which keeps its random numbers apart from other layers'.
  int64_t site() const { return std::ssize(module_.layers) - 1; }

  const std::string& layer_type() const { return module_.layers.back().type; }

  /// The parameter LAYER.`name`, which starts uniform between `low` and `high`. Without a `name` it
  /// is called as its layer is, like a bare tensor among PyTorch's modules.
  ValueId parameter(std::string_view name, ParameterRole role, const Shape& shape, double low,
                    double high, bool is_table = false);

  /// Adds a node whose outputs have the types that its operator infers.
  ValueIds add_node(const OpDef& op, Attrs attrs, ValueIds inputs);

  /// The same for a node with one output.
  ValueId add(const OpDef& op, Attrs attrs, ValueIds inputs) {
    return add_node(op, std::move(attrs), std::move(inputs))[0];
  }

  /// Says that an input of the Module picks among so many rows.
  void limit_indices(ValueId input, int64_t count);

  /// Sets the layer's `attrs`.
  void annotate(Attrs attrs) { module_.layers.back().attrs = std::move(attrs); }

 private:
  ValueId shared_parameter(const std::string& name, const Shape& shape, bool is_table) const;

  Module module_;
  std::map<std::string, ValueId> parameters_;
  std::string shares_;  ///< Of the layer that is being built.
};

}  // namespace convolt
