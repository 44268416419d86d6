#include "report/thumbnail.hpp"

#include <algorithm>

#include "data/fit.hpp"
#include "data/resize.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"
#include "report/html.hpp"

namespace convolt::html {

Tensor as_pixels(Tensor example) {
  if (example.dtype() != DType::u8) {
    example = example.to(DType::f32).clone();
    const auto [least, most] = std::ranges::minmax(example.values());
    for (float& x : example.values()) x = most > least ? 255 * (x - least) / (most - least) : 0;
  }
  return example.to(DType::u8, Layout::channels_last);
}

bool are_images(const Shape& batch) {
  constexpr int64_t flattest = 4;
  return batch.size() == 4 && (batch[1] == 1 || batch[1] == 3) &&
         std::max(batch[2], batch[3]) <= flattest * std::min(batch[2], batch[3]);
}

Tensor stretched_file(const std::filesystem::path& file, ImageSize size) {
  const Image image = parse_file(file, decode_image);
  if (size.width == 0) size = image.size();
  size = {size.width, size.height, 3, image.size().sample_bytes};
  Tensor batch = make_image_batch(1, size);
  fit_part(image.view(), size, {}, batch.data());
  return batch;
}

std::string thumbnail(const Tensor& example, std::string_view alternative_text, int longest_side) {
  const Tensor pixels = as_pixels(example);
  const Shape& shape = pixels.shape();
  const ImageView whole{pixels.values<uint8_t>().data(),
                        checked_size(shape[3], shape[2], static_cast<int>(shape[1]))};
  const int side = std::max(whole.size.width, whole.size.height);
  if (side <= longest_side) return image(whole, alternative_text);
  Image small({std::max(1, whole.size.width * longest_side / side),
               std::max(1, whole.size.height * longest_side / side), whole.size.channels});
  resize(whole, SourceBox::whole(whole.size), small.size().width, small.size().height,
         small.row(0));
  return image(small.view(), alternative_text);
}

}  // namespace convolt::html
