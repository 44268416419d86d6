#pragma once

#include <algorithm>

#include "convolt/tensor.hpp"
#include "core/fail.hpp"
#include "ir/graph.hpp"

namespace convolt::onnx {

/// Says why a node can't be imported.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid_model, fmt::vformat(format, fmt::make_format_args(args...)));
}

/// A refusal that is due to one of Convolt's limits, and says nothing about the graph.
struct PastLimit : Error {
  template <class... Args>
  explicit PastLimit(fmt::format_string<Args...> format, Args&&... args)
      : Error(ErrorCode::invalid_model, fmt::vformat(format, fmt::make_format_args(args...))) {}
};

/// `first`, `first` + 1, and so on up to `end`.
Ints range(int64_t first, int64_t end);

inline bool has(const Ints& list, int64_t value) { return std::ranges::count(list, value) > 0; }

/// `list` without those in `others`.
Ints without(Ints list, const Ints& others);

/// How the axes of an ONNX tensor make those of a Module's value. Each of the latter is a group of
/// the former, outermost first, and an axis of size 1 need be in none. Group 0 also takes the
/// examples of the batch, and group 1 is the channels.
///
/// An image of 1 × C × H × W has {{0}, {1}, {2}, {3}}. Tokens of 1 × T × C have {{0}, {2}, {1}}.
struct Placement {
  std::vector<Ints> groups;

  /// Each of these axes in a group of its own, so that they lie in memory in this order.
  static Placement in_order(const Ints& axes);

  /// Each axis as that of the same number.
  static Placement plain(int rank);

  /// The value's shape, with a batch of one example.
  Shape shape_of(const Shape& tensor) const;

  /// The groups' axes, one group after the other.
  Ints logical_order() const;

  /// The axes as they lie in memory, which has the channels last.
  Ints memory_order() const;

  /// The group that has `axis` and no other with a size above 1; else -1.
  int lone_group(int64_t axis, const Shape& tensor) const;

  /// Whether it has every axis with a size above 1.
  bool covers(const Shape& tensor) const;

  /// Axis i becomes `names[i]`, or is dropped if that is negative.
  Placement renamed(const Ints& names) const;
};

/// A Module computes all of them in floating point.
enum class Kind { floating, integer, boolean };

/// A tensor of the ONNX graph, in one run of it: a constant, or else a value of the Module.
///
/// A computed one only says which of the value's elements are which of its own. So transposing it
/// costs nothing, and an operator asks for it in the placement that it needs.
struct Operand {
  Shape shape;
  Kind kind = Kind::floating;

  // Of a computed one.
  ValueId value = no_value;
  Ints order;         ///< The axes with a size above 1, in the order of the value's logical axes.
  Placement natural;  ///< One that is likely to need no copy.

  // Of a constant.
  Tensor values;       ///< Of any floating-point type, or else i64.
  std::string source;  ///< The initializer whose elements these are, if any.
  Shape source_shape;  ///< In which it has them in this order.

  static Operand constant(const Tensor& values, Kind kind);
  static Operand scalar(double number);
  static Operand list(const Ints& integers);

  /// A value that has this placement.
  static Operand computed(ValueId value, Shape shape, Placement placement, Kind kind);

  bool is_constant() const { return value == no_value; }
  bool is_scalar() const { return is_constant() && size() == 1; }
  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return element_count(shape); }

  /// A constant's elements.
  std::vector<double> numbers() const;
  Ints integers() const;

  /// Counted from the start. Refuses one that it doesn't have.
  int64_t axis(int64_t given) const;
  Ints axes(const Ints& given) const;

  /// The natural placement if that has these axes as its channels. Otherwise one that has.
  Placement with_channels(const Ints& channels) const;

  /// One in which it lies as in the natural one, but in which `whole`, a shape of its rank, has a
  /// group for each axis with a size above 1, and none beside the batch.
  Placement separated(const Shape& whole) const;
};

/// Those of `axes` along which `shape` has a size above 1.
Ints proper_axes(Ints axes, const Shape& shape);

/// The sizes of these axes.
Shape sizes_of(const Ints& axes, const Shape& shape);

/// What tensors of these shapes broadcast to, by NumPy's rule.
Shape broadcast(Shape a, Shape b);

/// A constant's elements with its axes in this order.
Tensor transposed_values(const Tensor& values, const Ints& order);

}  // namespace convolt::onnx
