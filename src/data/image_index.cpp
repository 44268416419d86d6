#include "data/image_index.hpp"

#include <algorithm>

#include "formats/accents.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

std::string stem_of(const fs::path& file) { return composed(file.stem().native()); }

/// The split that the first of the folders on the way to `file` is named for.
std::optional<DataSplit> split_of(const fs::path& file, const fs::path& top) {
  for (const fs::path& part : file.parent_path().lexically_relative(top)) {
    if (const auto mention = split_mentioned(part.native())) return mention->split;
  }
  return std::nullopt;
}

}  // namespace

ImageIndex::ImageIndex(const fs::path& folder, DataSplit split) {
  const fs::path top = folder.empty() ? "." : folder;
  Fences fences;
  fences.add(top);
  std::map<std::optional<DataSplit>, Folder::Paths> by_split;
  for (const fs::path& file : search(top, fences).images) {
    by_split[split_of(file, top)].push_back(folder / file.lexically_relative(top));
  }
  // Lists of any split may draw on the training images.
  if (!by_split.contains(split)) split = DataSplit::train;
  for (const std::optional<DataSplit> own : {std::optional(split), std::optional<DataSplit>()}) {
    for (fs::path& file : by_split[own]) by_stem_.emplace(stem_of(file), std::move(file));
    by_split.erase(own);
  }
  for (auto& [other, files] : by_split) {
    const auto is_taken = [&](const fs::path& file) { return by_stem_.contains(stem_of(file)); };
    if (std::ranges::any_of(files, is_taken)) continue;
    for (fs::path& file : files) by_stem_.emplace(stem_of(file), std::move(file));
  }
  for (const auto& [stem, file] : by_stem_) {
    if (stem.starts_with('0')) padded_widths_.insert(stem.size());
  }
}

Folder::Paths ImageIndex::find(std::string_view cell) const {
  std::string text = composed(cell);
  std::ranges::replace(text, '\\', '/');
  const fs::path given = fs::path(text).lexically_normal();
  const std::string end = '/' + given.native();
  Folder::Paths found;
  const auto add = [&](const std::string& stem, bool has_extension) {
    for (auto [entry, last] = by_stem_.equal_range(stem); entry != last; ++entry) {
      const fs::path& file = entry->second;
      const fs::path named = has_extension ? file : file.parent_path() / file.stem();
      if (('/' + composed(named.native())).ends_with(end)) found.push_back(file);
    }
  };
  if (given.has_extension()) add(given.stem(), true);
  if (found.empty()) add(given.filename(), false);
  return found;
}

Folder::Paths ImageIndex::find_padded(std::string_view cell) const {
  Folder::Paths found;
  if (cell.empty() || cell.find_first_not_of("0123456789") != std::string_view::npos) return found;
  for (const std::size_t width : padded_widths_) {
    if (width <= cell.size()) continue;
    const std::string id = std::string(width - cell.size(), '0').append(cell);
    std::ranges::move(find(id), std::back_inserter(found));
  }
  return found;
}

}  // namespace convolt
