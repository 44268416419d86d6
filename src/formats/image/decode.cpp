#include "formats/image/decode.hpp"

#include <algorithm>
#include <array>

#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

using namespace std::string_view_literals;

struct Decoder {
  Image (*decode)(std::string_view) = nullptr;  ///< None for a format that we only recognise.
  std::string_view missing_library;             ///< What this build lacks to have one.
  std::string_view package;
};

#ifdef CONVOLT_GIF
constexpr Decoder gif{decode_gif};
#else
constexpr Decoder gif{nullptr, "giflib", "libgif-dev"};
#endif

#ifdef CONVOLT_HEIF
constexpr Decoder heif{decode_heif};
#else
constexpr Decoder heif{nullptr, "libheif 1.15 or later", "libheif-dev"};
#endif

#ifdef CONVOLT_TIFF
constexpr Decoder tiff{decode_tiff};
#else
constexpr Decoder tiff{nullptr, "libtiff 4.5 or later", "libtiff-dev"};
#endif

#ifdef CONVOLT_WEBP
constexpr Decoder webp{decode_webp};
#else
constexpr Decoder webp{nullptr, "libwebp", "libwebp-dev"};
#endif

struct Format {
  std::string_view name;
  /// '?' stands for any byte, '_' for white space, '9' for that or a number.
  std::string_view signature;
  Decoder decoder;
};

constexpr std::array formats{
    Format{"JPEG", "\xFF\xD8\xFF", {decode_jpeg}},
    Format{"PNG", "\x89PNG", {decode_png}},
    Format{"BMP", "BM?????????????\0\0\0"sv, {decode_bmp}},
    Format{"PNM", "P1_9", {decode_pnm}},
    Format{"PNM", "P2_9", {decode_pnm}},
    Format{"PNM", "P3_9", {decode_pnm}},
    Format{"PNM", "P4_9", {decode_pnm}},
    Format{"PNM", "P5_9", {decode_pnm}},
    Format{"PNM", "P6_9", {decode_pnm}},
    Format{"PAM", "P7\n"},
    Format{"WebP", "RIFF????WEBP", webp},
    Format{"HEIC", "????ftyphei", heif},
    Format{"HEIC", "????ftyphev", heif},
    Format{"HEIF", "????ftypmif", heif},
    Format{"HEIF", "????ftypmsf1", heif},
    Format{"AVIF", "????ftypavi", heif},
    Format{"GIF", "GIF8?a", gif},
    Format{"Canon raw", "II*\0????CR\2"sv},
    Format{"TIFF", "II*\0"sv, tiff},
    Format{"TIFF", "MM\0*"sv, tiff},
    Format{"TIFF", "II+\0"sv, tiff},  // BigTIFF.
    Format{"TIFF", "MM\0+"sv, tiff},
    Format{"JPEG 2000", "\0\0\0\x0CjP  "sv},
    Format{"JPEG XL", "\0\0\0\x0CJXL "sv},
    Format{"JPEG XL", "\xFF\x0A"},
};

bool matches(char pattern, char byte) {
  if (pattern == '9') return "0123456789+- \t\r\n#"sv.find(byte) != std::string_view::npos;
  if (pattern == '_') return " \t\r\n#"sv.find(byte) != std::string_view::npos;
  return pattern == '?' || pattern == byte;
}

const Format* format_of(std::string_view bytes) {
  for (const Format& format : formats) {
    if (bytes.size() >= format.signature.size() &&
        std::equal(format.signature.begin(), format.signature.end(), bytes.begin(), matches)) {
      return &format;
    }
  }
  return nullptr;
}

}  // namespace

bool is_format(std::string_view bytes, std::string_view name) {
  const Format* format = format_of(bytes);
  return format != nullptr && format->name == name;
}

Image decode_image(std::string_view bytes) {
  if (bytes.empty()) reject("the file is empty");
  const Format* format = format_of(bytes);
  if (format == nullptr) {
    reject("this is not an image in a format that Convolt knows: it starts with '{}'",
           printable(bytes.substr(0, 16)));
  }
  const Decoder& decoder = format->decoder;
  if (!decoder.missing_library.empty()) {
    reject("{} images need {}, which this build lacks; install it (apt install {}) and build again",
           format->name, decoder.missing_library, decoder.package);
  }
  if (decoder.decode == nullptr) {
    reject("Convolt doesn't read {} images; convert it to PNG or JPEG", format->name);
  }
  return decoder.decode(bytes);
}

Image decode_region(std::string_view bytes, const PickRegion& pick) {
  if (is_format(bytes, "JPEG")) return decode_jpeg_region(bytes, pick);
  const Image whole = decode_image(bytes);
  return cut(whole.view(), pick(whole.size()));
}

bool has_image_signature(std::string_view start) { return format_of(start) != nullptr; }

bool has_image_extension(std::string_view name) {
  static constexpr std::array extensions{"jpg"sv,  "jpeg"sv, "png"sv,  "bmp"sv,  "jpe"sv, "jfif"sv,
                                         "dib"sv,  "pbm"sv,  "pgm"sv,  "ppm"sv,  "pnm"sv, "pam"sv,
                                         "webp"sv, "heic"sv, "heif"sv, "avif"sv, "gif"sv, "tif"sv,
                                         "tiff"sv, "jp2"sv,  "jxl"sv,  "tga"sv,  "psd"sv, "exr"sv,
                                         "dng"sv,  "cr2"sv,  "nef"sv,  "arw"sv};
  const std::size_t dot = name.rfind('.');
  if (dot == std::string_view::npos) return false;
  const std::string extension = lower_case(name.substr(dot + 1));
  return std::find(extensions.begin(), extensions.end(), extension) != extensions.end();
}

}  // namespace convolt
