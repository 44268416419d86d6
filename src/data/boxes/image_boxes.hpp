#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "convolt/true_box.hpp"

namespace convolt {

/// The objects that a data set marks in one image.
struct ImageBoxes {
  /// COCO's boxes stay as they are, since its measure takes them so. The others are cut to fit.
  enum class Format { coco, voc, yolo };

  Format format = Format::coco;
  std::filesystem::path source;  ///< The file that has them.
  std::string id;                ///< The image's in a file of COCO's results, as JSON has it.
  int width = 0;                 ///< As the source states it; 0 if it doesn't.
  int height = 0;
  /// In pixels; but YOLO's are shares of the image's size until that has been read.
  std::vector<TrueBox> boxes;
};

/// The classes of such a set.
struct BoxClasses {
  std::vector<std::string> names;
  std::vector<std::int64_t> ids;  ///< For each, in a file of COCO's results.
};

}  // namespace convolt
