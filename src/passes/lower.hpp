#pragma once

#include <set>
#include "ir/module.hpp"

namespace convolt {

struct LowerOptions {
  bool training = false;
  DType dtype = DType::f32;  ///< That the network computes in.
  /// The layers whose statistics stay as they are. Their nodes run in training as in inference.
  std::set<std::string> fixed;
};

/// Adds the Module's nodes to `graph`, for a batch in these `inputs`. Returns, for each of the
/// Module's values, that of `graph`. An error names the layer and its origin.
ValueIds lower(Graph& graph, const Module& module, const ValueIds& inputs,
               const LowerOptions& options);

/// The entries of what `lower` returned for some of the Module's values.
ValueIds lowered_values(const ValueIds& lowered, const ValueIds& values);

/// Whether a training step can run at this batch size: batch norm needs more than one value in
/// each channel.
bool can_train_at(const Module& module, int64_t batch);

}  // namespace convolt
