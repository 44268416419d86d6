#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/image/image.hpp"

/// Pieces of pages that need no script and no other file. Strings are markup unless they are called
/// `text`.
namespace convolt::html {

/// Text from outside, fit for an element or a quoted attribute.
std::string escape(std::string_view text);

/// The same, keeping line breaks.
std::string escape_lines(std::string_view text);

std::string page(std::string_view title_text, const std::string& body);
std::string section(std::string_view heading, const std::string& content);
std::string note(const std::string& content);

/// A large figure above its name, for an element of the class "facts".
std::string fact(const std::string& value, std::string_view name);

using Row = std::vector<std::string>;

/// `alignment` has a '<' or a '>' for each column.
std::string table(std::string_view alignment, const Row& heading, const std::vector<Row>& rows);

/// An element that holds the pixels itself.
std::string image(ImageView pixels, std::string_view alternative_text);

// Figures, with a dash for NaN.
std::string count(std::int64_t value);  ///< "1,234"
std::string rounded(double value);      ///< "4.09 G"
std::string percent(double share);      ///< "91.25%"
std::string loss(double value);         ///< "0.2513"
std::string duration(double seconds);   ///< "12.3 s", "4.1 min", "2.2 h"

}  // namespace convolt::html
