#pragma once

#include <string>
#include <string_view>

namespace convolt {

/// "é" is one character as keyboards type it, and "e" with a combining mark as macOS names files.
/// These give a name, as UTF-8, in the one form and in the other. They cover Latin, modern Greek,
/// Cyrillic, kana and Hangul, and leave the rest as it is.
std::string composed(std::string_view name);
std::string decomposed(std::string_view name);

}  // namespace convolt
