#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "convolt/preprocessing.hpp"
#include "convolt/tensor.hpp"
#include "formats/coco.hpp"
#include "formats/image/image.hpp"
#include "formats/image/raw_mask.hpp"

namespace convolt {

/// A class for each pixel, top row first.
struct Mask {
  static constexpr std::uint16_t unlabelled = 65535;

  int width = 0;
  int height = 0;
  std::vector<std::uint16_t> classes;

  /// In another size. Each pixel takes the class at its centre.
  Mask resized(int new_width, int new_height) const;

  /// What lies outside the mask is unlabelled.
  Mask part(PixelRect region) const;

  /// Writes it as u8 or u16. In either, the highest value is unlabelled.
  void write(DType dtype, void* target) const;
};

/// Where an image's mask comes from.
struct MaskFile {
  std::filesystem::path file;
  /// If the file is COCO's JSON, the image's part of it. Its categories count from 1.
  std::shared_ptr<const Coco::Picture> outlines;

  // What reading it showed.
  int width = 0;
  int height = 0;
  std::uint32_t checksum = 0;
  std::vector<std::pair<std::uint16_t, std::int64_t>> counts;  ///< Of the pixels of its classes.

  /// Throws `ErrorCode::invalid_data`, naming the file.
  RawMask read() const;
};

/// What the values in a data set's masks mean.
struct MaskCoding {
  bool by_colour = false;  ///< Otherwise a value is a grey level or a palette's index.
  std::map<std::uint32_t, std::uint16_t> classes;  ///< By value.
  std::size_t class_count = 0;
  std::optional<MaskValue> ignored;

  /// That of the masks in memory.
  DType dtype() const { return class_count < 256 ? DType::u8 : DType::u16; }

  /// Throws `ErrorCode::invalid_data` if the file has a value that it didn't have at first.
  Mask read(const MaskFile& file) const;
};

}  // namespace convolt
