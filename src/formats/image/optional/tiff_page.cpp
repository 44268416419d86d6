#include "formats/image/optional/tiff_page.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <vector>

#include "formats/bytes.hpp"
#include "formats/image/samples.hpp"
#include "formats/limits.hpp"

namespace convolt {
namespace {

using Short = std::uint16_t;
using Long = std::uint32_t;

struct PageOutline {
  double width = 0;
  double height = 0;
  bool is_secondary = false;  ///< Marked as a reduced copy or a mask.
};

PageOutline outline_of(const TiffFile& file) {
  const Long type = file.field<Long>(TIFFTAG_SUBFILETYPE).value_or(0);
  return {.width = static_cast<double>(file.field<Long>(TIFFTAG_IMAGEWIDTH).value_or(0)),
          .height = static_cast<double>(file.field<Long>(TIFFTAG_IMAGELENGTH).value_or(0)),
          .is_secondary = (type & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0};
}

/// Not every writer marks its thumbnails. They have the image's proportions to within a pixel, at
/// half its size or less.
bool is_thumbnail(PageOutline page, PageOutline main) {
  const double skew = std::abs(page.width * main.height - page.height * main.width);
  return page.width < main.width && 2 * page.width <= main.width + 1 &&
         skew <= std::max(main.width, main.height);
}

/// ImageJ may describe a whole stack with the tags of its first image.
int images_by_imagej(const TiffFile& file) {
  constexpr std::string_view key = "\nimages=";
  const std::string_view text = file.field<const char*>(TIFFTAG_IMAGEDESCRIPTION).value_or("");
  const std::size_t at = text.find(key);
  int images = 1;
  if (text.starts_with("ImageJ=") && at != std::string_view::npos) {
    std::from_chars(text.data() + at + key.size(), text.data() + text.size(), images);
  }
  return images;
}

void go_to_main_page(TiffFile& file) {
  std::vector<PageOutline> pages{outline_of(file)};
  while (file.next_page()) pages.push_back(outline_of(file));
  const auto main = std::ranges::max_element(pages, {}, [](PageOutline page) {
    return std::pair(!page.is_secondary, page.width * page.height);
  });
  if (pages.size() > 1) file.go_to_page(static_cast<int>(main - pages.begin()));

  if (main->is_secondary && !file.list_field<std::uint64_t>(TIFFTAG_SUBIFD).empty()) {
    reject("the TIFF's pages are only previews, as in a camera's raw file; convert it to PNG");
  }
  const std::int64_t images = std::ranges::count_if(
      pages, [&](PageOutline page) { return !page.is_secondary && !is_thumbnail(page, *main); });
  if (const auto count = std::max<std::int64_t>(images, images_by_imagej(file)); count > 1) {
    reject("the TIFF is a stack of {} images; save each one that you mean as a file", count);
  }
}

int checked_bits(const TiffFile& file) {
  const int bits = file.field<Short>(TIFFTAG_BITSPERSAMPLE).value_or(1);
  const int format = file.field<Short>(TIFFTAG_SAMPLEFORMAT).value_or(SAMPLEFORMAT_UINT);
  const bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
  if (is_unsigned && bits >= 1 && bits <= 16) return bits;
  const char* kind = is_unsigned                     ? "integers"
                     : format == SAMPLEFORMAT_INT    ? "signed integers"
                     : format == SAMPLEFORMAT_IEEEFP ? "floats"
                                                     : "complex numbers";
  reject(
      "the TIFF holds {}-bit {}, which don't say what is black and what is white; convert it to "
      "unsigned samples of 8 or 16 bits, or give the values as an npy array",
      bits, kind);
}

TiffPage::Colours colours_of(const TiffFile& file) {
  const std::optional<Short> photometric = file.field<Short>(TIFFTAG_PHOTOMETRIC);
  if (!photometric) reject("the TIFF doesn't say which colours its samples stand for");
  switch (*photometric) {
    case PHOTOMETRIC_MINISBLACK: return TiffPage::grey;
    case PHOTOMETRIC_MINISWHITE: return TiffPage::inverted_grey;
    case PHOTOMETRIC_PALETTE: return TiffPage::palette;
    case PHOTOMETRIC_RGB: return TiffPage::rgb;
    case PHOTOMETRIC_YCBCR: return TiffPage::ycbcr;
    case PHOTOMETRIC_SEPARATED:
      if (file.field<Short>(TIFFTAG_INKSET) != INKSET_MULTIINK) return TiffPage::cmyk;
      reject("the TIFF has inks other than CMYK; convert it to RGB");
    case PHOTOMETRIC_CIELAB:
    case PHOTOMETRIC_ICCLAB:
    case PHOTOMETRIC_ITULAB: reject("the TIFF has L*a*b* colours; convert it to RGB");
    default:
      reject("the TIFF has the photometric interpretation {}; convert it to grey or RGB",
             *photometric);
  }
}

int samples_for(TiffPage::Colours colours) {
  if (colours == TiffPage::cmyk) return 4;
  return colours == TiffPage::rgb || colours == TiffPage::ycbcr ? 3 : 1;
}

void find_alpha(const TiffFile& file, TiffPage& page) {
  const std::span<const Short> extras = file.list_field<Short>(TIFFTAG_EXTRASAMPLES);
  const auto alpha = std::ranges::find_if(extras, [](Short kind) {
    return kind == EXTRASAMPLE_ASSOCALPHA || kind == EXTRASAMPLE_UNASSALPHA;
  });
  if (alpha != extras.end()) {
    page.alpha_sample = page.samples - static_cast<int>(extras.end() - alpha);
    page.premultiplied = *alpha == EXTRASAMPLE_ASSOCALPHA;
  } else if (page.colours == TiffPage::rgb && page.samples == 4 && file.has_unlisted_samples()) {
    page.alpha_sample = 3;  // OpenCV writes RGBA so.
  }
}

/// Viewers leave out what follows whole colours, such as a saved selection. But more samples beside
/// a grey one are the bands of a measurement, and the first doesn't stand for the rest.
void check_samples(const TiffPage& page) {
  const int unused = page.samples - page.size.channels;
  const bool may_have_unused = page.colours == TiffPage::rgb || page.colours == TiffPage::cmyk;
  if (unused < 0) reject("the TIFF is damaged: {} channels can't hold its colours", page.samples);
  if ((unused > 0 && !may_have_unused) || page.samples > limits::tiff_channels ||
      (page.colours == TiffPage::ycbcr && page.alpha_sample)) {
    reject(
        "the TIFF has {} channels, which aren't those of a grey or colour image; convert it to "
        "RGB, or give the values as an npy array",
        page.samples);
  }
}

void find_blocks(const TiffFile& file, TiffPage& page) {
  const Long height = page.size.height;
  const ImageSize block =
      file.is_tiled()
          ? checked_size(file.field<Long>(TIFFTAG_TILEWIDTH).value_or(0),
                         file.field<Long>(TIFFTAG_TILELENGTH).value_or(0), 1)
          : checked_size(page.size.width,
                         std::min(file.field<Long>(TIFFTAG_ROWSPERSTRIP).value_or(height), height),
                         1);
  page.block_width = block.width;
  page.block_height = block.height;
}

}  // namespace

TiffPage open_main_page(TiffFile& file) {
  go_to_main_page(file);
  if (const Long depth = file.field<Long>(TIFFTAG_IMAGEDEPTH).value_or(1); depth > 1) {
    reject("the TIFF is a volume of {} slices; save each one that you mean as a file", depth);
  }
  TiffPage page{.colours = colours_of(file),
                .samples = file.field<Short>(TIFFTAG_SAMPLESPERPIXEL).value_or(1),
                .bits = checked_bits(file),
                .planar = file.field<Short>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE,
                .orientation = file.field<Short>(TIFFTAG_ORIENTATION).value_or(1)};
  page.colour_samples = samples_for(page.colours);
  find_alpha(file, page);
  page.size = checked_size(file.field<Long>(TIFFTAG_IMAGEWIDTH).value_or(0),
                           file.field<Long>(TIFFTAG_IMAGELENGTH).value_or(0),
                           page.colour_samples + page.alpha_sample.has_value(),
                           sample_bytes_for(page.bits));
  check_samples(page);
  find_blocks(file, page);
  if (page.colours == TiffPage::ycbcr && !page.planar &&
      file.field<Short>(TIFFTAG_COMPRESSION) == COMPRESSION_JPEG) {
    file.convert_jpeg_to_rgb();
    page.colours = TiffPage::rgb;
  }
  return page;
}

}  // namespace convolt
