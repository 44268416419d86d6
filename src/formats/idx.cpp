#include "formats/idx.hpp"

#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/gzip.hpp"
#include "formats/stored_array.hpp"

namespace convolt {
namespace {

/// Two zeros, the type and the number of axes. A 32-bit size for each axis follows.
constexpr std::size_t magic_bytes = 4;

StoredType type_with_code(int code) {
  switch (code) {
    case 0x08: return {StoredType::unsigned_integer, 1};
    case 0x09: return {StoredType::signed_integer, 1};
    case 0x0B: return {StoredType::signed_integer, 2};
    case 0x0C: return {StoredType::signed_integer, 4};
    case 0x0D: return {StoredType::floating, 4};
    case 0x0E: return {StoredType::floating, 8};
    default: reject("this is not an IDX file: the type {:#04x} is unknown", code);
  }
}

StoredArray read_header(ByteReader& reader) {
  if (reader.read<std::uint16_t>() != 0) reject("this is not an IDX file");
  const StoredType type = type_with_code(reader.read<std::uint8_t>());
  Shape shape(reader.read<std::uint8_t>());
  for (std::int64_t& size : shape) size = reader.read<std::uint32_t>();
  return {type, shape, std::endian::big};
}

Tensor parse_gzipped(std::string_view packed) {
  GzipReader gzip(packed);
  std::string header = gzip.read(magic_bytes);
  if (header.size() == magic_bytes) header += gzip.read(4 * unsigned_data(header)[3]);
  ByteReader reader(header, std::endian::big);
  const StoredArray array = read_header(reader);
  if (stored_bytes(array) / best_deflate_ratio > packed.size()) {
    reject("the file is cut short: {} bytes can't hold an array of shape {}", packed.size(),
           to_string(array.shape));
  }
  std::string piece;
  Tensor tensor = read_array_in_pieces(array, [&](std::size_t count) -> std::string_view {
    piece = gzip.read(count);
    if (piece.size() < count) {
      reject("the file is cut short: it doesn't hold all of an array of shape {}",
             to_string(array.shape));
    }
    return piece;
  });
  if (!gzip.read(1).empty()) {
    reject("the file holds more than its array of shape {}", to_string(array.shape));
  }
  return tensor;
}

Tensor read_idx(std::string_view bytes, const FileBytes* file) {
  if (is_gzip(bytes)) return parse_gzipped(bytes);
  ByteReader reader(bytes, std::endian::big);
  const StoredArray array = read_header(reader);
  return read_array(array, reader.rest(), file);
}

}  // namespace

Tensor parse_idx(std::string_view bytes) { return read_idx(bytes, nullptr); }

Tensor load_idx(const std::filesystem::path& file) {
  const FileBytes bytes(file);
  return in_file(file, [&] { return read_idx(bytes.view(), &bytes); });
}

}  // namespace convolt
