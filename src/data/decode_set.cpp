#include <cstring>

#include "data/decode_files.hpp"
#include "data/file_set.hpp"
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

/// The examples whose files start at row `first`, moved together over those that are unreadable.
Examples take_rows(DecodedFiles& decoded, std::int64_t first, const std::vector<int>& labels) {
  Examples examples;
  for (std::int64_t i = 0; i < std::ssize(labels); ++i) {
    if (decoded.unreadable.contains(first + i)) continue;
    if (examples.size() != i) {
      const Tensor row = decoded.images.rows(first + i, 1);
      std::memcpy(decoded.images.rows(first + examples.size(), 1).data(), row.data(), row.bytes());
    }
    examples.labels.push_back(labels[i]);
  }
  if (examples.size() > 0) {
    examples.inputs = decoded.images.rows(first, examples.size());
  } else if (!labels.empty()) {
    reject("no image of one of the splits can be read:{}", list_unreadable(decoded));
  }
  return examples;
}

}  // namespace

Dataset decode_set(FileSet set, const DataOptions& options) {
  Folder::Paths files;
  Splits<std::int64_t> first{};
  for (const Split split : all_splits) {
    first[split] = std::ssize(files);
    for (auto& file : set.splits[split].files) files.push_back(std::move(file));
  }
  DecodedFiles decoded = decode_files(files, options.input, options.on_progress);
  if (const std::size_t count = decoded.unreadable.size(); count > 0) {
    if (!options.skip_unreadable) {
      reject("{} of {} images can't be read; mend or remove them, or use --skip-unreadable:{}",
             count, files.size(), list_unreadable(decoded));
    }
    set.notes.push_back(fmt::format("skipped {} of {} images, which can't be read:{}", count,
                                    files.size(), list_unreadable(decoded)));
  }
  return {.train = take_rows(decoded, first.train, set.splits.train.labels),
          .validation = take_rows(decoded, first.validation, set.splits.validation.labels),
          .test = take_rows(decoded, first.test, set.splits.test.labels),
          .classes = std::move(set.classes),
          .notes = std::move(set.notes)};
}

}  // namespace convolt
