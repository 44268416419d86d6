#include "data/masks/mask.hpp"

#include <algorithm>

#include "formats/file.hpp"

namespace convolt {

Mask Mask::resized(int new_width, int new_height) const {
  if (new_width == width && new_height == height) return *this;
  const auto nearest = [](std::int64_t place, int from, int to) {
    return (2 * place + 1) * from / (2 * to);
  };
  Mask result{new_width, new_height};
  result.classes.reserve(std::int64_t{new_width} * new_height);
  for (int y = 0; y < new_height; ++y) {
    const std::uint16_t* row = &classes[nearest(y, height, new_height) * width];
    for (int x = 0; x < new_width; ++x) result.classes.push_back(row[nearest(x, width, new_width)]);
  }
  return result;
}

Mask Mask::part(PixelRect region) const {
  Mask result{region.width, region.height};
  result.classes.assign(std::int64_t{region.width} * region.height, unlabelled);
  for (std::int64_t y = 0; y < std::min(region.height, height - region.top); ++y) {
    std::copy_n(&classes[(region.top + y) * width + region.left],
                std::min(region.width, width - region.left), &result.classes[y * region.width]);
  }
  return result;
}

void Mask::write(DType dtype, void* target) const {
  if (dtype == DType::u16) {
    std::ranges::copy(classes, static_cast<std::uint16_t*>(target));
  } else {
    std::ranges::copy(classes, static_cast<std::uint8_t*>(target));
  }
}

RawMask MaskFile::read() const {
  if (outlines == nullptr) return parse_file(file, decode_mask);
  return in_file(file, [&] {
    RawMask mask{outlines->width, outlines->height};
    mask.values.resize(checked_size(mask.width, mask.height, 1).pixels());
    for (const Coco::Object& object : outlines->objects)
      paint(object.outline, object.category + 1, mask.width, mask.height, mask.values.data());
    return mask;
  });
}

Mask MaskCoding::read(const MaskFile& file) const {
  const RawMask raw = file.read();
  Mask mask{raw.width, raw.height, std::vector<std::uint16_t>(raw.values.size())};
  for (auto run = raw.values.begin(); run != raw.values.end();) {
    const auto end = std::find_if(run, raw.values.end(), [&](auto value) { return value != *run; });
    const auto found = classes.find(by_colour ? raw.colour_of(*run) : *run);
    if (found == classes.end()) reject_path(file.file, "it has changed since the data was read");
    std::fill_n(mask.classes.begin() + (run - raw.values.begin()), end - run, found->second);
    run = end;
  }
  return mask;
}

}  // namespace convolt
