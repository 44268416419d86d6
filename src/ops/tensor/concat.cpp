#include "ops/tensor/concat.hpp"

#include <algorithm>
#include <numeric>
#include "ops/definition.hpp"

namespace convolt {
namespace {

/// Calls `visit(in_part, in_whole)` with the offsets of each element of the part that has `size`
/// entries of `axis` from `first` on.
template <class Visitor>
void for_each_of_part(const Shape& whole, int64_t axis, int64_t first, int64_t size,
                      const Visitor& visit) {
  const int64_t inner = element_count({whole.begin() + axis + 1, whole.end()});
  const int64_t run = size * inner;
  for (int64_t i = 0, end = element_count(whole) / whole[axis] * size; i < end; ++i) {
    visit(i, (i / run * whole[axis] + first) * inner + i % run);
  }
}

void concat(Operands& operands) {
  const Problem& problem = operands.problem();
  const int64_t axis = problem.attrs.get<ConcatSettings>().axis;
  const auto y = operands.output();
  int64_t first = 0;
  for (int slot = 0; slot < std::ssize(problem.inputs); ++slot) {
    const int64_t size = problem.input(slot).shape[axis];
    const auto x = operands.input(slot);
    for_each_of_part(problem.output().shape, axis, first, size,
                     [&](int64_t from, int64_t to) { y[to] = x[from]; });
    first += size;
  }
}

void take_part(Operands& operands, int slot, int64_t axis, int64_t first) {
  const auto x = operands.input();
  const auto y = operands.output(slot);
  if (y.empty()) return;
  for_each_of_part(operands.problem().input().shape, axis, first,
                   operands.problem().output(slot).shape[axis],
                   [&](int64_t to, int64_t from) { y[to] = x[from]; });
}

void split(Operands& operands) {
  const auto [axis, sizes] = operands.attrs().get<SplitSettings>();
  int64_t first = 0;
  for (int slot = 0; slot < std::ssize(sizes); first += sizes[slot++])
    take_part(operands, slot, axis, first);
}

void slice(Operands& operands) {
  take_part(operands, 0, 1, operands.attrs().get<SliceSettings>().first);
}

void zeros(Operands& operands) { std::ranges::fill(operands.output(), 0); }

void concat_gradient(Backprop& backprop) {
  SplitSettings parts{backprop.attrs().get<ConcatSettings>().axis};
  ValueIds gradients;
  for (const ValueId input : backprop.node().inputs) {
    parts.sizes.push_back(backprop.graph().type(input).shape[parts.axis]);
    gradients.push_back(backprop.gradient_for(static_cast<int>(gradients.size())));
  }
  backprop.add(split_op, parts, {backprop.output_gradient()}, gradients);
}

void split_gradient(Backprop& backprop) {
  ValueIds parts;
  for (const ValueId output : backprop.node().outputs) {
    ValueId& part = parts.emplace_back(backprop.output_gradient(static_cast<int>(parts.size())));
    if (part != no_value) continue;
    part = backprop.temporary_like(output);
    backprop.add(zeros_op, {}, {}, {part});
  }
  backprop.add(concat_op, ConcatSettings{backprop.attrs().get<SplitSettings>().axis}, parts,
               {backprop.gradient_for(0)});
}

Types infer_concat(const Problem& problem) {
  const int64_t axis = problem.attrs.get<ConcatSettings>().axis;
  TensorType whole = problem.input();
  for (const TensorType& part : std::span(problem.inputs).subspan(1))
    whole.shape[axis] += part.shape[axis];
  return {whole};
}

Types infer_split(const Problem& problem) {
  const auto [axis, sizes] = problem.attrs.get<SplitSettings>();
  Types parts(sizes.size(), problem.input());
  for (std::size_t i = 0; i < sizes.size(); ++i) parts[i].shape[axis] = sizes[i];
  return parts;
}

OnnxNames concat_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  return {onnx.add("Concat", in, {{"axis", problem.attrs.get<ConcatSettings>().axis}})};
}

OnnxNames split_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const auto [axis, sizes] = problem.attrs.get<SplitSettings>();
  return onnx.add_with_outputs(sizes.size(), "Split", {in[0], onnx.integers(sizes)},
                               {{"axis", axis}});
}

