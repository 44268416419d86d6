#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <string>

#include "formats/bytes.hpp"
#include "formats/image/decode.hpp"
#include "formats/image/exif.hpp"
#include "formats/image/optional/heif_library.hpp"
#include "formats/image/samples.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

const Libheif& libheif() {
  static const Libheif loaded;
  return loaded;
}

template <class Object, class Release>
std::unique_ptr<Object, Release> owned(Object* object, Release release) {
  if (object == nullptr) throw std::bad_alloc();
  return {object, release};
}

struct Codec {
  heif_compression_format id;
  std::string_view name;
  std::string_view format;
  std::string_view package;
};

/// The first box lists the standards that the file follows.
Codec codec_of(std::string_view bytes) {
  const std::string_view brands =
      bytes.substr(0, number_from(bytes.substr(0, 4), std::endian::big));
  if (brands.find("avi") != std::string_view::npos) {
    return {heif_compression_AV1, "AV1", "AVIF", "libheif-plugin-aomdec"};
  }
  return {heif_compression_HEVC, "HEVC", "HEIC", "libheif-plugin-libde265"};
}

bool is_grey(Image& image) {
  bool grey = true;
  with_samples(image, [&](auto samples) {
    for (std::size_t i = 0; grey && i < samples.size(); i += image.size().channels) {
      grey = samples[i] == samples[i + 1] && samples[i] == samples[i + 2];
    }
  });
  return grey;
}

class HeifDecoder {
 public:
  explicit HeifDecoder(std::string_view bytes) : bytes_(bytes), codec_(codec_of(bytes)) {}

  Image decode() const {
    const auto context = owned(lib_.heif_context_alloc(), lib_.heif_context_free);
    lib_.heif_context_set_max_decoding_threads(context.get(), 0);  // Callers have a file each.
    check(lib_.heif_context_read_from_memory_without_copy(context.get(), bytes_.data(),
                                                          bytes_.size(), nullptr));
    heif_image_handle* primary = nullptr;
    check(lib_.heif_context_get_primary_image_handle(context.get(), &primary));
    const auto handle = owned(primary, lib_.heif_image_handle_release);

    const bool alpha = lib_.heif_image_handle_has_alpha_channel(primary) != 0;
    const ImageSize stored =
        checked_size(lib_.heif_image_handle_get_ispe_width(primary),
                     lib_.heif_image_handle_get_ispe_height(primary), alpha ? 4 : 3,
                     sample_bytes_for(lib_.heif_image_handle_get_luma_bits_per_pixel(primary)));
    // A grid of tiles states its size once more, and may be padded to whole tiles.
    constexpr int most_padding = 1024;
    lib_.heif_context_set_maximum_image_size_limit(
        context.get(), std::max(stored.width, stored.height) + most_padding);

    Image image = decode_rgb(primary, stored);
    if (has_full_range(primary, lib_.heif_image_handle_get_nclx_color_profile) != true &&
        is_grey(image)) {
      expand_monochrome(primary, image);
    }
    if (alpha && lib_.heif_image_handle_is_premultiplied_alpha(primary) != 0) unpremultiply(image);
    return image;
  }

 private:
  using Picture = std::unique_ptr<heif_image, void (*)(const heif_image*)>;

  void check(const heif_error& error) const {
    if (error.code == heif_error_Ok) return;
    const bool past_limit = error.subcode == heif_suberror_Security_limit_exceeded;
    if (error.code == heif_error_Memory_allocation_error && !past_limit) throw std::bad_alloc();
    if (lib_.heif_have_decoder_for_format(codec_.id) == 0) {
      reject("{} images need libheif's decoder for {}; install it (apt install {})", codec_.format,
             codec_.name, codec_.package);
    }
    reject("the {} is damaged or unusual: {}", codec_.format, printable(error.message));
  }

  /// libheif would pick dav1d, which prints its errors and starts a thread for every core.
  const char* preferred_decoder() const {
    std::array<const heif_decoder_descriptor*, 8> decoders{};
    const int count =
        lib_.heif_get_decoder_descriptors(codec_.id, decoders.data(), decoders.size());
    for (const heif_decoder_descriptor* decoder : std::span(decoders).first(count)) {
      const char* name = lib_.heif_decoder_descriptor_get_id_name(decoder);
      if (name != nullptr && std::string_view(name) == "aom") return name;
    }
    return nullptr;
  }

  /// libheif crops, turns and mirrors the image as its properties say. The orientation in its EXIF
  /// data only repeats that.
  Picture decode_as(const heif_image_handle* handle, heif_colorspace space,
                    heif_chroma layout) const {
    const auto options = owned(lib_.heif_decoding_options_alloc(), lib_.heif_decoding_options_free);
    options->decoder_id = preferred_decoder();
    heif_image* decoded = nullptr;
    check(lib_.heif_decode_image(handle, &decoded, space, layout, options.get()));
    return owned(decoded, lib_.heif_image_release);
  }

