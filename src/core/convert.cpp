#include "core/convert.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/half.hpp"

namespace convolt {
namespace {

template <class Visitor>
void visit(DType dtype, const Visitor& visitor) {
  switch (dtype) {
    case DType::f16: return visitor(Half{});
    case DType::bf16: return visitor(BFloat16{});
    case DType::f32: return visitor(float{});
    case DType::f64: return visitor(double{});
    case DType::u8: return visitor(uint8_t{});
    case DType::u16: return visitor(uint16_t{});
    case DType::i32: return visitor(int32_t{});
    case DType::i64: return visitor(int64_t{});
  }
}

template <class To, class From>
To converted(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    const double whole = std::nearbyint(static_cast<double>(value));
    if (whole >= static_cast<double>(Limits::max())) return Limits::max();
    if (whole <= static_cast<double>(Limits::min())) return Limits::min();
    return std::isnan(whole) ? To{0} : static_cast<To>(whole);
  } else {
    return static_cast<To>(static_cast<double>(value));
  }
}

/// Transposes each of `count` matrices; one of a single row is a plain copy.
template <class From, class To>
void transpose(const From* source, To* target, int64_t count, int64_t rows, int64_t columns) {
  for (int64_t n = 0; n < count; ++n, source += rows * columns, target += rows * columns) {
    for (int64_t r = 0; r < rows; ++r) {
      for (int64_t c = 0; c < columns; ++c) {
        target[c * rows + r] = converted<To>(source[r * columns + c]);
      }
    }
  }
}

/// Element by element.
template <class From, class To>
void copy_strided(const From* source, const TensorType& from, To* target, const TensorType& to) {
  const Ints from_strides = strides_of(from);
  const Ints to_strides = strides_of(to);
  for (int64_t i = 0, size = from.size(); i < size; ++i) {
    int64_t read = 0;
    int64_t written = 0;
    int64_t rest = i;
    for (int axis = from.rank(); axis-- > 0; rest /= from.shape[axis]) {
      read += rest % from.shape[axis] * from_strides[axis];
      written += rest % from.shape[axis] * to_strides[axis];
    }
    target[written] = converted<To>(source[read]);
  }
}

}  // namespace

void convert(const void* source, const TensorType& from, void* target, const TensorType& to) {
  if (!from.present()) return;
  const bool same_order = from.lies_as(to.layout) && !to.is_strided();
  if (same_order && from.dtype == to.dtype) {
    std::memcpy(target, source, from.bytes());
    return;
  }
  const Extents e = from.extents();
  const int64_t rows = same_order ? 1 : e.channels_last ? e.positions : e.channels;
  visit(from.dtype, [&]<class From>(From) {
    visit(to.dtype, [&]<class To>(To) {
      if (from.is_strided() || to.is_strided()) {
        return copy_strided(static_cast<const From*>(source), from, static_cast<To*>(target), to);
      }
      transpose(static_cast<const From*>(source), static_cast<To*>(target), e.batch, rows,
                e.channels * e.positions / rows);
    });
  });
}

std::optional<std::int64_t> find_not_finite(const Tensor& tensor) {
  const std::span<const float> values = tensor.values();
  const auto found = std::ranges::find_if_not(values, [](float x) { return std::isfinite(x); });
  if (found == values.end()) return std::nullopt;
  return found - values.begin();
}

}  // namespace convolt
