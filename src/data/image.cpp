#include "convolt/image.hpp"

#include "data/decode_files.hpp"
#include "data/folder.hpp"

namespace convolt {

namespace fs = std::filesystem;

Tensor load_image(const fs::path& file, const Shape& input, double crop) {
  return load_images({file}, input, crop);
}

Tensor load_images(const std::vector<fs::path>& files, const Shape& input, double crop,
                   const ProgressCallback& on_progress) {
  const DecodedFiles decoded = decode_files(files, input, crop, on_progress);
  if (!decoded.unreadable.empty()) throw Error(decoded.unreadable.begin()->second);
  return decoded.images;
}

std::vector<fs::path> find_images(const fs::path& folder) {
  Fences fences;
  fences.add(folder);
  return search(folder, fences).images;
}

}  // namespace convolt
