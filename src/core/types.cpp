#include "convolt/types.hpp"

#include <algorithm>
#include <array>

#include "core/fail.hpp"

namespace convolt {
namespace {

struct DTypeFacts {
  std::string_view name;
  std::size_t size;
};

const DTypeFacts& facts_of(DType dtype) {
  static constexpr std::array<DTypeFacts, 8> table{{{"f16", 2},
                                                    {"bf16", 2},
                                                    {"f32", 4},
                                                    {"f64", 8},
                                                    {"u8", 1},
                                                    {"i32", 4},
                                                    {"i64", 8},
                                                    {"u16", 2}}};
  const auto index = static_cast<std::size_t>(dtype);
  if (index >= table.size()) fail(ErrorCode::invalid_argument, "{} is not a DType", index);
  return table[index];
}

}  // namespace

std::size_t size_of(DType dtype) { return facts_of(dtype).size; }

std::string_view name_of(DType dtype) { return facts_of(dtype).name; }

std::int64_t element_count(const Shape& shape) {
  // Far enough below 2^63 that a count of bytes can't overflow either.
  constexpr std::int64_t limit = std::int64_t{1} << 56;
  std::int64_t count = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) {
      fail(ErrorCode::invalid_argument, "the shape {} has a negative size", to_string(shape));
    }
    empty = empty || size == 0;
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(size, 1), &count) || count > limit) {
      fail(ErrorCode::invalid_argument, "the shape {} has too many elements", to_string(shape));
    }
  }
  return empty ? 0 : count;
}

std::string to_string(const Shape& shape) {
  std::string text;
  for (const std::int64_t size : shape) {
    if (!text.empty()) text += 'x';
    text += std::to_string(size);
  }
  return shape.empty() ? "scalar" : text;
}

}  // namespace convolt
