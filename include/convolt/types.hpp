#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "convolt/api.hpp"

namespace convolt {

/// The type of a tensor's elements.
enum class DType { f16, bf16, f32, f64, u8, i32, i64, u16 };

/// The order of a tensor's elements in memory. It never changes how a shape is written.
enum class Layout {
  channels_first,  ///< Row-major: N, C, H, W.
  channels_last,   ///< Axis 1 varies fastest: N, H, W, C, as in an image file.
};

/// Sizes by axis: the batch, then channels, then the spatial axes. The shape of a single example
/// leaves the batch out.
using Shape = std::vector<std::int64_t>;

/// Bytes per element.
CONVOLT_API std::size_t size_of(DType dtype);

/// "f16", "u8" and so on.
CONVOLT_API std::string_view name_of(DType dtype);

/// The product of the sizes. Throws if one is negative or the product is beyond 2^56.
CONVOLT_API std::int64_t element_count(const Shape& shape);

/// "3x32x32"; "scalar" for no axes.
CONVOLT_API std::string to_string(const Shape& shape);

/// The DType of a C++ type.
template <class T>
constexpr DType dtype_of() {
  using U = std::remove_const_t<T>;
  if constexpr (std::is_same_v<U, float>) {
    return DType::f32;
  } else if constexpr (std::is_same_v<U, double>) {
    return DType::f64;
  } else if constexpr (std::is_same_v<U, std::uint8_t>) {
    return DType::u8;
  } else if constexpr (std::is_same_v<U, std::uint16_t>) {
    return DType::u16;
  } else if constexpr (std::is_same_v<U, std::int32_t>) {
    return DType::i32;
  } else {
    static_assert(std::is_same_v<U, std::int64_t>, "Convolt has no tensors of this type");
    return DType::i64;
  }
}

}  // namespace convolt
