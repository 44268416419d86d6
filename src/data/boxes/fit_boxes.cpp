#include "data/boxes/fit_boxes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "core/text.hpp"
#include "data/class_order.hpp"
#include "data/fit.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/limits.hpp"
#include "ops/rect.hpp"

namespace convolt {
namespace {

/// For each of the data's classes, its place among those `wanted`, or -1. Names decide where both
/// sides have them, and otherwise a class keeps its number.
std::vector<int> places_among(const std::vector<std::string>& wanted,
                              const std::vector<std::string>& own) {
  std::vector<int> places(own.size());
  std::iota(places.begin(), places.end(), 0);
  if (own.size() <= wanted.size() &&
      (own == numerals(own.size())) != (wanted == numerals(wanted.size())))
    return places;
  std::map<std::string, int> known;
  for (const std::string& name : wanted) known.emplace(composed(name), known.size());
  for (int& place : places) {
    const auto found = known.find(composed(own[place]));
    place = found == known.end() ? -1 : found->second;
  }
  return places;
}

void check_stated_size(const ImageBoxes& own, const std::filesystem::path& image, FileFacts facts) {
  if (own.width <= 0 || own.height <= 0 || (own.width == facts.width && own.height == facts.height))
    return;
  reject_path(own.source, "it has boxes for {}x{} pixels, but {} has {}x{}{}", own.width,
              own.height, printable(image.native()), facts.width, facts.height,
              own.width == facts.height && own.height == facts.width
                  ? " when it is upright, as its EXIF orientation shows it"
                  : "");
}

TrueBox within_image(TrueBox box, FileFacts facts, bool are_shares) {
  const auto fit = [&](double& position, double size) {
    position = std::clamp(are_shares ? position * size : position, 0.0, size);
  };
  fit(box.x0, facts.width);
  fit(box.x1, facts.width);
  fit(box.y0, facts.height);
  fit(box.y1, facts.height);
  return box;
}

}  // namespace

void take_boxes(Catalog& catalog, const DataOptions& options, FileSet& set) {
  const BoxClasses& own = catalog.box_classes;
  set.classes = !options.classes.empty()                          ? options.classes
                : have_same_names(own.names, options.class_order) ? options.class_order
                                                                  : own.names;
  const std::vector<int> places = places_among(set.classes, own.names);
  set.category_ids.assign(set.classes.size(), -1);
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i] >= 0) set.category_ids[places[i]] = own.ids[i];
  }
  for (const DataSplit split : all_splits) {
    for (Catalog::Entry& entry : catalog.splits[split]) {
      for (TrueBox& box : entry.boxes.boxes) {
        const std::string& name = own.names[box.label];
        box.label = places[box.label];
        if (box.label >= 0) continue;
        reject_path(entry.boxes.source, "the class '{}' isn't one of the model's; {}",
                    printable(name), printable(suggest(name, set.classes)));
      }
      if (entry.boxes.boxes.size() > limits::boxes) {
        reject_path(entry.file, "it has {} boxes, and the limit is {}", entry.boxes.boxes.size(),
                    limits::boxes);
      }
      set.splits[split].files.push_back(std::move(entry.file));
      set.splits[split].labels.push_back(0);
      set.splits[split].boxes.push_back(std::move(entry.boxes));
    }
  }
}

std::int64_t settle_boxes(std::vector<ImageBoxes>& boxes, const Originals& images) {
  std::int64_t dropped = 0;
  for (std::size_t i = 0; i < boxes.size(); ++i) {
    ImageBoxes& own = boxes[i];
    const FileFacts facts = images.facts[i];
    if (facts.width == 0) own.boxes.clear();
    if (facts.width > 0) check_stated_size(own, images.files[i], facts);
    for (TrueBox& box : own.boxes) {
      if (own.format != ImageBoxes::Format::coco)
        box = within_image(box, facts, own.format == ImageBoxes::Format::yolo);
    }
    dropped += static_cast<std::int64_t>(std::erase_if(
        own.boxes, [](const TrueBox& box) { return box.x1 <= box.x0 || box.y1 <= box.y0; }));
  }
  return dropped;
}

Tensor box_targets(const Examples& examples) {
  const Originals& originals = *examples.originals;
  std::int64_t rows = 1;
  for (const ImageBoxes& own : originals.boxes) rows = std::max(rows, std::ssize(own.boxes));
  Tensor targets({originals.size(), rows, BoxRow::floats});
  auto* all = static_cast<BoxRow*>(targets.data());
  std::fill_n(all, originals.size() * rows, BoxRow{{}, -1, 0});
  for (std::int64_t i = 0; i < originals.size(); ++i) {
    const FileFacts facts = originals.facts[i];
    for (BoxRow* row = all + i * rows; const TrueBox& given : originals.boxes[i].boxes) {
      const Letterbox fit({facts.width, facts.height}, size_of_images(examples.inputs));
      // Rounding makes shares with a few decimals give what whole pixels do.
      const auto scaled = [](double position, double scale) {
        return static_cast<float>(std::round(position * 16) / 16 * scale);
      };
      const TrueBox box = within_image(given, facts, false);
      const Rect rect{scaled(box.x0, fit.scale_x), scaled(box.y0, fit.scale_y),
                      scaled(box.x1, fit.scale_x), scaled(box.y1, fit.scale_y)};
      if (rect.area() > 0) *row++ = {rect, static_cast<float>(box.label), box.crowd ? 1.0F : 0.0F};
    }
  }
  return targets;
}

}  // namespace convolt
