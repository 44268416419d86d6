#pragma once

#include "convolt/dataset.hpp"
#include "data/masks/class_table.hpp"
#include "data/masks/mask.hpp"

namespace convolt {

/// The values that occur in the masks of a whole data set, each with a file that has it.
struct MaskCensus {
  using Files = std::map<std::uint32_t, std::filesystem::path>;

  Files numbers;                    ///< Grey levels and palettes' indices.
  Files colours;                    ///< Of all files, grey ones too.
  std::filesystem::path in_colour;  ///< A file that has no numbers, if there is one.
  std::filesystem::path lossy;      ///< Likewise, a JPEG.
  bool has_palettes = false;
  /// A colour has two indices, and an index two colours, as when each file has its own palette.
  bool palettes_differ = false;
  bool has_255_beside_1 = false;  ///< In one file.
};

/// Decides what the values mean, and gives the classes their `names`. Throws
/// `ErrorCode::invalid_data` where that would take a guess.
MaskCoding decide_coding(const MaskCensus& census, const ClassTable& table,
                         const DataOptions& options, std::vector<std::string>& names);

}  // namespace convolt
