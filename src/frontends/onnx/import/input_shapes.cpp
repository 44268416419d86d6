#include "frontends/onnx/import/input_shapes.hpp"

#include <set>

#include "formats/text_encoding.hpp"
#include "frontends/onnx/import/limits.hpp"
#include "frontends/onnx/import/operand.hpp"

namespace convolt::onnx {
namespace {

constexpr int64_t open = ValueInfo::open;

/// As a model file's examples may be.
bool may_be_batch(const Shape& shape) { return shape.size() >= 2 && shape.size() <= 5; }

bool has_channels_last(const Shape& shape) {
  const auto are_colours = [](int64_t size) { return size >= 1 && size <= 4; };
  return shape.size() == 4 && are_colours(shape[3]) && !are_colours(shape[1]);
}

bool is_open_past_batch(const Shape& shape) {
  return !shape.empty() && has(without_batch(shape), open);
}

std::string describe(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape)
    text += (text.empty() ? "" : "x") + (size == open ? "?" : std::to_string(size));
  return text;
}

/// Empty if not even the count of its axes is known.
std::optional<GivenInput> resolved(const ValueInfo& info, const Shape& example,
                                   const InputSizes& sizes) {
  const auto array = sizes.arrays.find(info.name);
  const bool has_array = array != sizes.arrays.end();
  if (!info.shape && !has_array && example.empty()) return {};
  const std::size_t rank = has_array ? array->second.size() : example.size() + 1;
  GivenInput input{info.name, info.shape.value_or(Shape(rank, open))};
  Shape& shape = input.shape;
  input.channels_last = has_channels_last(shape);
  if (!example.empty() && may_be_batch(shape)) {
    if (example.size() + 1 != shape.size()) {
      refuse("the input '{}' is {}, which examples of {} don't fit", printable(info.name),
             describe(shape), to_string(example));
    }
    shape = with_batch(shape[0], input.channels_last ? sizes_of({1, 2, 0}, example) : example);
  }
  for (std::size_t axis = 1; has_array && axis < std::min(rank, shape.size()); ++axis) {
    if (shape[axis] == open) shape[axis] = array->second[axis];
  }
  return input;
}

void check_size(const GivenInput& input) {
  const int64_t size = element_count(without(input.shape, {open}));
  if (size < 1 || size > limits::example_values || input.shape.size() > limits::rank) {
    refuse("the input '{}' is {}; expected 1 to {} values", printable(input.name),
           describe(input.shape), limits::example_values);
  }
}

}  // namespace

std::vector<ValueInfo> inputs_of(const GraphProto& graph) {
  std::set<std::string> known;
  for (const TensorProto& tensor : graph.initializers) known.insert(tensor.name);
  std::vector<ValueInfo> inputs;
  for (const ValueInfo& info : graph.inputs) {
    if (!known.insert(info.name).second) continue;
    if (!is_floating(type_of(info.element).held_as)) {
      refuse(
          "the input '{}' isn't a tensor of floating-point values; export the model for an input "
          "of float32, and without a cast from bytes or integers",
          printable(info.name));
    }
    inputs.push_back(info);
  }
  if (inputs.empty() || inputs.size() > limits::ports)
    refuse("it has {} inputs; expected 1 to {}", inputs.size(), limits::ports);
  return inputs;
}

Shape example_of_first_input(const GraphProto& graph, const InputSizes& sizes) {
  const std::optional<GivenInput> input = resolved(inputs_of(graph)[0], {}, sizes);
  if (!input || is_open_past_batch(input->shape)) return {};
  check_size(*input);
  if (!may_be_batch(input->shape)) return {element_count(without(input->shape, {open}))};
  return input->channels_last ? sizes_of({3, 1, 2}, input->shape) : without_batch(input->shape);
}

std::vector<GivenInput> given_inputs(const GraphProto& graph, const InputSizes& sizes) {
  std::vector<GivenInput> inputs;
  for (const ValueInfo& info : inputs_of(graph)) {
    const std::optional<GivenInput> input =
        resolved(info, inputs.empty() ? sizes.first : Shape(), sizes);
    if (!input || is_open_past_batch(input->shape)) {
      refuse("the file leaves the shape of the input '{}' open{}; {}", printable(info.name),
             input ? ", as " + describe(input->shape) : "",
             inputs.empty() ? "give it, as in --set 'input=[3,224,224]'"
                            : "'convolt run' takes it from an array");
    }
    check_size(inputs.emplace_back(*input));
  }
  return inputs;
}

std::optional<int64_t> common_batch(const std::vector<GivenInput>& inputs) {
  const auto agrees = [&](const GivenInput& input) {
    return may_be_batch(input.shape) && input.shape[0] == inputs[0].shape[0];
  };
  return std::ranges::all_of(inputs, agrees) ? std::optional(inputs[0].shape[0]) : std::nullopt;
}

std::vector<GivenInput> whole_arrays(std::vector<GivenInput> inputs, const InputSizes& sizes) {
  for (GivenInput& input : inputs) {
    if (!has(input.shape, open)) continue;
    const auto array = sizes.arrays.find(input.name);
    if (array == sizes.arrays.end() || array->second.empty()) {
      refuse(
          "the graph doesn't treat the first axis of '{}' as a batch of separate examples, so "
          "only 'convolt run' can use it",
          printable(input.name));
    }
    input.shape[0] = array->second[0];
    check_size(input);
  }
  return inputs;
}

}  // namespace convolt::onnx
