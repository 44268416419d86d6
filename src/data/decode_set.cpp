#include <algorithm>

#include "data/boxes/fit_boxes.hpp"
#include "data/decode_files.hpp"
#include "data/file_set.hpp"
#include "data/masks/read_masks.hpp"
#include "formats/bytes.hpp"

namespace convolt {
namespace {

/// An indented line on each of the first few.
std::string list_unreadable(const DecodedFiles& decoded) {
  constexpr std::size_t most_lines = 10;
  const std::size_t count = decoded.unreadable.size();
  std::string text;
  auto entry = decoded.unreadable.begin();
  for (std::size_t i = 0; i < std::min(count, most_lines); ++i, ++entry) {
    text += fmt::format("\n  {}", entry->second.what());
  }
  if (count > most_lines) text += fmt::format("\n  and {} more", count - most_lines);
  return text;
}

void report_unreadable(const DecodedFiles& decoded, const DataOptions& options,
                       std::vector<std::string>& notes) {
  const std::size_t count = decoded.unreadable.size();
  if (count == 0) return;
  if (!options.skip_unreadable) {
    reject("{} of {} images can't be read; mend or remove them, or use --skip-unreadable:{}", count,
           decoded.facts.size(), list_unreadable(decoded));
  }
  notes.push_back(fmt::format("skipped {} of {} images, which can't be read:{}", count,
                              decoded.facts.size(), list_unreadable(decoded)));
}

/// The examples of a split of the `set`, whose files start at row `first`. It takes them out.
Examples take_rows(const DecodedFiles& decoded, std::int64_t first, FileSet& set, DataSplit split,
                   const std::shared_ptr<const MaskCoding>& coding, const DataOptions& options) {
  LabelledFiles part = std::move(set.splits[split]);
  const std::int64_t count = std::ssize(part.labels);
  if (count == 0) return {};
  const auto originals = std::make_shared<Originals>();
  originals->files = std::move(part.files);
  originals->facts.assign(decoded.facts.begin() + first, decoded.facts.begin() + first + count);
  originals->fit = options.crop;
  originals->masks = std::move(part.masks);
  originals->coding = coding;
  if (std::ranges::count(originals->facts, 0, &FileFacts::width) == count) {
    reject("no image of one of the splits can be read:{}", list_unreadable(decoded));
  }
  Examples examples{decoded.images.empty() ? decoded.images : decoded.images.rows(first, count),
                    std::move(part.labels), originals, options.memory_budget, part.targets};
  if (coding != nullptr) examples.targets = fit_masks(examples);
  if (part.boxes.empty()) return examples;
  if (const std::int64_t dropped = settle_boxes(part.boxes, *originals); dropped > 0) {
    set.notes.push_back(fmt::format(
        "dropped {} {} without area from the {} split", dropped, dropped == 1 ? "box" : "boxes",
        std::array{"training", "validation", "test"}[static_cast<int>(split)]));
  }
  originals->boxes = std::move(part.boxes);
  originals->category_ids = set.category_ids;
  examples.targets = box_targets(examples);
  return examples;
}

}  // namespace

LoadedData decode_set(FileSet set, const DataOptions& options) {
  const std::shared_ptr<const MaskCoding> coding =
      set.task == "segment" ? survey_masks(set, options) : nullptr;
  Folder::Paths files;
  for (const DataSplit split : all_splits)
    std::ranges::copy(set.splits[split].files, std::back_inserter(files));
  const DecodedFiles decoded = decode_files(files, options);
  files = Folder::Paths();
  report_unreadable(decoded, options, set.notes);

  Splits<Examples> splits;
  std::int64_t first = 0;
  for (const DataSplit split : all_splits) {
    splits[split] = take_rows(decoded, first, set, split, coding, options);
    first += splits[split].size();
  }
  LoadedData loaded =
      assign_roles(std::move(splits), {set.split_keys, set.classes}, options, std::move(set.notes));
  Dataset& data = loaded.data;
  data.classes = std::move(set.classes);
  data.task = set.task;
  if (coding != nullptr) data.ignored = coding->ignored;
  for (Examples* part : {&data.train, &data.validation, &data.test}) {
    if (!set.task.empty()) part->labels.clear();
  }
  for (const auto& [index, error] : decoded.unreadable)
    loaded.unreadable.emplace_back(error.what());
  return loaded;
}

}  // namespace convolt
