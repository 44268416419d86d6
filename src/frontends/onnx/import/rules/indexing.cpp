// The operators that take tensors apart and join them.

#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "ir/onnx_graph.hpp"

namespace convolt::onnx {
namespace {

int64_t checked_index(int64_t index, int64_t size) {
  if (index < -size || index >= size) refuse("it has the index {} for an axis of {}", index, size);
  return index < 0 ? index + size : index;
}

OperandList concat(Call& call) {
  const OperandList parts = call.inputs();
  return {concatenated(call.assembler, parts, parts[0].axis(call.get<int64_t>("axis")))};
}

OperandList split_parts(Call& call) {
  const Operand& x = call.input();
  const int64_t axis = x.axis(call.integer("axis", 0));
  const int64_t count = std::ssize(call.node.outputs);
  Ints sizes = call.list("split", 1, 13).value_or(Ints());
  if (sizes.empty()) {
    // From operator set 18 on, the last parts may be smaller.
    const int64_t size = call.opset() < 18 ? x.shape[axis] / count : ceil_div(x.shape[axis], count);
    for (int64_t i = 0; i < count; ++i)
      sizes.push_back(std::clamp<int64_t>(x.shape[axis] - i * size, 0, size));
  }
  if (std::ssize(sizes) != count || call.integer("num_outputs", count) != count)
    refuse("it has {} outputs for another number of parts", count);
  return split(call.assembler, x, axis, sizes);
}

Operand slice_axis(Assembler& assembler, const Operand& x, int64_t axis, int64_t start, int64_t end,
                   int64_t step) {
  const int64_t size = x.shape[axis];
  if (step == 0) refuse("it has a step of 0");
  if (size == 0) return x;
  step = std::clamp(step, -size, size);
  const auto from_start = [&](int64_t place) { return place < 0 ? place + size : place; };
  const int64_t last = step > 0 ? size : size - 1;
  start = std::clamp<int64_t>(from_start(start), 0, last);
  end = std::clamp<int64_t>(from_start(end), step > 0 ? 0 : -1, last);
  const int64_t span = std::max<int64_t>(step > 0 ? end - start : start - end, 0);
  const int64_t count = ceil_div(span, std::abs(step));
  if (step == 1) return sliced(assembler, x, axis, start, count);
  assembler.spend(count);
  Ints places(count);
  for (int64_t i = 0; i < count; ++i) places[i] = start + i * step;
  return picked(assembler, x, axis, places);
}

OperandList slice(Call& call) {
  Operand y = call.input();
  const Ints starts = call.list("starts", 1, 10).value_or(Ints());
  const Ints ends = call.list("ends", 2, 10).value_or(Ints());
  const Ints axes = y.axes(call.list("axes", 3, 10).value_or(range(0, std::ssize(starts))));
  const Ints steps = call.list("steps", 4, 10).value_or(Ints(starts.size(), 1));
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size())
    refuse("its starts, ends, axes and steps aren't equally many");
  for (std::size_t i = 0; i < axes.size(); ++i)
    y = slice_axis(call.assembler, y, axes[i], starts[i], ends[i], steps[i]);
  return {y};
}

/// The entries at `places` along an axis, which then becomes the axes of `shape`.
Operand gathered(Assembler& assembler, const Operand& x, int64_t axis, const Ints& places,
                 const Shape& shape) {
  assembler.spend(std::ssize(places));
  const auto middle = x.shape.begin() + axis;
  return reshaped(assembler, picked(assembler, x, axis, places),
                  joined(joined({x.shape.begin(), middle}, shape), {middle + 1, x.shape.end()}));
}

OperandList gather(Call& call) {
  const Operand& x = call.input();
  const int64_t axis = x.axis(call.integer("axis", 0));
  Ints places = call.constant(1).integers();
  for (int64_t& place : places) place = checked_index(place, x.shape[axis]);
  return {gathered(call.assembler, x, axis, places, call.input(1).shape)};
}

/// A tensor as a list of slices, which tuples of indices pick from.
struct Slices {
  Slices(Assembler& assembler, const Operand& x, const Operand& indices) {
    const int64_t depth = indices.rank() > 0 ? indices.shape.back() : 0;
    if (depth < 1 || depth > x.rank())
      refuse("indices of {} don't fit a tensor of {}", to_string(indices.shape),
             to_string(x.shape));
    const auto middle = x.shape.begin() + depth;
    list = reshaped(assembler, x,
                    with_batch(element_count({x.shape.begin(), middle}), {middle, x.shape.end()}));
    places.resize(indices.size() / depth);
    for (int64_t i = 0; const int64_t index : indices.integers()) {
      int64_t& place = places[i / depth];
      place = place * x.shape[i % depth] + checked_index(index, x.shape[i % depth]);
      ++i;
    }
  }

  Operand list;
  Ints places;
};

OperandList gather_slices(Call& call) {
  if (call.integer("batch_dims", 0) != 0) refuse("'batch_dims' isn't supported");
  const Shape& shape = call.constant(1).shape;
  const Slices slices(call.assembler, call.input(), call.input(1));
  return {
      gathered(call.assembler, slices.list, 0, slices.places, {shape.begin(), shape.end() - 1})};
}

/// Picks each slice from the old ones or from the updates behind them.
OperandList scatter_slices(Call& call) {
  Assembler& assembler = call.assembler;
  call.choice("reduction", {"none"});
  const Slices slices(assembler, call.input(), call.constant(1));
  const int64_t count = slices.list.shape[0];
  const Operand updates =
      reshaped(assembler, call.input(2),
               with_batch(std::ssize(slices.places), without_batch(slices.list.shape)));
  assembler.spend(count);
  Ints places = range(0, count);
  for (int64_t next = count; const int64_t place : slices.places) places[place] = next++;
  const Operand both = concatenated(assembler, {slices.list, updates}, 0);
  return {reshaped(assembler, picked(assembler, both, 0, places), call.input().shape)};
}

const Rules indexing_rules{
    {"Concat", concat}, {"Split", split_parts},      {"Slice", slice},
    {"Gather", gather}, {"GatherND", gather_slices}, {"ScatterND", scatter_slices}};

}  // namespace
}  // namespace convolt::onnx
