#pragma once

#include <optional>

#include "formats/image/image.hpp"
#include "formats/image/optional/tiff_file.hpp"

namespace convolt {

/// What the tags of a TIFF's page say about its pixels.
struct TiffPage {
  enum Colours { grey, inverted_grey, palette, rgb, cmyk, ycbcr };

  ImageSize size;  ///< Of the samples that we keep: those of the colours, and then alpha.
  Colours colours = grey;
  int colour_samples = 0;
  std::optional<int> alpha_sample;
  bool premultiplied = false;
  int samples = 0;  ///< All that a pixel has in the file.
  int bits = 0;     ///< Of each sample, from 1 to 16.
  bool planar = false;
  int block_width = 0;  ///< Of a strip or a tile.
  int block_height = 0;
  int orientation = 1;
};

/// Turns to the page that is the file's image, past any thumbnails, smaller copies and masks.
/// Refuses a stack of images, and samples that have no one reading as grey or colour.
TiffPage open_main_page(TiffFile& file);

}  // namespace convolt
