#pragma once

#include <bit>
#include <functional>
#include <string_view>

#include "convolt/tensor.hpp"

namespace convolt {

class FileBytes;

/// The type of the elements in a file.
struct StoredType {
  enum Kind { boolean, signed_integer, unsigned_integer, floating, brain_floating };

  Kind kind;
  std::size_t size;  ///< In bytes: 1, 2, 4 or 8, and at least 2 for floats.

  bool operator==(const StoredType&) const = default;
};

StoredType stored_type_of(DType dtype);

/// What the header of an npy, IDX or safetensors file says about an array.
struct StoredArray {
  StoredType type;
  Shape shape;
  std::endian byte_order = std::endian::little;
  bool column_major = false;
};

/// How many bytes the elements take. Throws `ErrorCode::invalid_data` for an impossible shape.
std::size_t stored_bytes(const StoredArray& array);

/// The array whose elements are exactly `bytes`, row-major. Booleans and integers without a DType
/// of their own widen to i32 or i64. Throws `ErrorCode::invalid_data`. If the bytes are part of a
/// `file`, that releases them as they are read, so that the array isn't in memory twice.
Tensor read_array(const StoredArray& array, std::string_view bytes,
                  const FileBytes* file = nullptr);

/// The same for elements that come in pieces. `next` returns as many bytes as it is asked for, or
/// throws.
Tensor read_array_in_pieces(const StoredArray& array,
                            const std::function<std::string_view(std::size_t)>& next);

/// A tensor's memory, to be written.
inline std::string_view bytes_of(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.bytes()};
}

}  // namespace convolt
