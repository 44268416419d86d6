#pragma once

#include <memory>
#include <span>
#include <utility>

#include <map>
#include <string>
#include "convolt/types.hpp"

namespace convolt {

/// A dense array in host memory, either owned or a view of the caller's.
///
/// Copies share their elements, as copies of a `shared_ptr` do; `clone` makes new ones. Convolt
/// never writes to a tensor that it takes by const reference.
class CONVOLT_API Tensor {
 public:
  /// A tensor with no elements, of shape {0}.
  Tensor() = default;

  /// Owns zeroed memory, aligned to 64 bytes.
  explicit Tensor(Shape shape, DType dtype = DType::f32, Layout layout = Layout::channels_first);

  /// Views the caller's memory, which must outlive the tensor and its copies.
  static Tensor view(const void* data, Shape shape, DType dtype,
                     Layout layout = Layout::channels_first);

  /// The same, in the type that `data` points to.
  template <class T>
  static Tensor view(const T* data, Shape shape, Layout layout = Layout::channels_first) {
    return view(data, std::move(shape), dtype_of<T>(), layout);
  }

  /// The caller's elements, whose neighbours lie `strides` elements apart along each axis. It is a
  /// view if they are dense in either layout, and otherwise owns a copy.
  static Tensor strided(const void* data, const Shape& shape, const Shape& strides, DType dtype);

  /// Owns a copy of `values`, which must be as many as `shape` holds.
  template <class T>
  static Tensor from(const std::vector<T>& values, Shape shape) {
    const auto count = static_cast<std::int64_t>(values.size());
    return view(values.data(), {count}).reshape(std::move(shape)).clone();
  }

  const Shape& shape() const { return shape_; }
  DType dtype() const { return dtype_; }
  Layout layout() const { return layout_; }
  std::int64_t size() const { return element_count(shape_); }  ///< The count of elements.
  std::size_t bytes() const { return static_cast<std::size_t>(size()) * size_of(dtype_); }
  bool empty() const { return size() == 0; }

  /// The first element. Writing through it changes every copy.
  void* data() { return data_.get(); }
  const void* data() const { return data_.get(); }

  /// The elements in memory order, valid while a copy of this tensor lives. Throws unless `T` is
  /// the tensor's type.
  template <class T = float>
  std::span<T> values() {
    expect_dtype(dtype_of<T>());
    return {static_cast<T*>(data()), static_cast<std::size_t>(size())};
  }

  template <class T = float>
  std::span<const T> values() const {
    expect_dtype(dtype_of<T>());
    return {static_cast<const T*>(data()), static_cast<std::size_t>(size())};
  }

  /// A tensor that owns a copy of the elements.
  Tensor clone() const;

  /// The same values in another type and layout; shares the elements if none has to change or
  /// move. Values round to the nearest, and saturate in an integer type (NaN becomes 0).
  Tensor to(DType dtype, Layout layout = Layout::channels_first) const;

  /// The same elements, taken in channels-first order, in another shape of the same size. Shares
  /// them unless they have to move.
  Tensor reshape(Shape shape) const;

  /// `count` entries of axis 0 from `first` on, sharing their elements.
  Tensor rows(std::int64_t first, std::int64_t count) const;

 private:
  void expect_dtype(DType dtype) const;

  std::shared_ptr<std::byte> data_;
  Shape shape_{0};
  DType dtype_ = DType::f32;
  Layout layout_ = Layout::channels_first;
};

/// The inputs or the outputs of a model, by their names.
using NamedTensors = std::map<std::string, Tensor, std::less<>>;

}  // namespace convolt
