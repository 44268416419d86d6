#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include "core/fail.hpp"

namespace convolt {

static_assert(std::endian::native == std::endian::little, "tensors are stored as they lie");

/// Throws `ErrorCode::invalid_data`. Parsers see only bytes: their callers add the file's name.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid_data, fmt::vformat(format, fmt::make_format_args(args...)));
}

inline const std::uint8_t* unsigned_data(std::string_view bytes) {
  return reinterpret_cast<const std::uint8_t*>(bytes.data());
}

/// The unsigned number that up to 8 bytes spell.
inline std::uint64_t number_from(std::string_view bytes, std::endian order) {
  std::uint64_t value = 0;
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    value = value << 8 | unsigned_data(bytes)[order == std::endian::big ? i : bytes.size() - 1 - i];
  }
  return value;
}

/// The lowest `count` bytes of `value`, little-endian.
inline std::string bytes_of(std::uint64_t value, std::size_t count) {
  return {reinterpret_cast<const char*>(&value), count};
}

/// A cursor over a file's bytes, which throws instead of passing their end.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes, std::endian order = std::endian::little)
      : bytes_(bytes), order_(order) {}

  std::size_t position() const { return position_; }
  std::string_view rest() const { return bytes_.substr(position_); }

  std::string_view take(std::uint64_t count) {
    if (count > bytes_.size() - position_) {
      reject("the file is cut short: it has {} bytes, and {} more should follow byte {}",
             bytes_.size(), count, position_);
    }
    position_ += count;
    return {bytes_.data() + position_ - count, count};
  }

  template <class Integer>
  Integer read() {
    static_assert(std::is_integral_v<Integer>);
    return static_cast<Integer>(number_from(take(sizeof(Integer)), order_));
  }

  void seek(std::uint64_t position) {
    position_ = 0;
    take(position);
  }

 private:
  std::string_view bytes_;
  std::endian order_;
  std::size_t position_ = 0;
};

}  // namespace convolt
