#include "data/digest.hpp"

#include <algorithm>
#include <optional>

#include "core/parallel.hpp"
#include "core/tensor_type.hpp"
#include "data/originals.hpp"
#include "data/samples.hpp"
#include "formats/checksum.hpp"
#include "formats/stored_array.hpp"

namespace convolt {
namespace {

std::vector<Digest> digests_of_rows(const Tensor& all) {
  constexpr std::int64_t at_once = 256;
  const bool pixels = is_pixel(all.dtype());
  const std::int64_t count = all.shape()[0];
  std::optional<ImageSize> size;
  if (const Shape& shape = all.shape(); pixels && shape.size() == 4) {
    size = {static_cast<int>(shape[3]), static_cast<int>(shape[2]), static_cast<int>(shape[1]),
            static_cast<int>(size_of(all.dtype()))};
  }
  std::vector<Digest> digests(count);
  run_tasks(ceil_div(count, at_once), [&](std::int64_t task) {
    const std::int64_t first = task * at_once;
    const std::int64_t rows = std::min(at_once, count - first);
    const Tensor some = all.rows(first, rows)
                            .to(pixels ? all.dtype() : DType::f32,
                                pixels ? Layout::channels_last : Layout::channels_first);
    const std::size_t row_bytes = some.bytes() / rows;
    for (std::int64_t i = 0; i < rows; ++i) {
      const std::string_view row = bytes_of(some).substr(i * row_bytes, row_bytes);
      digests[first + i] =
          size ? digest_of({reinterpret_cast<const std::uint8_t*>(row.data()), *size})
               : wide_checksum(row, 0);
    }
  });
  return digests;
}

}  // namespace

Digest digest_of(ImageView image) {
  const ImageSize size = image.size;
  // A copy that was saved with an alpha channel, or as colour, is still the same picture.
  if ((size.channels == 2 || size.channels == 4) && is_opaque(image))
    return digest_of(composite(image, ImageFit::white).view());
  if (size.channels == 3 && is_grey(image)) {
    Image grey({size.width, size.height, 1, size.sample_bytes});
    convert_samples(image, grey.size(), grey.row(0));
    return digest_of(grey.view());
  }
  // Images that have the same bytes in rows of another length differ.
  return wide_checksum(
      {reinterpret_cast<const char*>(image.pixels), static_cast<std::size_t>(size.bytes())},
      static_cast<std::uint32_t>(size.width));
}

std::vector<Digest> digests_of(const Examples& examples) {
  if (examples.size() == 0) return {};
  const Originals* originals = examples.originals.get();
  if (originals == nullptr) return digests_of_rows(examples.inputs);
  if (originals->files.empty()) return digests_of_rows(originals->images);
  std::vector<Digest> digests(originals->facts.size());
  std::ranges::transform(originals->facts, digests.begin(), &FileFacts::digest);
  return digests;
}

}  // namespace convolt
