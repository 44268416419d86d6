#include "formats/npy.hpp"

#include <array>
#include <charconv>
#include <optional>

#include "convolt/files.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/limits.hpp"
#include "formats/stored_array.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

constexpr std::string_view magic = "\x93NUMPY";

/// Reads the Python literals of a header: {'descr': '<f4', 'fortran_order': False, 'shape': (3,), }
class Literals {
 public:
  explicit Literals(std::string_view text) : rest_(text) {}

  bool accept(std::string_view token) {
    rest_ = trimmed(rest_);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) unexpected(fmt::format("'{}'", token));
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t length = rest_.find(quote);
    if (quote == '\0' || length == std::string_view::npos) unexpected("a string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  bool boolean() {
    if (accept("True")) return true;
    if (!accept("False")) unexpected("True or False");
    return false;
  }

  Shape tuple() {
    Shape sizes;
    for (expect("("); !accept(")"); accept(",")) sizes.push_back(integer());
    return sizes;
  }

 private:
  std::int64_t integer() {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) unexpected("a size");
    rest_.remove_prefix(end - rest_.data());
    accept("L");  // Python 2 wrote this after long integers.
    return value;
  }

  [[noreturn]] void unexpected(std::string_view expected) const {
    reject("the npy header is damaged: expected {} at '{}'", expected,
           printable(rest_.substr(0, 20)));
  }

  std::string_view rest_;
};

/// `code` is NumPy's, without the byte order: "f4".
StoredType type_named(std::string_view code) {
  if (code.starts_with('O')) {
    reject("the array holds Python objects; save numbers, with one shape for all examples");
  }
  if (code.starts_with('U') || code.starts_with('S')) {
    reject("the array holds text; save numbers, with labels counted from 0");
  }
  const std::size_t size = code.size() == 2 ? code[1] - '0' : 0;
  if (std::has_single_bit(size) && size <= 8) {
    if (code == "b1") return {StoredType::boolean, size};
    if (code[0] == 'i') return {StoredType::signed_integer, size};
    if (code[0] == 'u') return {StoredType::unsigned_integer, size};
    if (code[0] == 'f' && size > 1) return {StoredType::floating, size};
  }
  reject("the array's type is '{}'; expected integers, or floats of up to 64 bits",
         printable(code.substr(0, 20)));
}

StoredArray parse_header(std::string_view text) {
  std::optional<std::string_view> descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;
  Literals header(text);
  for (header.expect("{"); !header.accept("}"); header.accept(",")) {
    const std::string_view key = header.string();
    header.expect(":");
    if (key == "descr") {
      if (header.accept("[")) reject("the array has named fields; save a plain array of numbers");
      descr = header.string();
    } else if (key == "fortran_order") {
      fortran_order = header.boolean();
    } else if (key == "shape") {
      shape = header.tuple();
    } else {
      reject("the npy header has the unknown key '{}'", printable(key.substr(0, 20)));
    }
  }
  if (!descr || !fortran_order || !shape) {
    reject("the npy header lacks one of 'descr', 'fortran_order' and 'shape'");
  }
  const std::endian order = descr->starts_with('>') ? std::endian::big : std::endian::little;
  if (descr->find_first_of("<>|=") == 0) descr->remove_prefix(1);
  return {type_named(*descr), *shape, order, *fortran_order};
}

/// Everything before the elements, in version 1, padded so that they start at a multiple of 64.
std::string header_for(const Tensor& tensor) {
  const StoredType type = stored_type_of(tensor.dtype());
  const std::string_view code = type.kind == StoredType::floating         ? "<f"
                                : type.kind == StoredType::signed_integer ? "<i"
                                : type.size == 1                          ? "|u"
                                                                          : "<u";
  std::string sizes;
  for (const std::int64_t size : tensor.shape()) {
    sizes += (sizes.empty() ? "" : ", ") + std::to_string(size);
  }
  if (tensor.shape().size() == 1) sizes += ',';
  std::string text = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                 code, type.size, sizes);
  const std::size_t prefix = magic.size() + 4;
  text.append(63 - (prefix + text.size()) % 64, ' ') += '\n';
  return std::string(magic) + bytes_of(1, 2) + bytes_of(text.size(), 2) + text;
}

Tensor read_npy(std::string_view bytes, const FileBytes* file) {
  if (bytes.starts_with("PK")) {
    reject("this is a zip archive, such as .npz; unzip it, or write each array with numpy.save");
  }
  if (!bytes.starts_with(magic)) reject("this is not an npy file; write one with numpy.save");
  ByteReader reader(bytes);
  reader.take(magic.size());
  const int version = reader.read<std::uint8_t>();
  reader.take(1);
  if (version < 1 || version > 3) reject("the npy version is {}; expected 1, 2 or 3", version);
  const std::int64_t length =
      version == 1 ? reader.read<std::uint16_t>() : reader.read<std::uint32_t>();
  if (length > limits::npy_header_bytes) {
    reject("the npy header claims {} bytes, and the limit is {}", length, limits::npy_header_bytes);
  }
  const StoredArray array = parse_header(reader.take(length));
  return read_array(array, reader.rest(), file);
}

}  // namespace

Tensor parse_npy(std::string_view bytes) { return read_npy(bytes, nullptr); }

Tensor load_npy(const std::filesystem::path& file) {
  const FileBytes bytes(file);
  return in_file(file, [&] { return read_npy(bytes.view(), &bytes); });
}

void save_npy(const std::filesystem::path& file, const Tensor& tensor) {
  const Tensor stored = tensor.to(tensor.dtype() == DType::bf16 ? DType::f32 : tensor.dtype());
  const std::string header = header_for(stored);
  replace_file(file, std::array<std::string_view, 2>{header, bytes_of(stored)});
}

}  // namespace convolt
