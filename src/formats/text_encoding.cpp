#include "formats/text_encoding.hpp"

#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <memory>

#include "formats/bytes.hpp"

namespace convolt {
namespace {

std::string_view without_utf8_mark(std::string_view text) {
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  return text.starts_with(mark) ? text.substr(mark.size()) : text;
}

struct Character {
  utf8proc_int32_t code = 0;
  utf8proc_ssize_t length = 0;  ///< Negative if the bytes aren't UTF-8.
};

Character first_character(std::string_view text) {
  Character first;
  first.length = utf8proc_iterate(unsigned_data(text), std::ssize(text), &first.code);
  return first;
}

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    const auto length = first_character(text).length;
    if (length < 0) return false;
    text.remove_prefix(length);
  }
  return true;
}

std::string to_utf8(std::string_view bytes, std::string_view encoding) {
  if (encoding == encodings::utf8) return std::string(bytes);
  iconv_t converter = iconv_open("UTF-8", std::string(encoding).c_str());
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    reject("the text is in {}, which this system's iconv lacks; save it as UTF-8", encoding);
  }
  const std::unique_ptr<void, int (*)(iconv_t)> owner(converter, iconv_close);
  std::string text(3 * bytes.size(), '\0');
  char* in = const_cast<char*>(bytes.data());
  char* out = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  while (unread > 0 && iconv(converter, &in, &unread, &out, &room) == std::size_t(-1)) {
    if (encoding != encodings::windows_1252) {
      reject("the text is damaged or cut short: byte {} starts no {} character", in - bytes.data(),
             encoding);
    }
    // iconv refuses five bytes that Windows reads as the control characters of the same numbers.
    const auto length = utf8proc_encode_char(static_cast<unsigned char>(*in++),
                                             reinterpret_cast<utf8proc_uint8_t*>(out));
    --unread;
    out += length;
    room -= length;
  }
  return {text.data(), out};
}

}  // namespace

std::string_view encoding_of(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return encodings::utf16_little;
  if (bytes.starts_with("\xFE\xFF")) return encodings::utf16_big;
  // Text has zero bytes only as the upper halves of UTF-16, so their places tell its order.
  std::array<std::size_t, 2> zeros{};
  for (std::size_t i = 0; i < bytes.size(); ++i) zeros[i % 2] += bytes[i] == '\0';
  if (std::max(zeros[0], zeros[1]) > bytes.size() / 8 && bytes.size() % 2 == 0) {
    return zeros[0] > zeros[1] ? encodings::utf16_big : encodings::utf16_little;
  }
  return is_utf8(bytes) ? encodings::utf8 : encodings::windows_1252;
}

std::string decode_text(std::string_view bytes) {
  const std::string text = to_utf8(without_utf8_mark(bytes), encoding_of(bytes));
  if (text.find('\0') != std::string::npos) reject("this is not a text file; save it as UTF-8");
  return std::string(without_utf8_mark(text));
}

std::string as_utf8(std::string_view name) {
  return to_utf8(name, is_utf8(name) ? encodings::utf8 : encodings::windows_1252);
}

std::vector<TextLine> lines_of(std::string_view text) {
  std::vector<TextLine> lines;
  for (int number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    if (!trimmed(line).empty()) lines.push_back({number, trimmed(line)});
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
  }
  return lines;
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto [code, length] = first_character(text);
    const bool plain = length > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC;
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
