#include "data/masks/read_masks.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/parallel.hpp"
#include "data/masks/coding.hpp"
#include "data/originals.hpp"
#include "formats/checksum.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

/// What one file holds.
struct MaskContents {
  RawMask header;  ///< Without values.
  std::map<std::uint32_t, std::int64_t> counts;
};

MaskContents contents_of(MaskFile& file) {
  constexpr std::size_t most_values = 4096;
  MaskContents contents{file.read()};
  const std::vector<std::uint32_t> values = std::move(contents.header.values);
  file.width = contents.header.width;
  file.height = contents.header.height;
  file.checksum = checksum({reinterpret_cast<const char*>(values.data()), 4 * values.size()});
  for (auto run = values.begin(); run != values.end();) {
    const auto end = std::find_if(run, values.end(), [&](auto value) { return value != *run; });
    contents.counts[*run] += end - run;
    if (contents.counts.size() > most_values) {
      reject_path(file.file, "it has more than {} different values, so it is no mask of classes",
                  most_values);
    }
    run = end;
  }
  return contents;
}

MaskCensus take_census(const std::vector<MaskFile*>& files,
                       const std::vector<MaskContents>& contents) {
  MaskCensus census;
  std::set<std::pair<std::uint32_t, std::uint32_t>> pairs;  // A palette's index, and its colour.
  for (std::size_t i = 0; i < files.size(); ++i) {
    const auto& [header, counts] = contents[i];
    const std::filesystem::path& file = files[i]->file;
    for (const auto& [value, count] : counts) {
      census.colours.try_emplace(header.colour_of(value), file);
      if (header.kind != RawMask::Kind::colours) census.numbers.try_emplace(value, file);
      if (header.kind == RawMask::Kind::palette) pairs.emplace(value, header.colour_of(value));
    }
    if (header.kind == RawMask::Kind::colours && census.in_colour.empty()) census.in_colour = file;
    if (header.kind == RawMask::Kind::lossy && census.lossy.empty()) census.lossy = file;
    census.has_255_beside_1 |= counts.contains(1) && counts.rbegin()->first >= 255;
  }
  std::set<std::uint32_t> indices;
  std::set<std::uint32_t> colours;
  for (const auto& [index, colour] : pairs) {
    indices.insert(index);
    colours.insert(colour);
  }
  census.has_palettes = !pairs.empty();
  census.palettes_differ = indices.size() < pairs.size() && colours.size() < pairs.size();
  return census;
}

/// Rounding may have cost the smaller of the two a pixel.
void check_proportions(const Originals& originals, std::int64_t index) {
  const FileFacts& image = originals.facts[index];
  const MaskFile& mask = originals.masks[index];
  const bool needs_same_size = originals.fit.tile || mask.outlines != nullptr;
  const std::int64_t excess =
      std::abs(std::int64_t{image.width} * mask.height - std::int64_t{image.height} * mask.width);
  const bool fits = needs_same_size
                        ? image.width == mask.width && image.height == mask.height
                        : excess <= std::max({image.width, image.height, mask.width, mask.height});
  if (fits || image.width == 0) return;
  reject_path(mask.file, "it gives a mask of {}x{} pixels for {}, which upright has {}x{}{}",
              mask.width, mask.height, printable(originals.files[index].native()), image.width,
              image.height, originals.fit.tile ? "; 'data.tile' needs both in one size" : "");
}

}  // namespace

std::shared_ptr<const MaskCoding> survey_masks(FileSet& set, const DataOptions& options) {
  std::vector<MaskFile*> files;
  for (const DataSplit split : all_splits) {
    for (MaskFile& file : set.splits[split].masks) files.push_back(&file);
  }
  std::vector<MaskContents> contents(files.size());
  run_tasks(
      std::ssize(files), [&](std::int64_t i) { contents[i] = contents_of(*files[i]); },
      options.on_progress);
  const auto coding = std::make_shared<MaskCoding>(
      decide_coding(take_census(files, contents), set.mask_classes, options, set.classes));
  for (std::size_t i = 0; i < files.size(); ++i) {
    for (const auto& [value, count] : contents[i].counts) {
      const std::uint16_t number =
          coding->classes.at(coding->by_colour ? contents[i].header.colour_of(value) : value);
      if (number != Mask::unlabelled) files[i]->counts.emplace_back(number, count);
    }
  }
  return coding;
}

