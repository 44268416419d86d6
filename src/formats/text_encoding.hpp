#pragma once

#include <string>
#include <string_view>

namespace convolt {

/// A text file's contents as UTF-8, without a byte-order mark. Reads UTF-8, UTF-16 of either order
/// with or without the mark, and failing those Windows-1252. Throws `ErrorCode::invalid_data` for
/// a file that isn't text.
std::string decode_text(std::string_view bytes);

/// `name` as valid UTF-8. A name that isn't is taken for Windows-1252, as old archives hold.
std::string as_utf8(std::string_view name);

/// The characters of `as_utf8(name)`, and the way back.
std::u32string to_code_points(std::string_view name);
std::string from_code_points(std::u32string_view codes);

/// `text` for a message: control characters, and bytes that aren't UTF-8, become "\x1b" and so on.
std::string printable(std::string_view text);

/// `text` without white space at either end, no-break spaces included.
std::string_view trimmed(std::string_view text);

/// `text` with A to Z in lower case.
std::string lower_case(std::string_view text);

}  // namespace convolt
