#include "formats/text_encoding.hpp"

#include <algorithm>
#include <array>

#include "formats/bytes.hpp"

namespace convolt {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

bool is_surrogate(char32_t code) { return code >= 0xD800 && code < 0xE000; }

void append_utf8(std::string& text, char32_t code) {
  const int trailing = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  constexpr std::array<char32_t, 4> lead{0x00, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(lead[trailing] | code >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

struct Character {
  char32_t code = 0;
  std::size_t length = 0;  ///< 0 if the bytes aren't UTF-8.
};

Character first_character(std::string_view text) {
  const std::uint8_t* bytes = unsigned_data(text);
  const std::size_t length = std::countl_one(bytes[0]);
  if (length == 0) return {bytes[0], 1};
  if (length == 1 || length > 4 || length > text.size()) return {};
  char32_t code = bytes[0] & (0x7F >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((bytes[i] & 0xC0) != 0x80) return {};
    code = code << 6 | (bytes[i] & 0x3F);
  }
  constexpr std::array<char32_t, 3> least{0x80, 0x800, 0x10000};
  if (code < least[length - 2] || code > 0x10FFFF || is_surrogate(code)) return {};
  return {code, length};
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = first_character(text).length;
    if (length == 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string from_windows_1252(std::string_view bytes) {
  // The bytes 0x80 to 0x9F. The others are their own code points.
  constexpr std::u16string_view block = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
  static_assert(block.size() == 32);
  std::string text;
  for (const unsigned char byte : bytes) {
    append_utf8(text, byte >= 0x80 && byte < 0xA0 ? block[byte - 0x80] : byte);
  }
  return text;
}

std::string from_utf16(std::string_view bytes, std::endian order) {
  std::string text;
  for (ByteReader reader(bytes, order); !reader.rest().empty();) {
    char32_t code = reader.read<std::uint16_t>();
    if (is_surrogate(code)) {
      const char32_t low = reader.read<std::uint16_t>();
      if (code >= 0xDC00 || low < 0xDC00 || !is_surrogate(low)) {
        reject("the text is damaged: byte {} doesn't end a UTF-16 character", reader.position());
      }
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    append_utf8(text, code);
  }
  return text;
}

/// Text has zero bytes only as the upper halves of UTF-16, so their places tell its order.
std::string from_any_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes, std::endian::little);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes, std::endian::big);
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < bytes.size(); ++i) zeros[i % 2] += bytes[i] == '\0';
  if (std::max(zeros[0], zeros[1]) > bytes.size() / 8 && bytes.size() % 2 == 0) {
    return from_utf16(bytes, zeros[0] > zeros[1] ? std::endian::big : std::endian::little);
  }
  return as_utf8(bytes.starts_with(utf8_mark) ? bytes.substr(utf8_mark.size()) : bytes);
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  std::string text = from_any_encoding(bytes);
  if (text.find('\0') != std::string::npos) reject("this is not a text file; save it as UTF-8");
  if (text.starts_with(utf8_mark)) text.erase(0, utf8_mark.size());
  return text;
}

std::string as_utf8(std::string_view name) {
  return is_utf8(name) ? std::string(name) : from_windows_1252(name);
}

std::u32string to_code_points(std::string_view name) {
  const std::string text = as_utf8(name);
  std::u32string codes;
  for (std::string_view rest = text; !rest.empty();) {
    const auto [code, length] = first_character(rest);
    codes += code;
    rest.remove_prefix(length);
  }
  return codes;
}

std::string from_code_points(std::u32string_view codes) {
  std::string text;
  for (const char32_t code : codes) append_utf8(text, code);
  return text;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    const bool plain = length > 0 && code >= 0x20 && (code < 0x7F || code >= 0xA0);
    if (plain) {
      result += text.substr(0, length);
    } else {
      result += fmt::format("\\x{:02x}", unsigned_data(text)[0]);
    }
    text.remove_prefix(plain ? length : 1);
  }
  return result;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::array<std::string_view, 5> spaces{" ", "\t", "\r", "\n", "\xC2\xA0"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : spaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

}  // namespace convolt