  Image decode_rgb(const heif_image_handle* handle, ImageSize stored) const {
    constexpr heif_chroma layouts[2][2]{
        {heif_chroma_interleaved_RGB, heif_chroma_interleaved_RGBA},
        {heif_chroma_interleaved_RRGGBB_LE, heif_chroma_interleaved_RRGGBBAA_LE}};
    const Picture rgb = decode_as(handle, heif_colorspace_RGB,
                                  layouts[stored.sample_bytes - 1][stored.channels - 3]);
    Image image = copy_plane(rgb.get(), heif_channel_interleaved, stored);
    stretch_samples(image,
                    lib_.heif_image_get_bits_per_pixel_range(rgb.get(), heif_channel_interleaved));
    return image;
  }

  /// `like` has the channels and the depth that the plane should have.
  Image copy_plane(const heif_image* picture, heif_channel plane, ImageSize like) const {
    const int bits = lib_.heif_image_get_bits_per_pixel_range(picture, plane);
    int stride = 0;
    const std::uint8_t* row = lib_.heif_image_get_plane_readonly(picture, plane, &stride);
    if (row == nullptr || bits < 8 || bits > 16 || sample_bytes_for(bits) != like.sample_bytes) {
      reject("the {} is damaged: its pixels don't have the depth that it claims", codec_.format);
    }
    Image image(checked_size(lib_.heif_image_get_width(picture, plane),
                             lib_.heif_image_get_height(picture, plane), like.channels,
                             like.sample_bytes));
    for (int y = 0; y < image.size().height; ++y, row += stride) {
      std::memcpy(image.row(y), row, image.size().row_bytes());
    }
    return image;
  }

  /// Nothing if `source` has no colour profile that says.
  template <class Source>
  std::optional<bool> has_full_range(const Source* source,
                                     heif_error (*get)(const Source*,
                                                       heif_color_profile_nclx**)) const {
    heif_color_profile_nclx* profile = nullptr;
    if (get(source, &profile).code != heif_error_Ok) return std::nullopt;
    return owned(profile, lib_.heif_nclx_color_profile_free)->full_range_flag != 0;
  }

  /// Video's range has black at 16 and white at 235. libheif expands it when it converts colours,
  /// but copies a monochrome image to RGB as it is. Only decoding tells whether an image is one.
  void expand_monochrome(const heif_image_handle* handle, Image& rgb) const {
    const Picture native = decode_as(handle, heif_colorspace_undefined, heif_chroma_undefined);
    if (lib_.heif_image_get_colorspace(native.get()) != heif_colorspace_monochrome ||
        has_full_range(native.get(), lib_.heif_image_get_nclx_color_profile).value_or(true)) {
      return;
    }
    const ImageSize size = rgb.size();
    Image luma = copy_plane(native.get(), heif_channel_Y, {0, 0, 1, size.sample_bytes});
    const int shift = lib_.heif_image_get_bits_per_pixel_range(native.get(), heif_channel_Y) - 8;
    const int black = 16 << shift;
    const int white = 235 << shift;
    with_samples(luma, [&]<class Sample>(std::span<Sample> values) {
      auto* pixel = reinterpret_cast<Sample*>(rgb.row(0));
      for (const int value : values.first(std::min(size.pixels(), luma.size().pixels()))) {
        const int level = std::clamp(value, black, white) - black;
        std::fill_n(pixel, 3, scale_sample<Sample>(level, white - black));
        pixel += size.channels;
      }
    });
  }

  const Libheif& lib_ = libheif();
  std::string_view bytes_;
  Codec codec_;
};

/// Replaces each mirroring in `bytes` by a box of free space, and gives the orientation that it
/// stood for. Nothing unless there is one and they all agree.
std::optional<int> take_out_mirroring(std::string& bytes) {
  constexpr std::string_view mirror("\0\0\0\x09imir", 8);  // The axis follows.
  std::optional<int> orientation;
  for (std::size_t at = bytes.find(mirror); at != std::string::npos; at = bytes.find(mirror, at)) {
    const int found = (bytes[at + mirror.size()] & 1) != 0 ? 2 : 4;
    if (orientation.value_or(found) != found) return std::nullopt;
    orientation = found;
    bytes.replace(at + 4, 4, "free");
  }
  return orientation;
}

}  // namespace

Image decode_heif(std::string_view bytes) {
  try {
    return HeifDecoder(bytes).decode();
  } catch (const Error& error) {
    // Older versions of libheif mirror only 8 bits. It is the last transform, so it can wait for
    // us.
    if (std::string_view(error.what()).find("only mirror") == std::string_view::npos) throw;
    std::string unmirrored(bytes);
    const std::optional<int> orientation = take_out_mirroring(unmirrored);
    if (!orientation) throw;
    return upright(HeifDecoder(unmirrored).decode(), *orientation);
  }
}

}  // namespace convolt
