#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct z_stream_s;

namespace convolt {

/// No gzip file or PNG unpacks to more than this many times its size.
constexpr int best_deflate_ratio = 1032;

inline bool is_gzip(std::string_view bytes) { return bytes.starts_with("\x1F\x8B"); }

/// Unpacks a gzip file piece by piece, so that its header can say how much there should be.
class GzipReader {
 public:
  explicit GzipReader(std::string_view packed);

  /// The next `count` bytes, or fewer at the end. Memory grows only as they are found. Throws
  /// `ErrorCode::invalid_data` for a damaged file; its checksum is tested on reaching its end.
  std::string read(std::size_t count);

 private:
  std::size_t unpack(char* target, std::size_t count);

  std::unique_ptr<z_stream_s, void (*)(z_stream_s*)> stream_;
  std::string_view packed_;
  bool ended_ = false;
};

}  // namespace convolt
