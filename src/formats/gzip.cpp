#include "formats/gzip.hpp"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <new>

#include "formats/bytes.hpp"

namespace convolt {
namespace {

constexpr std::size_t piece_bytes = 1 << 20;

void close_stream(z_stream* stream) {
  inflateEnd(stream);
  delete stream;
}

}  // namespace

GzipReader::GzipReader(std::string_view packed)
    : stream_(new z_stream{}, close_stream), packed_(packed) {
  constexpr int gzip_header = 16;
  if (inflateInit2(stream_.get(), MAX_WBITS + gzip_header) != Z_OK) throw std::bad_alloc();
}

std::string GzipReader::read(std::size_t count) {
  std::string bytes;
  while (bytes.size() < count && !ended_) {
    const std::size_t filled = bytes.size();
    bytes.resize(std::min(count, filled + piece_bytes));
    bytes.resize(filled + unpack(bytes.data() + filled, bytes.size() - filled));
  }
  return bytes;
}

std::size_t GzipReader::unpack(char* target, std::size_t count) {
  z_stream& stream = *stream_;
  stream.next_in = unsigned_data(packed_);
  stream.avail_in = std::min(packed_.size(), piece_bytes);
  stream.next_out = reinterpret_cast<Bytef*>(target);
  stream.avail_out = count;
  const int status = inflate(&stream, Z_NO_FLUSH);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  packed_.remove_prefix(stream.next_in - unsigned_data(packed_));
  if (status == Z_STREAM_END) {
    // Parallel compressors write several members in a row.
    ended_ = !is_gzip(packed_);
    inflateReset(&stream);
  } else if (status != Z_OK) {
    reject("the gzip file is damaged: {}", stream.msg != nullptr ? stream.msg : "it is cut short");
  }
  return count - stream.avail_out;
}

}  // namespace convolt
