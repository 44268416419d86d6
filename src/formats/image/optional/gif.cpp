#include <gif_lib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>
#include <utility>
#include <vector>

#include "formats/bytes.hpp"
#include "formats/image/decode.hpp"
#include "formats/image/samples.hpp"

namespace convolt {
namespace {

[[noreturn]] void refuse(int error) {
  if (error == D_GIF_ERR_NOT_ENOUGH_MEM) throw std::bad_alloc();
  if (error == D_GIF_ERR_READ_FAILED) reject("the GIF is cut short");
  const char* message = GifErrorString(error);
  reject("the GIF is damaged: {}", message == nullptr ? "its header doesn't read" : message);
}

bool has_only_greys(GifColorType colour) {
  return colour.Red == colour.Green && colour.Red == colour.Blue;
}

/// The rows of a frame in the order in which they are stored.
std::vector<int> row_order(const GifImageDesc& frame) {
  using Passes = std::vector<std::pair<int, int>>;  // The first row, and the step.
  std::vector<int> rows;
  for (const auto& [first, step] :
       frame.Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int y = first; y < frame.Height; y += step) rows.push_back(y);
  }
  return rows;
}

class GifDecoder {
 public:
  explicit GifDecoder(std::string_view bytes) : rest_(bytes) {
    int error = 0;
    gif_.reset(DGifOpen(this, on_read, &error));
    if (gif_ == nullptr) refuse(error);
  }
  GifDecoder(const GifDecoder&) = delete;
  GifDecoder& operator=(const GifDecoder&) = delete;

  Image decode() {
    find_first_frame();
    const GifImageDesc& frame = gif_->Image;
    const ImageSize canvas = checked_size(std::max(gif_->SWidth, frame.Left + frame.Width),
                                          std::max(gif_->SHeight, frame.Top + frame.Height), 4);
    if (frame.Width == canvas.width && frame.Height == canvas.height) {
      return read_frame(transparent_ != NO_TRANSPARENT_COLOR);
    }
    return on_canvas(read_frame(true).view(), frame.Left, frame.Top, canvas.width, canvas.height);
  }

 private:
  struct Close {
    void operator()(GifFileType* gif) const { DGifCloseFile(gif, nullptr); }
  };

  static int on_read(GifFileType* gif, GifByteType* target, int wanted) {
    std::string_view& rest = static_cast<GifDecoder*>(gif->UserData)->rest_;
    const std::size_t count = rest.copy(reinterpret_cast<char*>(target), wanted);
    rest.remove_prefix(count);
    return static_cast<int>(count);
  }

  void check(int result) const {
    if (result == GIF_ERROR) refuse(gif_->Error);
  }

  void find_first_frame() {
    for (;;) {
      GifRecordType record = UNDEFINED_RECORD_TYPE;
      check(DGifGetRecordType(gif_.get(), &record));
      if (record == IMAGE_DESC_RECORD_TYPE) break;
      if (record != EXTENSION_RECORD_TYPE) reject("the GIF holds no image");
      read_extension();
    }
    check(DGifGetImageDesc(gif_.get()));
  }

  void read_extension() {
    int code = 0;
    GifByteType* block = nullptr;  // Its length, and then its data.
    check(DGifGetExtension(gif_.get(), &code, &block));
    if (code == GRAPHICS_EXT_FUNC_CODE && block != nullptr) {
      GraphicsControlBlock control{};
      if (DGifExtensionToGCB(block[0], block + 1, &control) == GIF_ERROR) {
        reject("the GIF is damaged: its graphic control block has {} bytes", block[0]);
      }
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) check(DGifGetExtensionNext(gif_.get(), &block));
  }

  Image read_frame(bool alpha) {
    const GifImageDesc& frame = gif_->Image;
    const ColorMapObject* map = frame.ColorMap != nullptr ? frame.ColorMap : gif_->SColorMap;
    if (map == nullptr) reject("the GIF has no palette");
    const std::span<const GifColorType> palette(map->Colors, map->ColorCount);
    const int colours = std::ranges::all_of(palette, has_only_greys) ? 1 : 3;

    Image image(checked_size(frame.Width, frame.Height, colours + alpha));
    std::vector<GifPixelType> indices(frame.Width);
    for (const int y : row_order(frame)) {
      check(DGifGetLine(gif_.get(), indices.data(), frame.Width));
      std::uint8_t* target = image.row(y);
      for (const int index : indices) {
        const bool listed = index < map->ColorCount;
        if (!listed && index != transparent_) {
          reject("the GIF uses colour {} of a palette of {}", index, palette.size());
        }
        const GifColorType colour = listed ? palette[index] : GifColorType{};
        const std::array rgb{colour.Red, colour.Green, colour.Blue};
        target = std::copy_n(rgb.begin(), colours, target);
        if (alpha) *target++ = index == transparent_ ? 0 : 255;
      }
    }
    return image;
  }

  std::string_view rest_;
  std::unique_ptr<GifFileType, Close> gif_;
  int transparent_ = NO_TRANSPARENT_COLOR;
};

}  // namespace

Image decode_gif(std::string_view bytes) { return GifDecoder(bytes).decode(); }

}  // namespace convolt