Tensor fit_masks(const Examples& examples) {
  const Originals& originals = *examples.originals;
  for (std::int64_t i = 0; i < originals.size(); ++i) check_proportions(originals, i);
  const Shape& shape = examples.inputs.shape();
  Tensor masks({shape[0], shape[2], shape[3]}, originals.coding->dtype());
  run_tasks(shape[0], [&](std::int64_t i) {
    originals.coding->read(originals.masks[i])
        .resized(static_cast<int>(shape[3]), static_cast<int>(shape[2]))
        .write(masks.dtype(), masks.rows(i, 1).data());
  });
  return masks;
}

Mask mask_of(const Examples& examples, std::int64_t index, std::int64_t classes) {
  const Originals* originals = examples.originals.get();
  if (originals != nullptr && !originals->masks.empty())
    return originals->coding->read(originals->masks[index]);
  const Tensor row = examples.targets.rows(index, 1).to(DType::f32);
  const auto width = static_cast<int>(row.shape().back());
  Mask mask{width, static_cast<int>(row.size() / width)};
  for (const float value : row.values()) {
    const bool is_class = value >= 0 && value < static_cast<float>(classes);
    mask.classes.push_back(is_class ? static_cast<std::uint16_t>(value) : Mask::unlabelled);
  }
  return mask;
}

void add_pixel_counts(const Examples& examples, std::int64_t index,
                      std::vector<std::int64_t>& counts) {
  const Originals* originals = examples.originals.get();
  if (originals != nullptr && !originals->masks.empty()) {
    for (const auto& [number, count] : originals->masks[index].counts) counts.at(number) += count;
    return;
  }
  for (const std::uint16_t number : mask_of(examples, index, std::ssize(counts)).classes) {
    if (number != Mask::unlabelled) ++counts[number];
  }
}

std::vector<std::int64_t> count_pixels(const Examples& examples, std::int64_t classes) {
  std::vector<std::int64_t> counts(classes);
  for (std::int64_t i = 0; i < examples.size(); ++i) add_pixel_counts(examples, i, counts);
  return counts;
}

void code_mask_arrays(Splits<Examples>& splits, const Splits<std::filesystem::path>& files,
                      const DataOptions& options, Dataset& data) {
  MaskCensus census;
  for (const DataSplit split : all_splits) {
    const Tensor& masks = splits[split].targets;
    if (!splits[split].has_targets()) continue;
    const std::int64_t size = masks.size() / masks.shape()[0];
    if (size == 1) reject_path(files[split], "it has a label for each image, and not a mask");
    for (std::int64_t example = 0; example < masks.shape()[0]; ++example) {
      std::set<float> found;
      for (float last = -1; const float value : masks.values().subspan(example * size, size)) {
        if (value < 0 || value > Mask::unlabelled || value != std::floor(value)) {
          reject_path(files[split],
                      "the mask of example {} has the value {}; expected whole numbers from 0 on",
                      example, value);
        }
        if (std::exchange(last, value) != value) found.insert(value);
      }
      for (const float value : found)
        census.numbers.try_emplace(static_cast<std::uint32_t>(value), files[split]);
      census.has_255_beside_1 |= found.contains(1) && *found.rbegin() >= 255;
    }
  }
  const MaskCoding coding =
      decide_coding(census, {"classes.txt", data.classes}, options, data.classes);
  data.ignored = coding.ignored;
  std::vector<float> classes(Mask::unlabelled + 1);
  for (const auto& [value, number] : coding.classes) classes.at(value) = number;
  for (const DataSplit split : all_splits) {
    if (!splits[split].has_targets()) continue;
    for (float& value : splits[split].targets.values()) value = classes[static_cast<int>(value)];
  }
}

}  // namespace convolt
