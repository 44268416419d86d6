#include <cstring>

#include "core/text.hpp"
#include "data/decode_files.hpp"
#include "data/file_set.hpp"
#include "data/originals.hpp"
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
Examples take_rows(DecodedFiles& decoded, Folder::Paths& files, std::int64_t first,
                   const std::vector<int>& labels, const DataOptions& options) {
  if (labels.empty()) return {};
  const bool streamed = decoded.images.empty();
  const auto originals = std::make_shared<Originals>();
  originals->crop = options.crop;
  Examples examples;
  for (std::int64_t i = 0; i < std::ssize(labels); ++i) {
    if (decoded.unreadable.contains(first + i)) continue;
    if (!streamed && examples.size() != i) {
      const Tensor row = decoded.images.rows(first + i, 1);
      std::memcpy(decoded.images.rows(first + examples.size(), 1).data(), row.data(), row.bytes());
    }
    examples.labels.push_back(labels[i]);
    originals->files.push_back(std::move(files[first + i]));
  }
  if (examples.size() == 0) {
    reject("no image of one of the splits can be read:{}", list_unreadable(decoded));
  }
  examples.inputs = streamed ? decoded.images : decoded.images.rows(first, examples.size());
  examples.originals = originals;
  examples.memory_budget = options.memory_budget;
  return examples;
}

DecodedFiles decode_or_check(const Folder::Paths& files, const DataOptions& options,
                             std::vector<std::string>& notes) {
  const std::int64_t bytes = std::ssize(files) * expected_size(files, options.input).bytes();
  if (fits_budget(bytes, options)) {
    return decode_files(files, options.input, options.crop, options.on_progress);
  }
  notes.push_back(
      fmt::format("the images would take {}, more than the memory budget, so they are streamed "
                  "from their files",
                  format_bytes(bytes)));
  // Which files to skip has to be known before the first batch, and a header doesn't tell.
  return check_files(files, options.input, options.skip_unreadable, options.on_progress);
}

}  // namespace

Dataset decode_set(FileSet set, const DataOptions& options) {
  Folder::Paths files;
  Splits<std::int64_t> first{};
  for (const Split split : all_splits) {
    first[split] = std::ssize(files);
    for (auto& file : set.splits[split].files) files.push_back(std::move(file));
  }
  DecodedFiles decoded = decode_or_check(files, options, set.notes);
  if (const std::size_t count = decoded.unreadable.size(); count > 0) {
    if (!options.skip_unreadable) {
      reject("{} of {} images can't be read; mend or remove them, or use --skip-unreadable:{}",
             count, files.size(), list_unreadable(decoded));
    }
    set.notes.push_back(fmt::format("skipped {} of {} images, which can't be read:{}", count,
                                    files.size(), list_unreadable(decoded)));
  }
  const auto take = [&](Split split) {
    return take_rows(decoded, files, first[split], set.splits[split].labels, options);
  };
  Dataset data;
  data.train = take(Split::train);
  data.validation = take(Split::validation);
  data.test = take(Split::test);
  data.classes = std::move(set.classes);
  data.notes = std::move(set.notes);
  return data;
}

}  // namespace convolt
