#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>
#include <new>

#include "formats/bytes.hpp"
#include "formats/image/decode.hpp"
#include "formats/image/exif.hpp"
#include "formats/image/samples.hpp"

namespace convolt {
namespace {

void check(VP8StatusCode status) {
  if (status == VP8_STATUS_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status == VP8_STATUS_NOT_ENOUGH_DATA) reject("the WebP is cut short");
  if (status != VP8_STATUS_OK) reject("the WebP is damaged: its pixels don't decode");
}

Image decode_frame(WebPData frame, bool force_alpha) {
  WebPDecoderConfig config;
  if (WebPInitDecoderConfig(&config) == 0) reject("libwebp isn't the version that was built for");
  check(WebPGetFeatures(frame.bytes, frame.size, &config.input));
  const bool alpha = force_alpha || config.input.has_alpha != 0;
  Image image(checked_size(config.input.width, config.input.height, alpha ? 4 : 3));
  config.output.colorspace = alpha ? MODE_RGBA : MODE_RGB;
  config.output.is_external_memory = 1;
  config.output.u.RGBA = {.rgba = image.row(0),
                          .stride = static_cast<int>(image.size().row_bytes()),
                          .size = image.pixels().size()};
  check(WebPDecode(frame.bytes, frame.size, &config));
  return image;
}

Image decode_first_frame(const WebPDemuxer* file) {
  const ImageSize canvas = checked_size(WebPDemuxGetI(file, WEBP_FF_CANVAS_WIDTH),
                                        WebPDemuxGetI(file, WEBP_FF_CANVAS_HEIGHT), 4);
  WebPIterator frame;
  if (WebPDemuxGetFrame(file, 1, &frame) == 0) reject("the WebP holds no image");
  const std::unique_ptr<WebPIterator, void (*)(WebPIterator*)> owner(&frame,
                                                                     WebPDemuxReleaseIterator);
  if (frame.width == canvas.width && frame.height == canvas.height) {
    return decode_frame(frame.fragment, false);
  }
  return on_canvas(decode_frame(frame.fragment, true).view(), frame.x_offset, frame.y_offset,
                   canvas.width, canvas.height);
}

int orientation_of(const WebPDemuxer* file) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(file, "EXIF", 1, &found) == 0) return 1;
  const std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  return exif_orientation(exif).value_or(1);
}

}  // namespace

Image decode_webp(std::string_view bytes) {
  const WebPData data{unsigned_data(bytes), bytes.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> file(WebPDemux(&data),
                                                                  WebPDemuxDelete);
  if (file == nullptr) reject("the WebP is damaged or cut short");
  return upright(decode_first_frame(file.get()), orientation_of(file.get()));
}

}  // namespace convolt
