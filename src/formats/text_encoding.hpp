#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace convolt {

/// The encodings that text files may have, by iconv's names.
namespace encodings {
constexpr std::string_view utf8 = "UTF-8";
constexpr std::string_view utf16_little = "UTF-16LE";
constexpr std::string_view utf16_big = "UTF-16BE";
constexpr std::string_view windows_1252 = "Windows-1252";
}  // namespace encodings

/// UTF-16 if a byte-order mark or zero bytes say so, UTF-8 if the bytes are valid as that, and else
/// Windows-1252. This is a fixed rule because statistical detectors misread short lists of names,
/// even those in UTF-8.
std::string_view encoding_of(std::string_view bytes);

/// A text file's contents as UTF-8, without a byte-order mark. Throws `ErrorCode::invalid_data` for
/// a file that isn't text.
std::string decode_text(std::string_view bytes);

/// `name` as valid UTF-8. A name that isn't is taken for Windows-1252, as old archives hold.
std::string as_utf8(std::string_view name);

/// `text` for a message: control characters, and bytes that aren't UTF-8, become "\x1b" and so on.
std::string printable(std::string_view text);

/// `text` without white space at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);

struct TextLine {
  int number;  ///< From 1.
  std::string_view text;
};

/// Those that aren't blank, trimmed. They may end in LF, CR or both.
std::vector<TextLine> lines_of(std::string_view text);

/// `text` with A to Z in lower case.
std::string lower_case(std::string_view text);

}  // namespace convolt
