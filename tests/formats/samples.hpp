#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "convolt/types.hpp"
#include "formats/image/image.hpp"

// Valid files, written byte by byte, with what they mean. The tests read them, and the fuzzers
// start from them.
namespace convolt::test {

inline constexpr auto big = std::endian::big;
inline constexpr auto little = std::endian::little;

/// The lowest `size` bytes of each value.
inline std::string pack(const std::vector<std::int64_t>& values, int size = 1,
                        std::endian order = std::endian::little) {
  std::string bytes;
  for (const std::int64_t value : values) {
    for (int i = 0; i < size; ++i) {
      bytes += static_cast<char>(value >> 8 * (order == std::endian::big ? size - 1 - i : i));
    }
  }
  return bytes;
}

struct Sample {
  std::string name;
  std::string bytes;
};

/// Samples of either depth.
using Pixels = std::vector<int>;

Pixels pixels_of(ImageView image);

struct ImageSample {
  std::string name;
  std::string bytes;
  ImageSize size;
  Pixels pixels;
};

struct BmpFields {
  int width = 3;
  int height = 2;
  int bits = 24;
  int compression = 0;
  int header_bytes = 40;
  std::vector<std::int64_t> masks;
  std::vector<std::int64_t> palette;  ///< 0xRRGGBB.
};

std::string bmp_file(const BmpFields& fields, std::string_view data);

struct PngFields {
  int width = 3;
  int height = 1;
  int bits = 8;
  int colour_type = 0;
  bool interlaced = false;
  std::string palette;
  std::string transparency;
  std::string exif_before;  ///< The eXIf chunk, on either side of the pixels.
  std::string exif_after;
};

/// `rows` are stored unfiltered; an interlaced file has those of each pass.
std::string png_file(const PngFields& fields, const std::vector<std::string>& rows);

/// The contents of a JPEG's APP1 segment.
std::string exif_segment(int orientation, std::endian order);

/// The same without its signature, as other formats have it.
inline std::string exif_data(int orientation) {
  return exif_segment(orientation, std::endian::big).substr(6);
}

/// How `stored`, of 3×2 pixels, is shown in an orientation from 1 to 8.
ImageSample shown(ImageSample stored, int orientation);

std::vector<Sample> exif_samples();  ///< Each gives the orientation 6.
std::vector<ImageSample> bmp_samples();
std::vector<ImageSample> png_samples();
std::vector<ImageSample> pnm_samples();

struct ArraySample {
  std::string name;
  std::string bytes;
  DType dtype;
  Shape shape;
  std::vector<double> values;
};

std::string npy_file(std::string_view header, std::string_view data, int version = 1);
std::string safetensors_file(std::string_view header, std::string_view data);
std::string gzip_file(std::string_view contents);

std::vector<ArraySample> npy_samples();
std::vector<ArraySample> idx_samples();
std::vector<ArraySample> safetensors_samples();  ///< The array is the tensor "a".

/// Each lists a.png as a cat, b.png as a Käfer and c.png as a cat.
std::vector<Sample> list_samples();

/// Each has one image of 6×4 pixels, with a "cat" in columns 1 to 3 of rows 1 and 2.
std::vector<Sample> coco_samples();

/// Each has one object in an image of 8×4 pixels, from (2, 1) to (6, 2.5): a "Käfer", or class 3.
std::vector<Sample> voc_samples();
std::vector<Sample> yolo_samples();

}  // namespace convolt::test
