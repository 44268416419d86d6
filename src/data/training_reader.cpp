#include "data/training_reader.hpp"

#include <algorithm>
#include <cmath>

#include "core/host_memory.hpp"
#include "core/tensor_type.hpp"
#include "data/fit.hpp"
#include "data/originals.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

bool is_tiled(const Examples& examples) {
  return examples.originals != nullptr && examples.originals->fit.tile;
}

/// With four channels for each, and their masks.
bool originals_fit(const Examples& examples) {
  std::int64_t bytes = 0;
  for (const FileFacts& facts : examples.originals->facts) {
    const auto pixel_bytes = static_cast<std::int64_t>(4 * size_of(facts.dtype));
    bytes +=
        std::int64_t{facts.width} * facts.height * (pixel_bytes + (is_tiled(examples) ? 2 : 0));
  }
  const std::int64_t budget =
      examples.memory_budget > 0 ? examples.memory_budget : host_memory_bytes() / 2;
  return bytes + static_cast<std::int64_t>(examples.inputs.bytes()) <= budget / 2;
}

}  // namespace

std::int64_t rows_per_epoch(const Examples& examples) {
  if (!is_tiled(examples)) return examples.size();
  const auto tile = static_cast<double>(size_of_images(examples.inputs).pixels());
  double tiles = 0;
  for (const FileFacts& facts : examples.originals->facts)
    tiles += static_cast<double>(facts.width) * facts.height / tile;
  return examples.size() * std::max<std::int64_t>(1, std::llround(tiles / examples.size()));
}

TrainingReader::TrainingReader(const Examples& examples, const Recipe& recipe)
    : examples_(examples),
      originals_(examples.originals.get()),
      whole_(examples),
      area_(recipe.augment.resized_crop),
      seed_(recipe.seed) {
  const Tensor& targets = examples.targets;
  if (examples.streams_targets())
    target_bytes_ = element_count(without_batch(targets.shape())) * size_of(targets.dtype());
  if ((area_ || is_tiled(examples)) && originals_ != nullptr && originals_fit(examples))
    kept_ = std::vector<Kept>(originals_->files.size());
}

void TrainingReader::read(std::int64_t epoch, std::int64_t row, void* input, void* target) const {
  const RandomCrop crop{area_.value_or(CropArea()), seed_, static_cast<std::uint64_t>(epoch)};
  if (is_tiled(examples_)) return read_tile(crop, row, input, target);
  if (area_) {
    const Image part = cut_original(row, [&](ImageSize size) { return crop.pick(row, size); });
    return fit_part(part.view(), size_of_images(examples_.inputs),
                    originals_ != nullptr ? originals_->fit : ImageFit(), input);
  }
  whole_.read(row, input);
  if (target_bytes_ == 0) return;
  const ImageSize size = size_of_images(examples_.inputs);
  originals_->coding->read(originals_->masks[row])
      .resized(size.width, size.height)
      .write(examples_.targets.dtype(), target);
}

const TrainingReader::Kept* TrainingReader::kept(std::int64_t index) const {
  if (kept_.empty()) return nullptr;
  Kept& entry = kept_[index];
  const std::lock_guard lock(entry.mutex);
  if (!entry.image) {
    if (is_tiled(examples_)) entry.mask = originals_->coding->read(originals_->masks[index]);
    entry.image = parse_file(originals_->files[index], decode_image);
  }
  return &entry;
}

Image TrainingReader::cut_original(std::int64_t index, const PickRegion& pick) const {
  if (const Kept* entry = kept(index); entry != nullptr && entry->image)
    return cut(entry->image->view(), pick(entry->image->size()));
  if (originals_ != nullptr && !originals_->files.empty()) {
    return parse_file(originals_->files[index],
                      [&](std::string_view bytes) { return decode_region(bytes, pick); });
  }
  const ImageView whole =
      image_at(originals_ != nullptr ? originals_->images : examples_.inputs, index);
  return cut(whole, pick(whole.size));
}

void TrainingReader::read_tile(const RandomCrop& crop, std::int64_t row, void* input,
                               void* target) const {
  const std::int64_t index = row % examples_.size();
  const ImageSize size = size_of_images(examples_.inputs);
  PixelRect tile;
  const Image part = cut_original(index, [&](ImageSize own) {
    tile = crop.pick_tile(row, own, size);
    return PixelRect{tile.left, tile.top, std::min(tile.width, own.width),
                     std::min(tile.height, own.height)};
  });
  fit_part(cut_tile(part.view(), {0, 0, size.width, size.height}).view(), size, originals_->fit,
           input);
  const Kept* entry = kept(index);
  const Mask mask = entry != nullptr
                        ? entry->mask.part(tile)
                        : originals_->coding->read(originals_->masks[index]).part(tile);
  mask.write(examples_.targets.dtype(), target);
}

}  // namespace convolt