/// The key "axis", counted from the batch or from the end.
int64_t checked_axis(const Keys& keys, const TensorType& x) {
  const int64_t given = keys.integer("axis");
  const int64_t axis = given < 0 ? given + x.rank() : given;
  if (axis < 1 || axis >= x.rank()) {
    fail(ErrorCode::invalid_model,
         "'axis' is {}; expected 1 to {} for the input {}, since 0 is the batch", given,
         x.rank() - 1, to_string(without_batch(x.shape)));
  }
  return axis;
}

ValueIds build_concat(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType first = builder.type(inputs[0]);
  const int64_t axis = checked_axis(keys, first);
  for (const ValueId input : inputs) {
    const Shape shape = builder.type(input).shape;
    Shape expected = first.shape;
    if (shape.size() == expected.size()) expected[axis] = shape[axis];
    if (shape == expected) continue;
    const auto is_near = [](int64_t a, int64_t b) { return std::abs(a - b) <= 1; };
    const bool was_halved = shape.size() > 2 && std::ranges::equal(shape, expected, is_near);
    fail(ErrorCode::invalid_model, "it reads {} and {}; expected shapes that differ only in {}{}",
         to_string(without_batch(first.shape)), to_string(without_batch(shape)),
         axis == 1 ? "their channels" : fmt::format("axis {}", axis),
         was_halved ? ". If an odd size was halved on the way, make the input's sides multiples of "
                      "the network's whole stride, such as 16 or 32"
                    : "");
  }
  return builder.add_node(concat_op, ConcatSettings{axis}, inputs);
}

int64_t count_parts(const Keys& keys) {
  if (keys.has("sizes") == keys.has("parts")) {
    fail(ErrorCode::invalid_model, "split needs either 'sizes' or 'parts'");
  }
  return keys.has("sizes") ? std::ssize(keys.integers("sizes")) : keys.integer("parts");
}

ValueIds build_split(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  const int64_t axis = checked_axis(keys, x);
  const int64_t size = x.shape[axis];
  const int64_t count = count_parts(keys);
  const Ints sizes = keys.has("sizes") ? keys.integers("sizes") : Ints(count, size / count);
  if (const int64_t total = std::reduce(sizes.begin(), sizes.end()); total != size) {
    fail(ErrorCode::invalid_model, "axis {} of its input {} has the size {}, but {}", axis,
         to_string(without_batch(x.shape)), size,
         keys.has("sizes")
             ? fmt::format("the 'sizes' add up to {}", total)
             : fmt::format("{} equal parts don't make that; give their 'sizes'", count));
  }
  return builder.add_node(split_op, SplitSettings{axis, sizes}, inputs);
}

const Key axis_key{"axis", KeyKind::integer, int64_t{1}, -4, 4};

const LayerDefs concat_layers{
    {.name = "concat", .keys = {axis_key}, .build = build_concat, .joins = true},
    {.name = "split",
     .keys = {{.name = "sizes", .kind = KeyKind::list, .min = 1, .optional = true},
              {.name = "parts", .kind = KeyKind::integer, .min = 1, .max = 256, .optional = true},
              axis_key},
     .build = build_split,
     .count_outputs = count_parts}};

}  // namespace

const OpDef concat_op{.name = "concat",
                      .reference = concat,
                      .gradient = concat_gradient,
                      .infer = infer_concat,
                      .onnx = concat_to_onnx};
const OpDef split_op{.name = "split",
                     .reference = split,
                     .gradient = split_gradient,
                     .infer = infer_split,
                     .onnx = split_to_onnx,
                     .has_several_results = true};
const OpDef slice_op{"slice", slice};
const OpDef zeros_op{"zeros", zeros};

}  // namespace convolt
