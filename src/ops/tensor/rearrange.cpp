#include "ops/tensor/rearrange.hpp"

#include <algorithm>
#include <numeric>
#include "core/convert.hpp"
#include "ops/definition.hpp"

namespace convolt {
namespace {

void copy(Operands& operands) { std::ranges::copy(operands.input(), operands.output().begin()); }

void permute(Operands& operands) {
  const Problem& problem = operands.problem();
  const TensorType y{DType::f64, problem.output().shape, Layout::channels_first};
  const Ints strides = strides_of(problem.input().with(Layout::channels_first));
  TensorType x = y;
  const Ints order = problem.attrs.get<PermuteSettings>().order;
  for (const int64_t axis : order) x.strides.push_back(strides[axis]);
  convert(operands.input().data(), x, operands.output().data(), y);
}

void convert_gradient(Backprop& backprop) {
  backprop.add(convert_op, {}, {backprop.output_gradient()}, {backprop.gradient_for(0)});
}

void reshape_gradient(Backprop& backprop) {
  const Shape shape = backprop.graph().type(backprop.node().input()).shape;
  backprop.add(reshape_op, ReshapeSettings{without_batch(shape)}, {backprop.output_gradient()},
               {backprop.gradient_for(0)});
}

void permute_gradient(Backprop& backprop) {
  const Ints order = backprop.attrs().get<PermuteSettings>().order;
  Ints back(order.size());
  for (int64_t axis = 0; axis < std::ssize(order); ++axis) back[order[axis]] = axis;
  backprop.add(permute_op, PermuteSettings{back}, {backprop.output_gradient()},
               {backprop.gradient_for(0)});
}

Types infer_reshape(const Problem& problem) {
  const Shape example = problem.attrs.get<ReshapeSettings>().example;
  return {
      problem.input().with(with_batch(problem.input().size() / element_count(example), example))};
}

Types infer_permute(const Problem& problem) {
  const Ints order = problem.attrs.get<PermuteSettings>().order;
  TensorType y = problem.input();
  std::ranges::transform(order, y.shape.begin(),
                         [&](int64_t axis) { return problem.input().shape[axis]; });
  return {y};
}

OnnxNames reshape_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const Shape example = problem.attrs.get<ReshapeSettings>().example;
  return {onnx.add("Reshape", {in[0], onnx.integers(with_batch(-1, example))})};
}

OnnxNames permute_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  return {onnx.add("Transpose", in, {{"perm", problem.attrs.get<PermuteSettings>().order}})};
}

ValueIds reshaped(ModuleBuilder& builder, const Shape& example, const ValueIds& inputs) {
  if (without_batch(builder.type(inputs[0]).shape) == example) return inputs;
  return builder.add_node(reshape_op, ReshapeSettings{example}, inputs);
}

ValueIds build_flatten(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
  return reshaped(builder, {builder.type(inputs[0]).size()}, inputs);
}

ValueIds build_reshape(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  constexpr std::size_t most_axes = 4;
  const TensorType x = builder.type(inputs[0]);
  Shape shape = keys.integers("shape");
  if (shape.size() > most_axes || std::ranges::count(shape, -1) > 1 ||
      std::ranges::count(shape, 0) > 0) {
    fail(ErrorCode::invalid_model,
         "'shape' must be 1 to {} sizes without the batch, of which one may be -1", most_axes);
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = std::max<int64_t>(x.size() / element_count(shape), 1);
  }
  if (element_count(shape) != x.size()) {
    fail(ErrorCode::invalid_model, "its input {} has {} values, which don't fill the shape {}",
         to_string(without_batch(x.shape)), x.size(), to_string(keys.integers("shape")));
  }
  return reshaped(builder, shape, inputs);
}

ValueIds build_permute(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  const Ints& order = keys.integers("order");
  Ints plain(x.rank());
  std::iota(plain.begin(), plain.end(), 0);
  if (!std::ranges::is_permutation(order, plain) || order[0] != 0) {
    fail(ErrorCode::invalid_model,
         "'order' must start with 0, the batch, and then name each of the axes 1 to {} of the "
         "input {} once",
         x.rank() - 1, to_string(without_batch(x.shape)));
  }
  return order == plain ? inputs : builder.add_node(permute_op, PermuteSettings{order}, inputs);
}

const LayerDefs rearrange_layers{{"flatten", {}, build_flatten},
                                 {"reshape", {{"shape", KeyKind::list, {}, -1}}, build_reshape},
                                 {"permute", {{"order", KeyKind::list, {}, 0, 4}}, build_permute}};

}  // namespace

const OpDef reshape_op{.name = "reshape",
                       .reference = copy,
                       .gradient = reshape_gradient,
                       .infer = infer_reshape,
                       .onnx = reshape_to_onnx};
const OpDef permute_op{.name = "permute",
                       .reference = permute,
                       .gradient = permute_gradient,
                       .infer = infer_permute,
                       .onnx = permute_to_onnx};
const OpDef convert_op{"convert", copy, convert_gradient};
const OpDef copy_op{"copy", copy};
const OpDef view_op{"view"};
const OpDef join_op{"join"};

}  // namespace convolt
