#pragma once

#include "formats/onnx/proto.hpp"

// The shapes of a graph's inputs, from the file and from what the user gives.

namespace convolt::onnx {

/// What fills in the sizes that a file leaves open.
struct InputSizes {
  Shape first;  ///< One example of the first input, channels first. It also overrides fixed sizes.
  std::map<std::string, Shape> arrays;  ///< Whole arrays, by the names of their inputs.

  bool operator==(const InputSizes&) const = default;
};

struct GivenInput {
  std::string name;
  Shape shape;  ///< Only its first size may be open.
  bool channels_last = false;
};

/// The graph's inputs, without those that are weights. Refuses any that aren't tensors of floats.
std::vector<ValueInfo> inputs_of(const GraphProto& graph);

/// What a model file would have as its `input`. Empty if some of that is open.
Shape example_of_first_input(const GraphProto& graph, const InputSizes& sizes = {});

/// Refuses if any size but a first one stays open.
std::vector<GivenInput> given_inputs(const GraphProto& graph, const InputSizes& sizes);

/// The first size of the inputs, if all have the same and might be batches.
std::optional<std::int64_t> common_batch(const std::vector<GivenInput>& inputs);

/// With their first sizes too. Refuses if one is open, and there is no array to take it from.
std::vector<GivenInput> whole_arrays(std::vector<GivenInput> inputs, const InputSizes& sizes);

}  // namespace convolt::onnx
