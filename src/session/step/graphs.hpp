#pragma once

#include "runtime/parameter_store.hpp"
#include "session/blueprint.hpp"

namespace convolt {

/// The names under which the graphs below meet the host.
namespace binding {
inline constexpr const char* examples = "examples";
inline constexpr const char* labels = "labels";  ///< Or the targets: f32, channels first.
inline constexpr const char* class_weights = "class_weights";
inline constexpr const char* order = "order";
inline constexpr const char* normalization = "normalization";
inline constexpr const char* losses = "losses";
inline constexpr const char* output = "output";  ///< This and the next two are f32, channels first.
inline constexpr const char* output_gradient = "output_gradient";
inline constexpr const char* input_gradient = "input_gradient";
}  // namespace binding

inline const std::vector<Segment> whole_step{Segment::forward, Segment::loss, Segment::backward,
                                             Segment::update};

/// Segments: setup, forward. The output is that of the layer with this index, with a row for
/// each view of each example.
Graph inference_graph(const Blueprint& blueprint, const TensorType& examples, int layer,
                      const TestAugmentation& views = {});

/// Segments: setup, forward. It also takes labels, and the output is their `RankLabel`.
Graph tally_graph(const Blueprint& blueprint, const TensorType& examples);

/// Segments: `whole_step`. With `gather`, it takes so many of the examples at a time through an
/// order; otherwise the examples are the batch. For `window`, see `load_batch_op`.
Graph step_graph(const Blueprint& blueprint, const ParameterLayout& parameters,
                 const TensorType& examples, std::optional<int64_t> gather = {},
                 bool window = false);

/// A step's parts for a caller's own loop. Segments: forward, loss (if the recipe's fits the
/// output), seed (unless the head is `nce`), backward, input_gradient (unless the input is
/// indices). With tables also update, since their gradients are this graph's own.
Graph manual_graph(const Blueprint& blueprint, const TensorType& examples);

/// Segment: update. It leaves tables alone.
Graph update_graph(const Blueprint& blueprint, const ParameterLayout& parameters);

}  // namespace convolt
