#include "formats/image/optional/tiff_file.hpp"

#include <algorithm>
#include <cstdio>
#include <new>

#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

const Libtiff& libtiff() {
  static const Libtiff loaded;
  return loaded;
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

/// Where pixels are lost, the JPEG and fax codecs only warn, and make them up. These are the
/// warnings about files that are merely old or careless.
bool is_harmless(std::string_view warning) {
  constexpr std::array signs{"ld-style", "exceeds expected dimensions", "extraneous bytes",
                             "progressive", "Subsampling"};
  return std::ranges::any_of(signs, [&](const char* sign) { return contains(warning, sign); });
}

}  // namespace

TiffFile::TiffFile(std::string_view bytes)
    : lib_(libtiff()), source_{bytes}, tiff_(nullptr, lib_.TIFFClose) {
  const auto read = [](thandle_t handle, void* target, tmsize_t wanted) -> tmsize_t {
    Source& source = *static_cast<Source*>(handle);
    if (source.position >= source.bytes.size()) return 0;
    const std::size_t count =
        source.bytes.copy(static_cast<char*>(target), wanted, source.position);
    source.position += count;
    return static_cast<tmsize_t>(count);
  };
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto seek = [](thandle_t handle, toff_t offset, int from) -> toff_t {
    Source& source = *static_cast<Source*>(handle);
    if (from == SEEK_CUR) offset += source.position;
    if (from == SEEK_END) offset += source.bytes.size();
    return source.position = offset;
  };
  const auto close = [](thandle_t) { return 0; };
  const auto size = [](thandle_t handle) -> toff_t {
    return static_cast<Source*>(handle)->bytes.size();
  };

  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
      lib_.TIFFOpenOptionsAlloc(), lib_.TIFFOpenOptionsFree);
  if (options == nullptr) throw std::bad_alloc();
  lib_.TIFFOpenOptionsSetErrorHandlerExtR(options.get(), on_error, this);
  lib_.TIFFOpenOptionsSetWarningHandlerExtR(options.get(), on_warning, this);
  tiff_.reset(lib_.TIFFClientOpenExt("TIFF", "r", &source_, read, write, seek, close, size, nullptr,
                                     nullptr, options.get()));
  check(tiff_ != nullptr);
}

bool TiffFile::next_page() {
  if (lib_.TIFFLastDirectory(tiff_.get()) != 0) return false;
  has_unlisted_samples_ = false;
  check(lib_.TIFFReadDirectory(tiff_.get()) != 0);
  return true;
}

void TiffFile::go_to_page(int page) {
  has_unlisted_samples_ = false;
  check(lib_.TIFFSetDirectory(tiff_.get(), page) != 0);
}

std::array<const std::uint16_t*, 3> TiffFile::palette() const {
  std::array<const std::uint16_t*, 3> rgb{};
  if (lib_.TIFFGetField(tiff_.get(), TIFFTAG_COLORMAP, &rgb[0], &rgb[1], &rgb[2]) == 0) {
    reject("the TIFF lacks its palette");
  }
  return rgb;
}

void TiffFile::convert_jpeg_to_rgb() {
  check(lib_.TIFFSetField(tiff_.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) != 0);
}

void TiffFile::read_block(int left, int top, int plane, std::span<std::uint8_t> target) {
  TIFF* tiff = tiff_.get();
  const tmsize_t size = std::ssize(target);
  is_decoding_ = true;
  if (is_tiled()) {
    const std::uint32_t tile = lib_.TIFFComputeTile(tiff, left, top, 0, plane);
    check_pixels(lib_.TIFFReadEncodedTile(tiff, tile, target.data(), size) == size);
  } else {
    const std::uint32_t strip = lib_.TIFFComputeStrip(tiff, top, plane);
    check_pixels(lib_.TIFFReadEncodedStrip(tiff, strip, target.data(), size) == size);
  }
}

void TiffFile::read_rgba(int width, int height, std::uint32_t* target) {
  // libtiff can flip but not turn, so we ask for the orientation that needs neither.
  const int as_stored = field<std::uint16_t>(TIFFTAG_ORIENTATION).value_or(ORIENTATION_TOPLEFT);
  constexpr int stop_on_error = 1;
  is_decoding_ = true;
  check_pixels(lib_.TIFFReadRGBAImageOriented(tiff_.get(), width, height, target, as_stored,
                                              stop_on_error) != 0);
}

int TiffFile::on_error(TIFF*, void* file, const char*, const char* format, va_list values) {
  auto& complaint = static_cast<TiffFile*>(file)->complaint_;
  if (complaint[0] == '\0') std::vsnprintf(complaint.data(), complaint.size(), format, values);
  return 1;  // No other handler is called.
}

int TiffFile::on_warning(TIFF*, void* file, const char*, const char* format, va_list values) {
  TiffFile& self = *static_cast<TiffFile*>(file);
  decltype(complaint_) warning{};
  std::vsnprintf(warning.data(), warning.size(), format, values);
  if (contains(warning.data(), "ExtraSamples doesn't match")) self.has_unlisted_samples_ = true;
  if (self.is_decoding_ && self.complaint_[0] == '\0' && !is_harmless(warning.data())) {
    self.complaint_ = warning;
  }
  return 1;
}

void TiffFile::check(bool succeeded) {
  if (!succeeded) {
    reject("the TIFF is damaged or unusual: {}",
           complaint_[0] == '\0' ? "libtiff can't read it" : printable(complaint_.data()));
  }
  complaint_[0] = '\0';
}

void TiffFile::check_pixels(bool succeeded) { check(succeeded && complaint_[0] == '\0'); }

}  // namespace convolt
