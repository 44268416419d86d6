#pragma once

#include <string>
#include <string_view>

namespace convolt {

/// "é" is one character as keyboards type it, and "e" with a combining mark as macOS names files.
/// These give `as_utf8(name)` in the one form and in the other: Unicode's NFC and NFD. A name
/// that is longer than any path, 4,096 bytes, keeps the form that it has.
std::string composed(std::string_view name);
std::string decomposed(std::string_view name);

/// Composed, and in one case in every script.
std::string case_folded(std::string_view name);

/// Without what a slip of the hand changes: full width, the kind of separator, and the case of a
/// word. A letter or two in another case, as in letter_A and letter_a, is meant.
std::string loose_name(std::string_view name);

}  // namespace convolt
