#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "convolt/true_box.hpp"

// The files that label one image with boxes. All parsers throw `ErrorCode::invalid_data`.

namespace convolt {

/// In Pascal VOC's XML.
struct VocLabels {
  int width = 0;  ///< As stated; 0 if it isn't.
  int height = 0;
  std::vector<TrueBox> boxes;      ///< Without labels.
  std::vector<std::string> names;  ///< For each box.
};

VocLabels parse_voc(std::string_view bytes);

/// YOLO's rows: a class number, and then a box's centre and size, or a polygon. The results are
/// shares of the image's width and height, as the rows are.
std::vector<TrueBox> parse_yolo(std::string_view bytes);

/// The same for rows in which key points follow the box.
std::vector<TrueBox> parse_yolo_poses(std::string_view bytes);

/// YOLO's data.yaml.
struct YoloSet {
  std::string root;  ///< Its key `path`.
  /// For each split, the folders of its images or files that list them.
  std::vector<std::string> train;
  std::vector<std::string> validation;
  std::vector<std::string> test;
  std::vector<std::string> names;
  bool has_key_points = false;
};

YoloSet parse_yolo_set(std::string_view bytes);

/// `decode_text`, for a file that has to be within the limit for labels.
std::string decode_labels(std::string_view bytes);

}  // namespace convolt
