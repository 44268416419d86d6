// The layers that a vision transformer has around its blocks. A sequence is channels × tokens here,
// but their parameters are 1 × tokens × channels, as PyTorch's models have them.

#include <cmath>

#include "ops/definition.hpp"
#include "ops/formula/formula.hpp"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/resample.hpp"

namespace convolt {
namespace {

Shape sequence_shape(const ModuleBuilder& builder, ValueId x) {
  Shape shape = without_batch(builder.type(x).shape);
  if (shape.size() != 2) {
    fail(ErrorCode::invalid_model,
         "its input is {}; expected channels and tokens, so put 'reshape: {{shape: [{}, -1]}}' "
         "before it",
         to_string(shape), shape[0]);
  }
  return shape;
}

/// They start uniform, with a deviation of 0.02.
ValueId learned_tokens(ModuleBuilder& builder, int64_t channels, int64_t count) {
  const double bound = 0.02 * std::sqrt(3);
  return builder.add(
      permute_op, PermuteSettings{{0, 2, 1}},
      {builder.parameter({}, ParameterRole::shift, {1, count, channels}, -bound, bound)});
}

ValueIds add_to_each_example(ModuleBuilder& builder, ValueId x, ValueId tokens) {
  return {add_formula(builder, builder.layer_type(), {x, tokens},
                      [](const Terms& in) { return in[0] + in[1]; })};
}

ValueIds build_class_token(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
  const Shape shape = sequence_shape(builder, inputs[0]);
  const ValueId token = add_padding(builder, learned_tokens(builder, shape[0], 1), 0, shape[1]);
  return add_to_each_example(builder, add_padding(builder, inputs[0], 1, 0), token);
}

ValueIds build_position_embedding(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
  const Shape shape = sequence_shape(builder, inputs[0]);
  return add_to_each_example(builder, inputs[0], learned_tokens(builder, shape[0], shape[1]));
}

ValueIds build_first_token(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
  const Shape shape = sequence_shape(builder, inputs[0]);
  const ValueId first = shape[1] == 1
                            ? inputs[0]
                            : builder.add(split_op, SplitSettings{2, {1, shape[1] - 1}}, inputs);
  return builder.add_node(reshape_op, ReshapeSettings{{shape[0]}}, {first});
}

/// The last tokens of the first input, laid out as the positions of the second.
ValueIds build_token_grid(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
  const Shape shape = sequence_shape(builder, inputs[0]);
  Shape grid = without_batch(builder.type(inputs[1]).shape);
  const int64_t patches = element_count(grid) / grid[0];
  if (inputs.size() != 2 || grid.size() < 2 || patches > shape[1]) {
    fail(ErrorCode::invalid_model,
         "expected two inputs: tokens, and a feature map with no more positions than those");
  }
  const ValueId last =
      patches == shape[1]
          ? inputs[0]
          : builder.add_node(split_op, SplitSettings{2, {shape[1] - patches, patches}},
                             {inputs[0]})[1];
  grid[0] = shape[0];
  return builder.add_node(reshape_op, ReshapeSettings{grid}, {last});
}

const LayerDefs token_layers{{.name = "token_grid", .build = build_token_grid, .joins = true},
                             {"first_token", {}, build_first_token},
                             {"class_token", {}, build_class_token},
                             {"position_embedding", {}, build_position_embedding}};

}  // namespace
}  // namespace convolt
