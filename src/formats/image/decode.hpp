#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "formats/image/image.hpp"

namespace convolt {

/// Decodes a file of any format that we read, told by its content, into an upright image. It has
/// alpha if the file does, and 16-bit samples if the file's have more than 8 bits. No gamma or
/// colour profile is applied. Of an animation it is the first frame.
///
/// Throws `ErrorCode::invalid_data` for a damaged file, for another format, and for one whose
/// library is missing. A header that claims more pixels than the limit is refused before they are
/// allocated, and so is one that claims more than the rest could hold, where the format tells.
Image decode_image(std::string_view bytes);

inline Image decode_bytes(std::span<const std::byte> bytes) {
  return decode_image({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
}

/// Picks a part of an image of the size given.
using PickRegion = std::function<PixelRect(ImageSize)>;

/// The pixels that `decode_image` gives in a region. A JPEG is decoded no further than need be, so
/// damage outside the region may pass.
Image decode_region(std::string_view bytes, const PickRegion& pick);

/// The same, for a file known to start with the format's signature.
Image decode_bmp(std::string_view bytes);
Image decode_jpeg(std::string_view bytes);
Image decode_png(std::string_view bytes);
Image decode_pnm(std::string_view bytes);
Image decode_jpeg_region(std::string_view bytes, const PickRegion& pick);

/// A PNG with a palette gives its indices, and the palette's 256 colours as 0xRRGGBB. One of 2 or 4
/// grey bits keeps its numbers.
Image decode_png_numbers(std::string_view bytes, std::vector<std::uint32_t>& palette);

/// Whether the bytes start as a file of this format does: "JPEG", "PNG".
bool is_format(std::string_view bytes, std::string_view name);

/// These exist only in a build that found the format's library.
Image decode_gif(std::string_view bytes);
Image decode_heif(std::string_view bytes);
Image decode_tiff(std::string_view bytes);
Image decode_webp(std::string_view bytes);

/// How much of a file `has_image_signature` needs.
constexpr std::size_t image_signature_bytes = 32;

/// Whether a file starts, or is named, as an image of any common format does. Those that we don't
/// read count too, so that they are reported and not skipped.
bool has_image_signature(std::string_view start);
bool has_image_extension(std::string_view name);

}  // namespace convolt
