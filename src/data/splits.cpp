#include "data/splits.hpp"

#include <algorithm>
#include <cctype>

#include "core/text.hpp"
#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

constexpr std::array<std::string_view, 9> plain_words{"set",  "data", "dataset", "images", "image",
                                                      "imgs", "img",  "labels",  "split"};

/// `words_of`, also parted where the case rises, around digits, and before a plain word.
std::vector<std::string> parts_of(std::string_view name) {
  std::string spaced;
  unsigned char last = ' ';
  for (const unsigned char c : name) {
    const bool rises = std::islower(last) != 0 && std::isupper(c) != 0;
    if (rises || (std::isdigit(last) != 0) != (std::isdigit(c) != 0)) spaced += ' ';
    spaced += static_cast<char>(last = c);
  }
  std::vector<std::string> parts;
  for (const std::string& word : words_of(spaced)) {
    const auto ends_it = [&](std::string_view end) {
      return word.ends_with(end) && split_named(word.substr(0, word.size() - end.size()));
    };
    const auto* end = std::ranges::find_if(plain_words, ends_it);
    parts.push_back(end == plain_words.end() ? word : word.substr(0, word.size() - end->size()));
  }
  return parts;
}

}  // namespace

bool SplitMention::is_plain() const {
  return std::ranges::all_of(words_of(rest), [](const std::string& word) {
    return std::isdigit(word[0]) != 0 || std::ranges::count(plain_words, word) > 0;
  });
}

std::optional<SplitMention> split_mentioned(std::string_view name) {
  std::optional<DataSplit> split;
  std::string rest;
  for (const std::string& part : parts_of(name)) {
    const std::optional<DataSplit> named = split_named(part);
    if (named && split) return std::nullopt;
    if (named) split = named;
    if (!named) rest += part + ' ';
  }
  if (!split) return std::nullopt;
  return SplitMention{*split, rest};
}

std::vector<std::string> words_of(std::string_view name) {
  std::vector<std::string> words;
  bool in_word = false;
  for (const char c : lower_case(name)) {
    const bool letter = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9');
    if (letter && !in_word) words.emplace_back();
    if (letter) words.back() += c;
    in_word = letter;
  }
  return words;
}

void claim(std::filesystem::path& slot, const std::filesystem::path& path) {
  if (!slot.empty()) {
    reject("'{}' and '{}' stand for the same split; move one of them away",
           printable(slot.filename().native()), printable(path.filename().native()));
  }
  slot = path;
}

void add_mentioned_splits(const Folder::Paths& folders,
                          bool (*holds_data)(const std::filesystem::path&), SplitPaths& splits) {
  Splits<std::vector<std::pair<std::filesystem::path, SplitMention>>> found;
  std::size_t mentions = 0;
  for (const std::filesystem::path& folder : folders) {
    if (const std::optional<SplitMention> mention = split_mentioned(folder.filename().native())) {
      found[mention->split].emplace_back(folder, *mention);
      ++mentions;
    }
  }
  if (!splits.train.empty())
    std::erase_if(found.train, [&](auto& one) { return one.first != splits.train; });
  if (found.train.empty() || mentions < 2) return;
  const auto& [train, named] = found.train.front();
  const bool are_all_splits = mentions == folders.size();
  const bool is_split = holds_data(train);

  SplitPaths more = splits;
  for (const DataSplit split : {DataSplit::validation, DataSplit::test}) {
    auto& others = found[split];
    std::erase_if(others, [&, rest = named.rest](const auto& one) {
      const bool is_twin = one.second.rest == rest;
      return !(are_all_splits || is_twin || (is_split && one.second.is_plain()));
    });
    if (!splits[split].empty() || (others.size() > 1 && !splits.train.empty())) continue;
    for (const auto& other : others) claim(more[split], other.first);
  }
  if (more.validation.empty() && more.test.empty()) return;
  if (splits.train.empty()) {
    for (const auto& one : found.train) claim(more.train, one.first);
  }
  splits = more;
}

SplitPaths split_folders_in(const Folder& parent) {
  SplitPaths found;
  for (const std::filesystem::path& folder : parent.folders) {
    const std::optional<SplitMention> mention = split_mentioned(folder.filename().native());
    if (mention && mention->is_plain()) claim(found[mention->split], folder);
  }
  add_mentioned_splits(
      parent.folders, [](const std::filesystem::path&) { return true; }, found);
  return found;
}

void note_skipped(std::string_view what, const Folder::Paths& paths, const Folder& root,
                  std::vector<std::string>& notes) {
  if (paths.empty()) return;
  constexpr std::size_t most_named = 3;
  std::vector<std::string> names(paths.size());
  for (std::size_t i = 0; i < std::min(paths.size(), most_named); ++i)
    names[i] = printable(paths[i].lexically_relative(root.path).native());
  notes.push_back(
      fmt::format("skipped {} ({}): {}", what, paths.size(), list_names(names, most_named)));
}

void note_other_folders(const Folder& parent, const SplitPaths& splits,
                        std::vector<std::string>& notes) {
  Folder::Paths others = folders_with_images(parent, parent.folders.size());
  for (const DataSplit split : all_splits) std::erase(others, splits[split]);
  note_skipped("folders beside the splits", others, parent, notes);
}

SplitPaths split_lists_in(const Folder& root, std::string_view purpose) {
  const std::filesystem::path sets = root.folder_named({"imagesets"});
  const std::filesystem::path own = sets.empty() ? sets : Folder(sets).folder_named({purpose});
  const Folder folder = own.empty() ? root : Folder(own);
  SplitPaths lists;
  for (const std::filesystem::path& file : folder.files) {
    const std::optional<DataSplit> split = split_named(file.stem().native());
    if (split && lower_case(file.extension().native()) == ".txt") claim(lists[*split], file);
  }
  if (lists.train.empty() && lists.validation.empty()) {
    lists.train = folder.file_named("trainval.txt");
    if (lists.train.empty()) lists.train = folder.file_named("default.txt");
  }
  return lists;
}

}  // namespace convolt
