#include "frontends/onnx/import/movement.hpp"

#include <numeric>

#include "frontends/onnx/import/limits.hpp"
#include "ir/onnx_graph.hpp"
#include "ops/formula/reshaping.hpp"
#include "ops/tensor/concat.hpp"

namespace convolt::onnx {
namespace {

Shape with_size(Shape shape, int64_t axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

Ints all_proper_axes(const Shape& shape) { return proper_axes(range(0, std::ssize(shape)), shape); }

/// The same elements with axis i called `names[i]`, or dropped if that is negative.
Operand renamed(Operand x, const Ints& names, const Shape& shape) {
  x.shape = shape;
  x.order = sizes_of(x.order, names);
  x.natural = x.natural.renamed(names);
  return x;
}

/// One in which the reshaped elements lie as they do now; or else as a copy would lay them.
Placement natural_after_reshape(const Operand& x, const Shape& shape) {
  StridedView view{.shape = x.shape, .strides = Ints(x.rank(), 1)};
  const Ints memory = x.natural.memory_order();
  for (int64_t step = 1, i = std::ssize(memory) - 1; i >= 0; step *= x.shape[memory[i--]])
    view.strides[memory[i]] = step;
  Ints axes = all_proper_axes(shape);
  if (const std::optional<StridedView> same = view.reshaped(shape))
    std::ranges::sort(axes, std::greater(), [&](int64_t axis) { return same->strides[axis]; });
  return Placement::in_order(axes);
}

/// One that has `axis` alone in a group other than the batch's. `whole` is the largest shape.
Placement along(const Operand& x, int64_t axis, const Shape& whole) {
  if (x.natural.lone_group(axis, whole) > 0 && x.natural.covers(whole)) return x.natural;
  return x.separated(with_size(whole, axis, 2));
}

/// One that has each of up to three axes alone in a group of positions.
Placement with_positions(const Operand& x, const Ints& axes) {
  const auto is_position = [&](int64_t axis) { return x.natural.lone_group(axis, x.shape) > 1; };
  const auto holds_one = [&](const Ints& group) {
    return without(group, axes).size() + 1 >= group.size();
  };
  if (x.natural.groups.size() <= 5 && std::ranges::all_of(axes, is_position) &&
      std::ranges::all_of(x.natural.groups, holds_one)) {
    return x.natural;
  }
  Placement placement{{{}, without(x.natural.memory_order(), axes)}};
  for (const int64_t axis : axes) placement.groups.push_back({axis});
  return placement;
}

Operand constant_slice(Assembler& assembler, const Operand& x, int64_t axis, int64_t first,
                       int64_t count) {
  const Shape shape = with_size(x.shape, axis, count);
  assembler.spend(element_count(shape));
  Tensor values(shape, x.values.dtype());
  const int64_t rows = element_count({shape.begin(), shape.begin() + axis});
  const auto entry = static_cast<int64_t>(values.bytes()) / rows / count;
  for (int64_t row = 0; row < rows; ++row) {
    std::copy_n(static_cast<const char*>(x.values.data()) + (row * x.shape[axis] + first) * entry,
                count * entry, static_cast<char*>(values.data()) + row * count * entry);
  }
  Operand part = Operand::constant(values, x.kind);
  part.source = x.source;
  part.source_shape = shape;
  return part;
}

}  // namespace

Operand empty(const Shape& shape, Kind kind) {
  return Operand::constant(Tensor(shape, kind == Kind::floating ? DType::f32 : DType::i64), kind);
}

const Operand& leading(const OperandList& operands) {
  return *std::ranges::max_element(
      operands, {}, [](const Operand& x) { return std::pair(!x.is_constant(), x.size()); });
}

Operand transposed(Assembler& assembler, const Operand& x, const Ints& order) {
  const Shape shape = sizes_of(order, x.shape);
  if (!x.is_constant()) {
    Ints names(order.size());
    for (int64_t axis = 0; axis < x.rank(); ++axis) names[order[axis]] = axis;
    return renamed(x, names, shape);
  }
  if (std::ranges::is_sorted(proper_axes(order, x.shape))) return reshaped(assembler, x, shape);
  assembler.spend(x.size());
  Operand y = Operand::constant(transposed_values(x.values, order), x.kind);
  y.source = x.source;
  y.source_shape = shape;
  return y;
}

Operand reshaped(Assembler& assembler, const Operand& x, const Shape& shape) {
  if (shape.size() > limits::rank) refuse("it gives a tensor more than {} axes", limits::rank);
  if (element_count(shape) != x.size())
    refuse("a tensor of {} doesn't fill the shape {}", to_string(x.shape), to_string(shape));
  if (shape == x.shape) return x;
  if (x.is_constant()) {
    Operand y = Operand::constant(x.values.reshape(shape), x.kind);
    y.source = x.source;
    y.source_shape = x.source_shape;
    return y;
  }
  const Ints from = all_proper_axes(x.shape);
  const Ints to = all_proper_axes(shape);
  if (sizes_of(from, x.shape) == sizes_of(to, shape)) {
    Ints names(x.rank(), -1);
    for (std::size_t i = 0; i < from.size(); ++i) names[from[i]] = to[i];
    return renamed(x, names, shape);
  }
  if (x.order == from && assembler.type(x.value).shape == shape)
    return Operand::computed(x.value, shape, Placement::plain(static_cast<int>(shape.size())),
                             x.kind);
  Placement in_rows{{{}}};
  for (const int64_t axis : from) in_rows.groups.push_back({axis});
  return {shape, x.kind, x.order == from ? x.value : assembler.place(x, in_rows), to,
          natural_after_reshape(x, shape)};
}

Operand with_rank(Assembler& assembler, const Operand& x, int rank) {
  return reshaped(assembler, x, joined(Shape(std::max(rank - x.rank(), 0), 1), x.shape));
}

Operand expanded(Assembler& assembler, const Operand& x, const Shape& shape) {
  const Shape whole = broadcast(x.shape, shape);
  Operand small = with_rank(assembler, x, static_cast<int>(whole.size()));
  if (whole == small.shape) return small;
  if (element_count(whole) == 0) return empty(whole, x.kind);
  const Placement placement = small.separated(whole);
  Operand y = assembler.apply(expand_op,
                              {repetition(), ResultShape{without_batch(placement.shape_of(whole))}},
                              {small}, placement, whole);
  if (x.size() > 1) y.source = x.source;
  y.source_shape = whole;
  return y;
}

OperandList split(Assembler& assembler, const Operand& x, int64_t axis, const Ints& sizes) {
  const auto fits = [&](int64_t size) { return size >= 0 && size <= x.shape[axis]; };
  if (!std::ranges::all_of(sizes, fits) || std::reduce(sizes.begin(), sizes.end()) != x.shape[axis])
    refuse("parts of {} don't make axis {} of {}", to_string(sizes), axis, to_string(x.shape));
  const Placement placement = along(x, axis, x.shape);
  const Ints proper = without(sizes, {0});
  const ValueIds values = x.is_constant() || proper.size() == 1
                              ? ValueIds()
                              : assembler.split(assembler.place(x, placement),
                                                placement.lone_group(axis, x.shape), proper);
  OperandList parts;
  auto value = values.begin();
  for (int64_t first = 0; const int64_t size : sizes) {
    const Shape shape = with_size(x.shape, axis, size);
    parts.push_back(element_count(shape) == 0 ? empty(shape, x.kind)
                    : shape == x.shape        ? x
                    : x.is_constant()         ? constant_slice(assembler, x, axis, first, size)
                                      : Operand::computed(*value++, shape, placement, x.kind));
    first += size;
  }
  return parts;
}

Operand sliced(Assembler& assembler, const Operand& x, int64_t axis, int64_t first, int64_t count) {
  if (x.is_constant() && count > 0 && count < x.shape[axis] && x.size() > 0)
    return constant_slice(assembler, x, axis, first, count);
  return split(assembler, x, axis, {first, count, x.shape[axis] - first - count})[1];
}

Operand picked(Assembler& assembler, const Operand& x, int64_t axis, const Ints& places) {
  const int64_t count = std::ssize(places);
  if (count == 0 || x.size() == 0) return empty(with_size(x.shape, axis, count), x.kind);
  if (places == range(places[0], places[0] + count))
    return sliced(assembler, x, axis, places[0], count);
  const AxisMap table{.kind = AxisMap::Kind::table,
                      .in = x.shape[axis],
                      .out = count,
                      .sources = places,
                      .weights = std::vector<double>(count, 1)};
  Operand y = resampled(assembler, x, {{axis, table}});
  y.source = x.source;
  y.source_shape = y.shape;
  return y;
}

Operand concatenated(Assembler& assembler, OperandList parts, int64_t axis) {
  const Kind kind = parts[0].kind;
  Shape shape = with_size(parts[0].shape, axis, 0);
  for (const Operand& part : parts) {
    if (part.rank() != std::ssize(shape) || with_size(part.shape, axis, shape[axis]) != shape) {
      refuse("it joins {} and {}, which differ along another axis than {}",
             to_string(parts[0].shape), to_string(part.shape), axis);
    }
    shape[axis] += part.shape[axis];
    element_count(shape);  // Refuses an absurd size.
  }
  std::erase_if(parts, [](const Operand& part) { return part.size() == 0; });
  if (parts.size() < 2) return parts.empty() ? empty(shape, kind) : parts[0];
  const Placement placement = along(leading(parts), axis, shape);
  return assembler.apply(concat_op, ConcatSettings{placement.lone_group(axis, shape)}, parts,
                         placement, shape);
}

Operand resampled(Assembler& assembler, Operand x, std::map<int64_t, AxisMap> maps,
                  double filling) {
  std::erase_if(maps, [](const auto& entry) { return entry.second.is_identity(); });
  if (x.size() == 0 && !maps.empty()) refuse("a tensor of {} is empty", to_string(x.shape));
  while (!maps.empty()) {
    Ints axes;
    for (const auto& entry : maps) axes.push_back(entry.first);
    axes.resize(std::min<std::size_t>(axes.size(), 3));
    const Placement placement = with_positions(x, axes);
    ResampleSettings settings{.filling = filling};
    for (const int64_t size : without_batch(without_batch(placement.shape_of(x.shape))))
      settings.axes.push_back({.in = size, .out = size});
    Shape shape = x.shape;
    for (const int64_t axis : axes) {
      shape[axis] = maps[axis].out;
      settings.axes[placement.lone_group(axis, x.shape) - 2] = maps.extract(axis).mapped();
    }
    check_size(settings);
    x = assembler.apply(resample_op, settings, {x}, placement, shape);
  }
  return x;
}

}  // namespace convolt::onnx
