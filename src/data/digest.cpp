#include "data/digest.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "core/tensor_type.hpp"
#include "data/originals.hpp"
#include "formats/gzip.hpp"
#include "formats/stored_array.hpp"

namespace convolt {
namespace {

/// Images that have the same bytes in rows of another length differ.
Digest digest_of(std::string_view bytes, std::int64_t width) {
  return wide_checksum(bytes, static_cast<std::uint32_t>(width));
}

std::vector<Digest> digests_of_rows(const Tensor& all) {
  constexpr std::int64_t at_once = 256;
  const bool pixels = is_pixel(all.dtype());
  const std::int64_t count = all.shape()[0];
  std::vector<Digest> digests(count);
  run_tasks(ceil_div(count, at_once), [&](std::int64_t task) {
    const std::int64_t first = task * at_once;
    const std::int64_t rows = std::min(at_once, count - first);
    const Tensor some = all.rows(first, rows)
                            .to(pixels ? all.dtype() : DType::f32,
                                pixels ? Layout::channels_last : Layout::channels_first);
    const std::size_t row_bytes = some.bytes() / rows;
    for (std::int64_t i = 0; i < rows; ++i) {
      digests[first + i] = digest_of(bytes_of(some).substr(i * row_bytes, row_bytes),
                                     pixels ? all.shape().back() : 0);
    }
  });
  return digests;
}

}  // namespace

Digest digest_of(ImageView image) {
  const auto bytes = static_cast<std::size_t>(image.size.bytes());
  return digest_of({reinterpret_cast<const char*>(image.pixels), bytes}, image.size.width);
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
