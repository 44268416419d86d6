#include "frontends/onnx/import/operand.hpp"

#include <numeric>

#include "ir/onnx_graph.hpp"

namespace convolt::onnx {
namespace {

template <class Bits>
void gather(const Bits* from, Bits*& to, std::span<const int64_t> sizes,
            std::span<const int64_t> steps) {
  if (sizes.size() > 2) {
    for (int64_t i = 0; i < sizes[0]; ++i)
      gather(from + i * steps[0], to, sizes.subspan(1), steps.subspan(1));
    return;
  }
  // In strips, whose lines stay in the cache from one row to the next.
  constexpr int64_t strip = 32;
  for (int64_t first = 0; first < sizes[1]; first += strip) {
    for (int64_t row = 0; row < sizes[0]; ++row) {
      for (int64_t i = first; i < std::min(first + strip, sizes[1]); ++i)
        to[row * sizes[1] + i] = from[row * steps[0] + i * steps[1]];
    }
  }
  to += sizes[0] * sizes[1];
}

}  // namespace

Ints range(int64_t first, int64_t end) {
  Ints values(std::max<int64_t>(end - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

Ints without(Ints list, const Ints& others) {
  std::erase_if(list, [&](int64_t value) { return has(others, value); });
  return list;
}

Ints proper_axes(Ints axes, const Shape& shape) {
  std::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
  return axes;
}

Shape sizes_of(const Ints& axes, const Shape& shape) {
  Shape sizes;
  for (const int64_t axis : axes) sizes.push_back(shape[axis]);
  return sizes;
}

Shape broadcast(Shape a, Shape b) {
  if (a.size() < b.size()) std::swap(a, b);
  Shape whole = a;
  for (auto size = whole.end() - std::ssize(b); const int64_t other : b) {
    if (*size != other && *size != 1 && other != 1)
      refuse("the shapes {} and {} don't broadcast", to_string(a), to_string(b));
    if (*size == 1) *size = other;
    ++size;
  }
  return whole;
}

Tensor transposed_values(const Tensor& values, const Ints& order) {
  const Shape shape = sizes_of(order, values.shape());
  const Ints moved = proper_axes(order, values.shape());
  if (std::ranges::is_sorted(moved) || values.empty()) return values.reshape(shape);
  const Ints strides = strides_of({values.dtype(), values.shape(), Layout::channels_first});
  Tensor result(shape, values.dtype());
  const auto copy = [&]<class Bits>(Bits) {
    auto* to = static_cast<Bits*>(result.data());
    gather(static_cast<const Bits*>(values.data()), to, sizes_of(moved, values.shape()),
           sizes_of(moved, strides));
  };
  const std::size_t bytes = size_of(values.dtype());
  bytes == 2 ? copy(uint16_t{}) : bytes == 4 ? copy(uint32_t{}) : copy(uint64_t{});
  return result;
}

Placement Placement::in_order(const Ints& axes) {
  Placement placement{{{}, {}}};
  for (const int64_t axis : axes) {
    (axis == axes.back() ? placement.groups[1] : placement.groups.emplace_back()) = {axis};
  }
  return placement;
}

Placement Placement::plain(int rank) {
  Placement placement{std::vector<Ints>(std::max(rank, 2))};
  for (int axis = 0; axis < rank; ++axis) placement.groups[axis] = {axis};
  return placement;
}

Shape Placement::shape_of(const Shape& tensor) const {
  Shape shape;
  for (const Ints& group : groups) shape.push_back(element_count(sizes_of(group, tensor)));
  return shape;
}

Ints Placement::logical_order() const {
  return std::accumulate(groups.begin(), groups.end(), Ints(), joined);
}

Ints Placement::memory_order() const {
  return joined(without(logical_order(), groups[1]), groups[1]);
}

int Placement::lone_group(int64_t axis, const Shape& tensor) const {
  for (int i = 0; const Ints& group : groups) {
    if (has(group, axis) && proper_axes(without(group, {axis}), tensor).empty()) return i;
    ++i;
  }
  return -1;
}

bool Placement::covers(const Shape& tensor) const {
  return proper_axes(without(range(0, std::ssize(tensor)), logical_order()), tensor).empty();
}

Placement Placement::renamed(const Ints& names) const {
  Placement placement;
  for (const Ints& group : groups)
    placement.groups.push_back(without(sizes_of(group, names), {-1}));
  return placement;
}

Operand Operand::constant(const Tensor& values, Kind kind) {
  const Shape& shape = values.shape();
  return {.shape = shape,
          .kind = kind,
          .natural = Placement::in_order(proper_axes(range(0, std::ssize(shape)), shape)),
          .values = values};
}

Operand Operand::scalar(double number) {
  return constant(Tensor::from(std::vector{number}, {}), Kind::floating);
}

Operand Operand::list(const Ints& integers) {
  return constant(Tensor::from(integers, {std::ssize(integers)}), Kind::integer);
}

Operand Operand::computed(ValueId value, Shape shape, Placement placement, Kind kind) {
  Ints order = proper_axes(placement.logical_order(), shape);
  return {std::move(shape), kind, value, std::move(order), std::move(placement)};
}

std::vector<double> Operand::numbers() const {
  const Tensor wide = values.to(DType::f64);
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

Ints Operand::integers() const {
  const Tensor whole = values.to(DType::i64);
  return {whole.values<int64_t>().begin(), whole.values<int64_t>().end()};
}

int64_t Operand::axis(int64_t given) const {
  if (given < -rank() || given >= rank())
    refuse("it names the axis {} of a tensor of {}", given, to_string(shape));
  return given < 0 ? given + rank() : given;
}

Ints Operand::axes(const Ints& given) const {
  Ints found;
  for (const int64_t one : given) {
    if (has(found, axis(one))) refuse("it names the axis {} twice", one);
    found.push_back(axis(one));
  }
  return found;
}

Placement Operand::with_channels(const Ints& channels) const {
  Placement placement = natural;
  if (proper_axes(natural.groups[1], shape) == proper_axes(channels, shape)) {
    for (Ints& group : placement.groups) group = without(group, channels);
  } else {
    placement.groups.assign(2, {});
    for (const int64_t other : proper_axes(without(natural.memory_order(), channels), shape))
      placement.groups.push_back({other});
  }
  placement.groups[1] = channels;
  return placement;
}

Placement Operand::separated(const Shape& whole) const {
  const Ints own = natural.memory_order();
  return Placement::in_order(proper_axes(joined(without(range(0, rank()), own), own), whole));
}

}  // namespace convolt::onnx
