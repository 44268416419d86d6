#pragma once

#include "ir/graph.hpp"
#include "ir/layer.hpp"

namespace convolt {

/// What a layer's `build` adds its parameters and nodes through. Errors thrown from `build` get
/// the layer's name and origin put before them.
class LayerBuilder {
 public:
  LayerBuilder(Graph& graph, std::vector<ParameterDef>& parameters, std::string name, int index,
               bool training, DType dtype);

  bool training() const { return training_; }

  /// The type that the network computes in.
  DType dtype() const { return dtype_; }

  /// The layer's place in the model, which keeps its random numbers apart from other layers'.
  int index() const { return index_; }

  Graph& graph() { return graph_; }
  TensorType type(ValueId value) const { return graph_.type(value); }

  /// A trainable parameter, LAYER.`name`, that starts uniform between `low` and `high`.
  ValueId parameter(std::string_view name, const TensorType& type, double low, double high);

  /// A running statistic. In training this is its pending copy, to be updated in place.
  ValueId statistic(std::string_view name, const TensorType& type, double initial);

  /// Adds a node with a new temporary as its first output, and returns that.
  ValueId add(const OpDef& op, Attrs attrs, std::vector<ValueId> inputs, TensorType output,
              const std::vector<ValueId>& more_outputs = {});

 private:
  Graph& graph_;
  std::vector<ParameterDef>& parameters_;
  std::string name_;
  int index_;
  bool training_;
  DType dtype_;
};

}  // namespace convolt
