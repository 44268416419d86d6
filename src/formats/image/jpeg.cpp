#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>  // jpeglib.h uses FILE without declaring it.

#include <jpeglib.h>

#include <jerror.h>  // Which codes it defines depends on jpeglib.h.

#include "formats/bytes.hpp"
#include "formats/image/decode.hpp"
#include "formats/image/exif.hpp"
#include "formats/image/samples.hpp"
#include "formats/limits.hpp"

namespace convolt {
namespace {

constexpr int exif_marker = JPEG_APP0 + 1;

class JpegDecoder {
 public:
  explicit JpegDecoder(std::string_view bytes) : bytes_(bytes) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = on_error;
    errors_.emit_message = on_message;
    progress_.progress_monitor = on_progress;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }

  Image decode() { return decode_whole(open()); }

  Image decode(const PickRegion& pick) {
    const ImageSize stored = open();
#ifdef LIBJPEG_TURBO_VERSION_NUMBER
    // Skipping rows was unreliable before this version.
    if (LIBJPEG_TURBO_VERSION_NUMBER >= 2001000 && orientation() == 1 && stored.channels != 4 &&
        is_one_huffman_scan_) {
      return decode_part(stored, pick(stored));
    }
#endif
    const Image whole = decode_whole(stored);
    return cut(whole.view(), pick(whole.size()));
  }

 private:
  ImageSize open() {
    guarded([&] { read_header(); });
    return checked_header();
  }

  Image decode_whole(ImageSize stored) {
    Image image(stored);
    guarded([&] {
      jpeg_start_decompress(&info_);
      read_rows(image);
    });
    // Inks are stored inverted, as Photoshop began to and every reader since assumes.
    if (image.size().channels == 4) image = inverted_cmyk_to_rgb(std::move(image));
    return upright(std::move(image), orientation());
  }

#ifdef LIBJPEG_TURBO_VERSION_NUMBER
  Image decode_part(ImageSize stored, PixelRect region) {
    // Colour is interpolated between neighbours, which the outermost columns decoded don't have.
    constexpr int margin = 8;
    JDIMENSION left = std::max(region.left - margin, 0);
    JDIMENSION width = std::min(region.left + region.width + margin, stored.width) - left;
    guarded([&] {
      jpeg_start_decompress(&info_);
      jpeg_crop_scanline(&info_, &left, &width);
      jpeg_skip_scanlines(&info_, region.top);
    });
    Image strip({static_cast<int>(width), region.height, stored.channels});
    guarded([&] { read_rows(strip); });
    return cut(strip.view(),
               {region.left - static_cast<int>(left), 0, region.width, region.height});
  }
#endif

  /// libjpeg reports errors by longjmp, so `calls` must hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(jump_) != 0) {
      if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw std::bad_alloc();
      reject("the JPEG is damaged or unusual: {}", message_.data());
    }
    calls();
  }

  static JpegDecoder& self(j_common_ptr info) {
    return *static_cast<JpegDecoder*>(info->client_data);
  }

  [[noreturn]] static void on_error(j_common_ptr info) {
    info->err->format_message(info, self(info).message_.data());
    std::longjmp(self(info).jump_, 1);
  }

  /// Where pixels are lost, libjpeg only warns, and makes them up.
  static void on_message(j_common_ptr info, int level) {
    if (level >= 0) return;
    const int code = info->err->msg_code;
    const bool harmless = code == JWRN_EXTRANEOUS_DATA || code == JWRN_JFIF_MAJOR ||
                          code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL ||
                          (code == JWRN_JPEG_EOF && self(info).is_in_last_scan());
    if (!harmless) on_error(info);
  }

  /// A scan may take a few bytes to write and a pass over the whole image to read.
  static void on_progress(j_common_ptr info) {
    JpegDecoder& decoder = self(info);
    if (decoder.info_.input_scan_number <= limits::jpeg_scans) return;
    std::snprintf(decoder.message_.data(), decoder.message_.size(),
                  "it has more scans than the limit of %d", limits::jpeg_scans);
    std::longjmp(decoder.jump_, 1);
  }

  void read_header() {
    jpeg_create_decompress(&info_);
    info_.progress = &progress_;
    jpeg_mem_src(&info_, unsigned_data(bytes_), bytes_.size());
    jpeg_save_markers(&info_, exif_marker, 0xFFFF);
    jpeg_read_header(&info_, TRUE);
    is_one_huffman_scan_ = !jpeg_has_multiple_scans(&info_) && !info_.arith_code;
  }

  /// Whether the scans that have begun give every bit of every channel, so that the file may end
  /// without its marker. What is missing within a Huffman scan raises a warning of its own, whereas
  /// an arithmetic code reads on as if zeros followed.
  bool is_in_last_scan() const {
    if (is_one_huffman_scan_) return true;
    if (info_.arith_code || info_.input_scan_number == 0) return false;
    for (int c = 0; c < info_.num_components; ++c) {
      if (info_.comp_info[c].quant_table == nullptr) return false;  // Its first scan sets this.
      if (info_.progressive_mode && std::ranges::count(info_.coef_bits[c], 0) < DCTSIZE2) {
        return false;
      }
    }
    return true;
  }

  ImageSize checked_header() const {
    if (info_.out_color_space == JCS_UNKNOWN) {
      reject("the JPEG has {} channels; expected grey, colour or CMYK", info_.num_components);
    }
    const ImageSize size =
        checked_size(info_.image_width, info_.image_height, info_.num_components);
    // Huffman codes spend at least a bit on each block of 8×8 pixels. Arithmetic codes have no such
    // floor, and get a photograph's worth for nothing.
    const std::int64_t free_pixels = info_.arith_code ? 1 << 24 : 0;
    if ((size.pixels() - free_pixels) / 64 > 8 * std::ssize(bytes_)) {
      reject("the JPEG is cut short: {} bytes can't hold {}x{} pixels", bytes_.size(), size.width,
             size.height);
    }
    return size;
  }

  void read_rows(Image& image) {
    for (int first = 0; first < image.size().height;) {
      std::array<JSAMPROW, 4> rows{};
      const int count = std::min<int>(rows.size(), image.size().height - first);
      for (int i = 0; i < count; ++i) rows[i] = image.row(first + i);
      first += static_cast<int>(jpeg_read_scanlines(&info_, rows.data(), count));
    }
  }

  int orientation() const {
    for (const auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view segment(reinterpret_cast<char*>(marker->data), marker->data_length);
      if (const std::optional<int> found = exif_orientation(segment)) return *found;
    }
    return 1;
  }

  std::string_view bytes_;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf jump_{};
  std::array<char, JMSG_LENGTH_MAX> message_{};
  bool is_one_huffman_scan_ = false;
};

}  // namespace

Image decode_jpeg(std::string_view bytes) { return JpegDecoder(bytes).decode(); }

Image decode_jpeg_region(std::string_view bytes, const PickRegion& pick) {
  return JpegDecoder(bytes).decode(pick);
}

}  // namespace convolt
