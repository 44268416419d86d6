#pragma once

#include "session/step/step_spec.hpp"
#include "session/weights/parameter_store.hpp"

namespace convolt {

/// The names under which the graphs below meet the host, besides inputs, fields and outputs.
namespace binding {

inline constexpr const char* losses = ":losses";

// Float32, channels first.
inline std::string output_gradient(std::size_t port = 0) { return gradient_binding(output(port)); }
inline std::string input_gradient(std::size_t port = 0) { return gradient_binding(input(port)); }

}  // namespace binding

inline const std::vector<Segment> whole_step{Segment::forward, Segment::loss, Segment::backward,
                                             Segment::update};

/// Segments: `whole_step`. With `gather`, it takes that slice of a batch through an
/// order; otherwise the examples are the batch. For `window`, see `LoadSettings`.
Graph step_graph(const StepSpec& spec, const ParameterLayout& parameters,
                 const TensorType& examples, std::optional<Slice> gather = {}, bool window = false);

/// A step's parts for a caller's own loop. Segments: forward, loss (if there is one that fits the
/// Module), seed (if the objective allows other losses), backward, input_gradient. With tables also
/// update, since their gradients are this graph's own.
Graph manual_graph(const StepSpec& spec, const Types& examples);

/// Segment: update. It leaves tables alone.
Graph update_graph(const StepSpec& spec, const ParameterLayout& parameters);

}  // namespace convolt
