#pragma once

#include <tiffio.h>

#include <array>
#include <cstdarg>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "formats/system_library.hpp"

namespace convolt {

/// libtiff links half a dozen codecs, which would slow every start, and of which libjbig is under
/// the GPL. Its version 4.5 brought this soname, and error handlers for each file.
struct Libtiff {
  SystemLibrary library{"libtiff.so.6", "TIFF images", "libtiff6"};
  CONVOLT_LIBRARY_FUNCTION(TIFFClientOpenExt);
  CONVOLT_LIBRARY_FUNCTION(TIFFClose);
  CONVOLT_LIBRARY_FUNCTION(TIFFComputeStrip);
  CONVOLT_LIBRARY_FUNCTION(TIFFComputeTile);
  CONVOLT_LIBRARY_FUNCTION(TIFFGetField);
  CONVOLT_LIBRARY_FUNCTION(TIFFIsTiled);
  CONVOLT_LIBRARY_FUNCTION(TIFFLastDirectory);
  CONVOLT_LIBRARY_FUNCTION(TIFFOpenOptionsAlloc);
  CONVOLT_LIBRARY_FUNCTION(TIFFOpenOptionsFree);
  CONVOLT_LIBRARY_FUNCTION(TIFFOpenOptionsSetErrorHandlerExtR);
  CONVOLT_LIBRARY_FUNCTION(TIFFOpenOptionsSetWarningHandlerExtR);
  CONVOLT_LIBRARY_FUNCTION(TIFFReadDirectory);
  CONVOLT_LIBRARY_FUNCTION(TIFFReadEncodedStrip);
  CONVOLT_LIBRARY_FUNCTION(TIFFReadEncodedTile);
  CONVOLT_LIBRARY_FUNCTION(TIFFReadRGBAImageOriented);
  CONVOLT_LIBRARY_FUNCTION(TIFFSetDirectory);
  CONVOLT_LIBRARY_FUNCTION(TIFFSetField);
};

/// A TIFF file in memory, open at one of its pages. What libtiff reports is thrown as
/// `ErrorCode::invalid_data`, and never printed.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  /// Returns false at the last page.
  bool next_page();
  void go_to_page(int page);

  /// `Value` must be the type that libtiff has for the tag.
  template <class Value>
  std::optional<Value> field(std::uint32_t tag) const {
    Value value{};
    if (lib_.TIFFGetField(tiff_.get(), tag, &value) == 0) return std::nullopt;
    return value;
  }

  template <class Value>
  std::span<const Value> list_field(std::uint32_t tag) const {
    std::uint16_t count = 0;
    const Value* values = nullptr;
    if (lib_.TIFFGetField(tiff_.get(), tag, &count, &values) == 0) return {};
    return {values, count};
  }

  /// Red, green and blue, each with an entry for every value of a sample.
  std::array<const std::uint16_t*, 3> palette() const;

  /// Whether the page has more samples than colours, but doesn't list them as extra samples.
  /// libtiff then lists them as unspecified.
  bool has_unlisted_samples() const { return has_unlisted_samples_; }

  bool is_tiled() const { return lib_.TIFFIsTiled(tiff_.get()) != 0; }

  /// From now on, a page that is compressed as JPEG in YCbCr is read as RGB.
  void convert_jpeg_to_rgb();

  /// Fills `target` with the strip or tile of `plane` whose corner is given.
  void read_block(int left, int top, int plane, std::span<std::uint8_t> target);

  /// The page as it is stored, converted by libtiff to bytes of red, green, blue and alpha.
  void read_rgba(int width, int height, std::uint32_t* target);

 private:
  static int on_error(TIFF*, void* file, const char* module, const char* format, va_list values);
  static int on_warning(TIFF*, void* file, const char* module, const char* format, va_list values);

  /// Throws unless the last call `succeeded`.
  void check(bool succeeded);
  /// The same for a call that decodes, after which libtiff must not have complained either.
  void check_pixels(bool succeeded);

  struct Source {
    std::string_view bytes;
    std::uint64_t position = 0;
  };

  const Libtiff& lib_;
  Source source_;
  std::array<char, 200> complaint_{};  ///< The first since the last check.
  bool has_unlisted_samples_ = false;
  bool is_decoding_ = false;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_;
};

}  // namespace convolt
