#include "formats/stored_array.hpp"

#include <cstring>

#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/limits.hpp"

namespace convolt {
namespace {

DType dtype_for(StoredType type) {
  switch (type.kind) {
    case StoredType::boolean: return DType::i32;  // As u8, they would pass for pixels.
    case StoredType::signed_integer: return type.size <= 4 ? DType::i32 : DType::i64;
    case StoredType::unsigned_integer:
      return type.size == 1 ? DType::u8 : type.size == 2 ? DType::u16 : DType::i64;
    case StoredType::floating:
      return type.size == 2 ? DType::f16 : type.size == 4 ? DType::f32 : DType::f64;
    case StoredType::brain_floating: break;
  }
  return DType::bf16;
}

/// One element's bits, an integer's extended to 64.
std::uint64_t element_of(const StoredArray& array, std::string_view bytes, std::int64_t index) {
  const std::uint64_t bits = number_from(bytes, array.byte_order);
  if (array.type.kind == StoredType::signed_integer) {
    const std::size_t unused = 64 - 8 * bytes.size();
    return static_cast<std::int64_t>(bits << unused) >> unused;
  }
  if (array.type.kind == StoredType::unsigned_integer && bits >> 63 != 0) {
    reject("the value {} at index {} is too large", bits, index);
  }
  return bits;
}

/// Counts through an array in the order of its file, and knows each element's row-major place.
class Odometer {
 public:
  explicit Odometer(const StoredArray& array)
      : shape_(array.column_major ? array.shape : Shape{element_count(array.shape)}),
        strides_(shape_.size(), 1),
        index_(shape_.size(), 0) {
    for (std::size_t axis = shape_.size(); axis-- > 1;) {
      strides_[axis - 1] = strides_[axis] * shape_[axis];
    }
  }

  std::int64_t offset() const { return offset_; }

  void advance() {
    for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
      offset_ += strides_[axis];
      if (++index_[axis] < shape_[axis]) return;
      offset_ -= strides_[axis] * shape_[axis];
      index_[axis] = 0;
    }
  }

 private:
  Shape shape_;
  Shape strides_;
  Shape index_;
  std::int64_t offset_ = 0;
};

}  // namespace

StoredType stored_type_of(DType dtype) {
  switch (dtype) {
    case DType::bf16: return {StoredType::brain_floating, 2};
    case DType::u8:
    case DType::u16: return {StoredType::unsigned_integer, size_of(dtype)};
    case DType::i32:
    case DType::i64: return {StoredType::signed_integer, size_of(dtype)};
    default: return {StoredType::floating, size_of(dtype)};
  }
}

std::size_t stored_bytes(const StoredArray& array) {
  if (array.shape.size() > limits::array_axes) {
    reject("the array has {} axes, and the limit is {}", array.shape.size(), limits::array_axes);
  }
  try {
    return element_count(array.shape) * array.type.size;
  } catch (const Error& error) {
    reject("{}", error.what());
  }
}

Tensor read_array(const StoredArray& array, std::string_view bytes, const FileBytes* file) {
  if (const std::size_t expected = stored_bytes(array); bytes.size() != expected) {
    reject("an array of shape {} takes {} bytes, but the file has {} for it{}",
           to_string(array.shape), expected, bytes.size(),
           bytes.size() < expected ? ": it is cut short" : "");
  }
  ByteReader reader(bytes);
  std::string_view piece;
  return read_array_in_pieces(array, [&](std::size_t count) {
    if (file != nullptr) file->release(piece);
    return piece = reader.take(count);
  });
}

Tensor read_array_in_pieces(const StoredArray& array,
                            const std::function<std::string_view(std::size_t)>& next) {
  constexpr std::size_t piece_bytes = 4 << 20;
  const std::size_t total = stored_bytes(array);
  Tensor tensor(array.shape, dtype_for(array.type));
  const std::size_t size = size_of(tensor.dtype());
  const bool verbatim = array.type == stored_type_of(tensor.dtype()) && !array.column_major &&
                        (size == 1 || array.byte_order == std::endian::native);
  auto* target = static_cast<std::byte*>(tensor.data());
  Odometer place(array);
  for (std::size_t done = 0; done < total; done += piece_bytes) {
    const std::string_view piece = next(std::min(piece_bytes, total - done));
    if (verbatim) {
      std::memcpy(target + done, piece.data(), piece.size());
      continue;
    }
    for (std::size_t at = 0; at < piece.size(); at += array.type.size, place.advance()) {
      const std::uint64_t bits =
          element_of(array, piece.substr(at, array.type.size), place.offset());
      std::memcpy(target + place.offset() * size, &bits, size);
    }
  }
  return tensor;
}

}  // namespace convolt
