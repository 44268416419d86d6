#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace convolt {

/// The class that a cell of an image list names. Accents are composed, no-break spaces become
/// spaces, and a whole number that has been through floats ("3.0", "3,00", "3.00E+00") is "3"
/// again. Other text, such as "007" or "1e3", stays as it is.
std::string read_label(std::string_view cell);

/// What parts the labels in a cell. Spaces do so only where none of these is used.
inline constexpr std::string_view tag_marks = ";|,";

/// The labels in a cell, between any of the `marks`. Python's ['cat', 'dog'] is read too.
std::vector<std::string> split_tags(std::string_view cell, std::string_view marks);

/// A number that fits a float32, with a decimal point or a decimal comma.
std::optional<double> read_number(std::string_view cell);

/// That, or 1 for "true" and "yes", and 0 for "false" and "no".
std::optional<double> read_number_or_flag(std::string_view cell);

/// Up to nine digits, perhaps after a minus: it fits an int.
bool is_whole_number(std::string_view label);

/// "#N/A", "#REF!" and the like.
bool is_formula_error(std::string_view cell);

/// "NaN", "n/a" and the like, which among names could be one.
bool is_missing_number(std::string_view cell);

}  // namespace convolt
