#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/folder.hpp"

namespace convolt {

/// What a data set says about the classes in its masks.
struct ClassTable {
  std::filesystem::path file;
  std::vector<std::string> names;      ///< By class number.
  std::vector<std::uint32_t> colours;  ///< 0xRRGGBB for each name, or none.
};

/// The colour table in `folder`, or else its classes.txt. It has no names if there is neither.
ClassTable find_class_table(const Folder& folder);

/// Reads lines that each have a name and a colour, in either order.
ClassTable parse_colour_table(std::string_view bytes);

/// "#80ff00", and the way back.
std::string colour_name(std::uint32_t colour);
std::optional<std::uint32_t> colour_named(std::string_view name);

}  // namespace convolt
