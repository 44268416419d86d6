#include "convolt/image.hpp"

#include "data/decode_files.hpp"
#include "data/fit.hpp"
#include "data/folder.hpp"
#include "data/frame.hpp"
#include "data/input_range.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

constexpr const char* needs_tiles =
    "the model takes an image of another size than its input in tiles, which don't fit into one "
    "batch; use infer_file or infer_frame, or 'convolt predict' with --out";

Tensor whole_batch_for(const Model& model, ImageView image) {
  const ImageSize input = image_size_of(model.input());
  if (model.crop().tile && (image.size.width != input.width || image.size.height != input.height))
    throw Error(ErrorCode::invalid_data, needs_tiles);
  return batch_for(model, image, model.crop());
}

DecodedFiles decode_all(const std::vector<fs::path>& files, const Shape& input, ImageFit fit,
                        const ProgressCallback& on_progress) {
  ImageFit whole = fit;
  whole.tile = false;
  DecodedFiles decoded = decode_files(
      files,
      {.input = input, .crop = whole, .memory_budget = INT64_MAX, .on_progress = on_progress});
  if (!decoded.unreadable.empty()) throw Error(decoded.unreadable.begin()->second);
  for (std::size_t i = 0; fit.tile && !input.empty() && i < files.size(); ++i) {
    if (decoded.facts[i].width == input[2] && decoded.facts[i].height == input[1]) continue;
    reject_path(files[i], "{}", needs_tiles);
  }
  return decoded;
}

}  // namespace

Tensor load_image(const fs::path& file, const Model& model) { return load_images({file}, model); }

Tensor load_image(const Frame& frame, const Model& model) {
  return whole_batch_for(model, PackedFrame(frame).view());
}

Tensor load_image(std::span<const std::byte> file, const Model& model) {
  return whole_batch_for(model, decode_bytes(file).view());
}

Tensor load_image(const fs::path& file, const Shape& input, ImageFit fit) {
  return load_images({file}, input, fit);
}

Tensor load_image(const fs::path& file) { return load_images({file}); }

Tensor load_images(const std::vector<fs::path>& files, const Model& model,
                   const ProgressCallback& on_progress) {
  const DecodedFiles decoded = decode_all(files, model.input(), model.crop(), on_progress);
  const auto originals =
      std::make_shared<Originals>(Originals{.files = files, .facts = decoded.facts});
  check_files(model, {decoded.images, std::vector<int>(files.size()), originals});
  return decoded.images;
}

Tensor load_images(const std::vector<fs::path>& files, const Shape& input, ImageFit fit,
                   const ProgressCallback& on_progress) {
  return decode_all(files, input, fit, on_progress).images;
}

Tensor load_images(const std::vector<fs::path>& files) { return load_images(files, Shape(), 0); }

std::vector<fs::path> find_images(const fs::path& folder) {
  Fences fences;
  fences.add(folder);
  return search(folder, fences).images;
}

}  // namespace convolt
