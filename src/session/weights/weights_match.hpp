#pragma once

#include <set>

#include "convolt/network.hpp"
#include "formats/safetensors.hpp"
#include "ir/module.hpp"

namespace convolt {

/// Pairs the tensors of a file with a model's parameters.
class WeightsMatcher {
 public:
  /// Drops a wrapper's prefix from the names, and sums colour filters for a grey input.
  WeightsMatcher(const Module& module, TensorArchive archive);

  /// A line for each way in which the file differs from the model; empty if it doesn't.
  std::string differences() const { return differences(false); }

  /// The same for what lies outside the head.
  std::string differences_in_body() const { return differences(true); }

  bool fits_any_layer() const;

  /// The layers that keep their values: those that don't fit, and with `fresh_head` the head from
  /// the first of those on, or else from its last matrix of weights on.
  WeightsMatch match(bool fresh_head) const;

  /// The tensors for all other layers, by their parameters' names.
  std::map<std::string, Tensor> tensors_for(const WeightsMatch& match) const;

 private:
  struct LayerWeights {
    std::string name;
    std::vector<ParameterDef> parameters;
  };

  std::string differences(bool body_only) const;
  std::vector<std::string> unexpected() const;
  bool belongs_to_body(const std::string& tensor) const;
  bool fits(const LayerWeights& layer) const;
  void drop_prefix();

  std::vector<LayerWeights> layers_;  ///< Those that have parameters.
  std::set<std::string> names_;       ///< Of all parameters.
  std::size_t head_ = 0;              ///< Where it starts in `layers_`.
  std::size_t last_matrix_ = 0;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace convolt
