#include "formats/accents.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <sstream>

#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

constexpr std::size_t longest_path = 4096;

std::string normalized(std::string_view name, utf8proc_option_t form) {
  // A data set may have millions of names, and nearly all are ASCII.
  if (std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; })) {
    return std::string(name);
  }
  std::string text = as_utf8(name);
  // utf8proc takes quadratic time to sort a run of marks.
  if (name.size() > longest_path) return text;
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(unsigned_data(text), std::ssize(text), &result,
                   static_cast<utf8proc_option_t>(form | UTF8PROC_STABLE));
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  if (size < 0) reject("the name '{}' can't be read: {}", printable(name), utf8proc_errmsg(size));
  return {result, result + size};
}

}  // namespace

std::string composed(std::string_view name) { return normalized(name, UTF8PROC_COMPOSE); }

std::string decomposed(std::string_view name) { return normalized(name, UTF8PROC_DECOMPOSE); }

std::string case_folded(std::string_view name) {
  return lower_case(
      normalized(name, static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD)));
}

std::string loose_name(std::string_view name) {
  std::string plain =
      normalized(name, static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT));
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0) != 0x80; };
  std::string result;
  std::ranges::replace_if(
      plain, [](char c) { return c == '.' || c == '_'; }, ' ');
  std::istringstream words(plain);
  for (std::string word; words >> word;) {
    if (!result.empty()) result += ' ';
    result += std::ranges::count_if(word, starts_character) > 2 ? case_folded(word) : word;
  }
  return result.empty() ? std::string(name) : result;
}

}  // namespace convolt
