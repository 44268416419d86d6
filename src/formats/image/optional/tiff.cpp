#include <algorithm>
#include <cstring>

#include "formats/image/decode.hpp"
#include "formats/image/exif.hpp"
#include "formats/image/optional/tiff_page.hpp"
#include "formats/image/samples.hpp"

namespace convolt {
namespace {

/// Whole bytes come from libtiff in the host's order. Other widths are packed from the top bit.
unsigned sample_at(const std::uint8_t* row, std::int64_t index, int bits) {
  if (bits == 8) return row[index];
  if (bits == 16) return row[2 * index] | row[2 * index + 1] << 8;
  const std::int64_t end = (index + 1) * bits;
  unsigned window = 0;
  for (std::int64_t i = index * bits / 8; i < (end + 7) / 8; ++i) window = window << 8 | row[i];
  return window >> (-end & 7) & ((1U << bits) - 1);
}

/// Copies the samples that we keep from a row of a strip or tile of `plane`.
template <class Sample>
void put_row(const TiffPage& page, int plane, const std::uint8_t* row, int width, Sample* target) {
  const int channels = page.size.channels;
  if (!page.planar && page.samples == channels && page.bits == 8 * sizeof(Sample)) {
    std::memcpy(target, row, width * page.size.pixel_bytes());
    return;
  }
  for (int c = 0; c < channels; ++c) {
    const int sample = c < page.colour_samples ? c : page.alpha_sample.value_or(c);
    if (page.planar && sample != plane) continue;
    for (std::int64_t x = 0; x < width; ++x) {
      target[x * channels + c] =
          sample_at(row, page.planar ? x : x * page.samples + sample, page.bits);
    }
  }
}

/// The samples that we keep, with the values that are stored.
template <class Sample>
Image read_samples(TiffFile& file, const TiffPage& page) {
  const ImageSize size = page.size;
  const int planes = page.planar ? page.samples : 1;
  const std::int64_t stride =
      (std::int64_t{page.block_width} * (page.samples / planes) * page.bits + 7) / 8;
  const auto block = std::make_unique_for_overwrite<std::uint8_t[]>(stride * page.block_height);
  Image image(size);
  for (int plane = 0; plane < planes; ++plane) {
    for (int top = 0; top < size.height; top += page.block_height) {
      // The last strip is shorter, whereas tiles are padded.
      const int rows = std::min(page.block_height, size.height - top);
      const std::size_t bytes = stride * (file.is_tiled() ? page.block_height : rows);
      for (int left = 0; left < size.width; left += page.block_width) {
        file.read_block(left, top, plane, {block.get(), bytes});
        for (int y = 0; y < rows; ++y) {
          put_row(page, plane, &block[y * stride], std::min(page.block_width, size.width - left),
                  reinterpret_cast<Sample*>(image.row(top + y)) + left * size.channels);
        }
      }
    }
  }
  return image;
}

/// libtiff knows the many ways in which YCbCr is subsampled and scaled.
Image read_ycbcr(TiffFile& file, ImageSize size) {
  const auto rgba = std::make_unique_for_overwrite<std::uint32_t[]>(size.pixels());
  file.read_rgba(size.width, size.height, rgba.get());
  Image image({size.width, size.height, 3});
  for (std::int64_t i = 0; i < size.pixels(); ++i) std::memcpy(image.row(0) + 3 * i, &rgba[i], 3);
  return image;
}

Image look_up_colours(const TiffFile& file, const TiffPage& page, Image indices) {
  const std::array<const std::uint16_t*, 3> palette = file.palette();
  const int entries = 1 << page.bits;
  // A palette has 16 bits, but some writers put 8 there.
  const bool is_narrow = std::ranges::all_of(palette, [&](const std::uint16_t* values) {
    return *std::max_element(values, values + entries) < 256;
  });
  const ImageSize size = page.size;
  Image image({size.width, size.height, size.channels + 2, size.sample_bytes});
  with_samples(indices, [&]<class Sample>(std::span<Sample> stored) {
    auto* target = reinterpret_cast<Sample*>(image.row(0));
    for (std::size_t i = 0; i < stored.size(); i += size.channels) {
      for (const std::uint16_t* values : palette) {
        *target++ = values[stored[i]] * (is_narrow ? 257 : 1) >> (16 - 8 * sizeof(Sample));
      }
      if (page.alpha_sample) *target++ = scale_sample<Sample>(stored[i + 1], entries - 1);
    }
  });
  return image;
}

void invert_colours(const TiffPage& page, Image& image) {
  with_samples(image, [&](auto samples) {
    for (std::size_t i = 0; i < samples.size(); i += page.size.channels) {
      for (auto& sample : samples.subspan(i, page.colour_samples)) sample = ~sample;
    }
  });
}

Image read_page(TiffFile& file, const TiffPage& page) {
  if (page.colours == TiffPage::ycbcr) return read_ycbcr(file, page.size);
  Image image = page.size.sample_bytes == 1 ? read_samples<std::uint8_t>(file, page)
                                            : read_samples<std::uint16_t>(file, page);
  if (page.colours == TiffPage::palette) {
    image = look_up_colours(file, page, std::move(image));
  } else {
    stretch_samples(image, page.bits);
  }
  if (page.premultiplied) unpremultiply(image);
  if (page.colours == TiffPage::inverted_grey || page.colours == TiffPage::cmyk) {
    invert_colours(page, image);
  }
  if (page.colours == TiffPage::cmyk) return inverted_cmyk_to_rgb(std::move(image));
  return image;
}

}  // namespace

Image decode_tiff(std::string_view bytes) {
  TiffFile file(bytes);
  const TiffPage page = open_main_page(file);
  return upright(read_page(file, page), page.orientation);
}

}  // namespace convolt
