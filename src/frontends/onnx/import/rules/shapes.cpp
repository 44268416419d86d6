// The operators that change a tensor's shape or the order of its axes.

#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/limits.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "ir/onnx_graph.hpp"

namespace convolt::onnx {
namespace {

/// PyTorch's older exporter reaches equal parameters through it, so each gets a name of its own.
OperandList identity(Call& call) {
  Operand y = call.input();
  if (!y.source.empty()) y.source = call.node.outputs[0];
  return {y};
}

OperandList reshape(Call& call) {
  const Operand& x = call.input();
  const std::optional<Ints> given = call.list("shape", 1, 5);
  if (!given) refuse("it has no shape");
  Shape shape = *given;
  const bool keeps_zeros = call.flag("allowzero");
  if (const Batched* own = call.baked_batch(1)) return {reshaped(call.assembler, x, own->example)};
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !keeps_zeros) shape[axis] = x.shape[x.axis(axis)];
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = x.size() / std::max<int64_t>(element_count(shape), 1);
  }
  return {reshaped(call.assembler, x, shape)};
}

OperandList flatten(Call& call) {
  const Operand& x = call.input();
  const int64_t given = call.integer("axis", 1);
  const auto middle = x.shape.begin() + (given == x.rank() ? given : x.axis(given));
  return {
      reshaped(call.assembler, x,
               {element_count({x.shape.begin(), middle}), element_count({middle, x.shape.end()})})};
}

OperandList squeeze(Call& call) {
  const Operand& x = call.input();
  const std::optional<Ints> axes = call.list("axes", 1, 13);
  const Ints all = range(0, x.rank());
  const Ints kept =
      axes && !axes->empty() ? without(all, x.axes(*axes)) : proper_axes(all, x.shape);
  const Batched* own = call.baked_batch(1);
  return {reshaped(call.assembler, x, own != nullptr ? own->example : sizes_of(kept, x.shape))};
}

OperandList unsqueeze(Call& call) {
  const Operand& x = call.input();
  const Ints given = call.list("axes", 1, 13).value_or(Ints());
  if (given.size() > limits::rank) refuse("it gives a tensor more than {} axes", limits::rank);
  Shape shape(x.rank() + given.size(), 1);
  const Ints kept = without(range(0, std::ssize(shape)), Operand{shape}.axes(given));
  for (int axis = 0; axis < x.rank(); ++axis) shape[kept[axis]] = x.shape[axis];
  return {reshaped(call.assembler, x, shape)};
}

OperandList transpose(Call& call) {
  const Operand& x = call.input();
  const Ints all = range(0, x.rank());
  const Ints order =
      call.has("perm") ? x.axes(call.get<Ints>("perm")) : Ints(all.rbegin(), all.rend());
  if (order.size() != all.size()) refuse("'perm' doesn't name each axis of {}", to_string(x.shape));
  return {transposed(call.assembler, x, order)};
}

OperandList expand(Call& call) {
  const Shape shape = call.constant(1).integers();
  element_count(shape);  // Refuses a negative size.
  const Batched* own = call.baked_batch(1);
  return {expanded(call.assembler, call.input(), own != nullptr ? own->example : shape)};
}

/// One axis at a time, so that no tensor has more than one axis too many.
OperandList tile(Call& call) {
  Assembler& assembler = call.assembler;
  Operand y = call.input();
  const Ints repeats = call.constant(1).integers();
  if (std::ssize(repeats) != y.rank())
    refuse("it doesn't repeat each axis of {}", to_string(y.shape));
  for (int axis = 0; axis < y.rank(); ++axis) {
    Shape whole = y.shape;
    whole[axis] = element_count({whole[axis], repeats[axis]});
    if (whole == y.shape) continue;
    Shape parts = y.shape;
    const auto count = parts.insert(parts.begin() + axis, 1);
    y = reshaped(assembler, y, parts);
    *count = repeats[axis];
    y = reshaped(assembler, expanded(assembler, y, parts), whole);
  }
  return {y};
}

/// What DepthToSpace and SpaceToDepth have in common.
struct Blocks {
  explicit Blocks(Call& call)
      : x(call.input()),
        size(call.get<int64_t>("blocksize")),
        has_channels_first(call.choice("mode", {"DCR", "CRD"}) == "CRD") {
    if (x.rank() != 4 || size < 1 || size > limits::window_size)
      refuse("it can't take {} in blocks of {}", to_string(x.shape), size);
  }

  OperandList moved(Assembler& assembler, const Shape& parts, const Ints& order,
                    const Shape& result) const {
    return {
        reshaped(assembler, transposed(assembler, reshaped(assembler, x, parts), order), result)};
  }

  const Operand& x;
  int64_t size;
  bool has_channels_first;  ///< Before the place in a block, among the channels of the deep tensor.
};

OperandList depth_to_space(Call& call) {
  const Blocks blocks(call);
  const int64_t b = blocks.size;
  const int64_t n = blocks.x.shape[0], c = blocks.x.shape[1] / (b * b);
  const int64_t h = blocks.x.shape[2], w = blocks.x.shape[3];
  const Shape result{n, c, element_count({h, b}), element_count({w, b})};
  if (blocks.has_channels_first)
    return blocks.moved(call.assembler, {n, c, b, b, h, w}, {0, 1, 4, 2, 5, 3}, result);
  return blocks.moved(call.assembler, {n, b, b, c, h, w}, {0, 3, 4, 1, 5, 2}, result);
}

OperandList space_to_depth(Call& call) {
  const Blocks blocks(call);
  const int64_t b = blocks.size;
  const int64_t n = blocks.x.shape[0], c = blocks.x.shape[1];
  const int64_t h = blocks.x.shape[2] / b, w = blocks.x.shape[3] / b;
  return blocks.moved(call.assembler, {n, c, h, b, w, b},
                      blocks.has_channels_first ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4},
                      {n, element_count({c, b, b}), h, w});
}

const Rules shape_rules{{"Identity", identity},
                        {"Reshape", reshape},
                        {"Flatten", flatten},
                        {"Squeeze", squeeze},
                        {"Unsqueeze", unsqueeze},
                        {"Transpose", transpose},
                        {"Expand", expand},
                        {"Tile", tile},
                        {"DepthToSpace", depth_to_space},
                        {"SpaceToDepth", space_to_depth}};

}  // namespace
}  // namespace convolt::onnx
