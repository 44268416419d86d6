#include "data/splits.hpp"

#include <algorithm>
#include <numeric>

#include "core/sampling.hpp"
#include "formats/bytes.hpp"
#include "formats/gzip.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

std::vector<std::int32_t> order_by_lot(const std::vector<std::string>& names,
                                       const Random& random) {
  std::vector<std::uint32_t> lots(names.size());
  std::ranges::transform(names, lots.begin(), [&](const std::string& name) {
    return random.at(checksum(name)).word[0];
  });
  std::vector<std::int32_t> order(names.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::int32_t i) { return lots[i]; });
  return order;
}

}  // namespace

std::optional<Split> split_named(std::string_view name) {
  const std::string word = lower_case(name);
  if (word == "train" || word == "training") return Split::train;
  if (word == "val" || word == "valid" || word == "validation") return Split::validation;
  if (word == "test" || word == "testing") return Split::test;
  return std::nullopt;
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

HoldOut hold_out(const std::vector<int>& labels, const std::vector<std::string>& names,
                 std::uint64_t seed) {
  const std::int64_t count = std::ssize(labels);
  std::vector<std::int64_t> left(count > 0 ? *std::max_element(labels.begin(), labels.end()) + 1
                                           : 0);
  for (const int label : labels) ++left[label];
  const std::int64_t wanted = std::max<std::int64_t>((count + 5) / 10, 1);
  const Random random(seed, RandomUse::hold_out);
  HoldOut parts;
  for (const std::int32_t index :
       names.empty() ? permutation(count, random) : order_by_lot(names, random)) {
    const bool held = std::ssize(parts.held) < wanted && --left[labels[index]] > 0;
    (held ? parts.held : parts.kept).push_back(index);
  }
  if (parts.held.empty()) {
    reject("no class has an example to spare for testing; add more, or a test split");
  }
  std::sort(parts.kept.begin(), parts.kept.end());
  std::sort(parts.held.begin(), parts.held.end());
  return parts;
}

std::string describe(const HoldOut& parts, const DataOptions& options) {
  return fmt::format("there is no test split, so {} of {} examples are held out as one (seed {}){}",
                     parts.held.size(), parts.held.size() + parts.kept.size(), options.seed,
                     options.test_only ? "; to score them all, name the split 'test'" : "");
}

}  // namespace convolt
