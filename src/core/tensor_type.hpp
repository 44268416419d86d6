#pragma once

#include <string>

#include "convolt/types.hpp"
#include "core/portable.hpp"

namespace convolt {

using Ints = std::vector<int64_t>;

/// A dense tensor seen as batch × channels × positions, which is all that a layout affects.
struct Extents {
  int64_t batch = 1;
  int64_t channels = 1;
  int64_t positions = 1;  ///< The product of the spatial axes.
  bool channels_last = false;

  CONVOLT_HOST_DEVICE int64_t size() const { return batch * channels * positions; }

  /// How many values each channel has: the rows of a channels-last tensor.
  CONVOLT_HOST_DEVICE int64_t rows() const { return batch * positions; }

  CONVOLT_HOST_DEVICE int64_t offset(int64_t n, int64_t c, int64_t position) const {
    return channels_last ? (n * positions + position) * channels + c
                         : (n * channels + c) * positions + position;
  }
};

/// Without its axes of size 1.
inline Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// Everything about a tensor but its memory. The default stands for an operand that is left out.
struct TensorType {
  DType dtype = DType::f32;
  Shape shape{0};
  Layout layout = Layout::channels_last;
  /// Empty for a dense tensor. Otherwise it lies within another one, its neighbours along each axis
  /// are so many elements apart, and it is aligned only to an element.
  Ints strides;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return element_count(shape); }
  std::size_t bytes() const { return static_cast<std::size_t>(size()) * size_of(dtype); }
  bool present() const { return size() > 0; }
  Extents extents() const;

  /// Whether the elements lie as `other` would lay them. With one channel or one position, both
  /// layouts do.
  bool lies_as(Layout other) const;

  bool is_strided() const { return !strides.empty(); }

  /// The elements from one pixel to the next, if it lies channels last with at most a gap after
  /// each pixel's channels. Otherwise 0.
  int64_t row_pitch() const;

  // These give dense types.

  TensorType with(DType other) const { return {other, shape, layout}; }
  TensorType with(Layout other) const { return {dtype, shape, other}; }
  TensorType with(Shape other) const { return {dtype, std::move(other), layout}; }

  bool operator==(const TensorType&) const = default;
};

/// "f16[8x3x32x32]", with a "'" after it for a channels-first tensor where that matters, or with
/// its strides after an "@".
std::string to_string(const TensorType& type);

inline bool is_floating(DType dtype) { return dtype <= DType::f64; }

inline bool is_pixel(DType dtype) { return dtype == DType::u8 || dtype == DType::u16; }

/// The sample of a white pixel.
inline int white_level(DType pixel) { return pixel == DType::u16 ? 65535 : 255; }

/// The type of a norm's weights and moments, where its input has this one.
inline DType statistics_type(DType dtype) { return dtype == DType::f64 ? dtype : DType::f32; }

/// How many elements apart neighbours lie along each axis.
Shape strides_of(const TensorType& type);

/// Whether two sets of strides put every element of `shape` in the same place.
bool same_places(const Shape& shape, const Ints& a, const Ints& b);

/// The shape of one example of a batch.
inline Shape without_batch(const Shape& shape) { return {shape.begin() + 1, shape.end()}; }

inline Shape with_batch(int64_t batch, Shape example) {
  example.insert(example.begin(), batch);
  return example;
}

}  // namespace convolt
