#include "data/masks/coding.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "data/class_order.hpp"
#include "data/provenance.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/list_label.hpp"

namespace convolt {
namespace {

using Names = std::vector<std::string>;
using MaskValues = std::vector<std::uint32_t>;

constexpr std::uint32_t voc_unlabelled = 0xE0E0C0;

/// Pascal VOC's palette, which labelling tools have adopted, deals the bits of an index out to red,
/// green and blue, from their highest down. Nothing for a colour that isn't among its first 64.
std::optional<int> voc_index(std::uint32_t colour) {
  if ((colour & 0x3F3F3F) != 0) return std::nullopt;
  int index = 0;
  for (int bit = 0; bit < 6; ++bit) index |= (colour >> (23 - bit % 3 * 8 - bit / 3) & 1) << bit;
  return index;
}

std::string list_values(const MaskValues& values) {
  Names names;
  for (const std::uint32_t value : values) names.push_back(std::to_string(value));
  return list_names(names, 8);
}

class CodingRules {
 public:
  CodingRules(const MaskCensus& census, const ClassTable& table, const DataOptions& options)
      : census_(census), table_(table), options_(options) {
    coding_.ignored = options.ignored;
  }

  MaskCoding decide(Names& names) {
    coding_.by_colour = goes_by_colour();
    names = coding_.by_colour ? code_colours() : code_numbers();
    if (options_.ignored && options_.ignored->code != MaskValue::none &&
        (coding_.by_colour || !options_.ignored->is_colour()))
      coding_.classes[key_of(*options_.ignored)] = Mask::unlabelled;
    if (const Names& wanted = model_classes(names); wanted != names) {
      renumber(names, wanted);
      names = wanted;
    }
    if (names.size() >= Mask::unlabelled) reject("the masks have too many classes");
    coding_.class_count = names.size();
    return coding_;
  }

 private:
  bool goes_by_colour() const {
    if (census_.colours.empty()) return false;
    const auto is_listed = [&](const auto& found) {
      return std::ranges::count(table_.colours, found.first) > 0;
    };
    const bool tell_all_apart = census_.colours.size() >= census_.numbers.size();
    const bool model_has_colours =
        !options_.classes.empty() && std::ranges::all_of(options_.classes, [](auto& name) {
          return colour_named(name).has_value();
        });
    return !census_.in_colour.empty() || census_.palettes_differ || model_has_colours ||
           (options_.ignored && options_.ignored->is_colour()) ||
           (tell_all_apart && std::ranges::all_of(census_.colours, is_listed));
  }

  std::uint32_t key_of(MaskValue value) const {
    if (value.is_colour()) return value.code - MaskValue::first_colour;
    return coding_.by_colour ? value.code * 0x010101U : value.code;
  }

  /// Those that occur, without the one that `data.ignore` names.
  MaskValues labelled(const MaskCensus::Files& found) const {
    MaskValues values;
    for (const auto& [value, file] : found) values.push_back(value);
    if (options_.ignored && options_.ignored->code != MaskValue::none)
      std::erase(values, key_of(*options_.ignored));
    return values;
  }

  void ignore(std::uint32_t value, MaskValues& values) {
    coding_.classes[value] = Mask::unlabelled;
    coding_.ignored = {static_cast<int>(value) + (coding_.by_colour ? MaskValue::first_colour : 0)};
    std::erase(values, value);
  }

  Names code_colours() {
    if (!census_.lossy.empty() && !census_.in_colour.empty())
      reject_path(census_.lossy, "this mask is a JPEG, but others are in colour; save it as PNG");
    MaskValues found = labelled(census_.colours);
    if (!table_.colours.empty()) return code_listed_colours(found);
    const auto is_voc = [](std::uint32_t colour) {
      return colour == voc_unlabelled || voc_index(colour);
    };
    if (std::ranges::all_of(found, is_voc)) {
      if (!options_.ignored && census_.colours.contains(voc_unlabelled))
        ignore(voc_unlabelled, found);
      std::ranges::stable_sort(found, {},
                               [](auto colour) { return voc_index(colour).value_or(64); });
    }
    constexpr std::size_t most_colours = 200;
    if (found.size() > most_colours) {
      reject_path(census_.in_colour.empty() ? census_.colours.begin()->second : census_.in_colour,
                  "the masks have {} colours, so their edges are probably blurred; save and resize "
                  "them without smoothing, or list their colours in class_dict.csv",
                  found.size());
    }
    Names names;
    for (const std::uint32_t colour : found) {
      coding_.classes[colour] = static_cast<std::uint16_t>(names.size());
      names.push_back(colour_name(colour));
    }
    if (!table_.names.empty()) {
      reject_path(table_.file,
                  "it doesn't say which class has which of the masks' colours, {}; write red, "
                  "green and blue beside each name",
                  list_names(names, 8));
    }
    return names;
  }

  Names code_listed_colours(MaskValues found) {
    Names names;
    for (std::size_t i = 0; i < table_.names.size(); ++i) {
      const std::string word = lower_case(table_.names[i]);
      const bool is_void =
          word == "void" || word == "unlabeled" || word == "unlabelled" || word == "ignore";
      if (options_.ignored ? key_of(*options_.ignored) == table_.colours[i]
                           : is_void && table_.names.size() > 2) {
        ignore(table_.colours[i], found);
        continue;
      }
      coding_.classes[table_.colours[i]] = static_cast<std::uint16_t>(names.size());
      names.push_back(table_.names[i]);
    }
    for (const std::uint32_t colour : found) {
      if (coding_.classes.contains(colour)) continue;
      reject_path(census_.colours.at(colour),
                  "it has the colour {}, which {} doesn't list; list it, or mark it as unlabelled "
                  "with --set 'data.ignore=[{},{},{}]'",
                  colour_name(colour), printable(table_.file.filename().native()), colour >> 16,
                  colour >> 8 & 255, colour & 255);
    }
    return names;
  }

  /// How many classes there are said to be, or 0.
  std::size_t known_count() const {
    return table_.names.empty() ? options_.classes.size() : table_.names.size();
  }

  Names code_numbers() {
    MaskValues found = labelled(census_.numbers);
    const std::uint32_t white = !found.empty() && found.back() > 255 ? 65535 : 255;
    const bool has_white = !found.empty() && found.back() == white && known_count() <= white;
    const bool is_black_and_white =
        has_white && (found.size() == 1 || (found.size() == 2 && found[0] == 0));
    const bool model_has_levels = !options_.classes.empty() && !are_numerals(options_.classes) &&
                                  std::ranges::all_of(options_.classes, is_whole_number);
    if (model_has_levels && table_.names.empty()) return code_levels(found);
    if (is_black_and_white && known_count() <= 2 &&
        !(options_.ignored && options_.ignored->code == 0)) {
      coding_.classes = {{0, 0}, {white, 1}};
      return table_.names.size() == 1 ? Names{"background", table_.names[0]}
             : table_.names.empty()   ? numerals(2)
                                      : table_.names;
    }
    if (!census_.lossy.empty()) {
      reject_path(census_.lossy,
                  "this mask is a JPEG, which can hold only two classes, as black and white; save "
                  "masks as PNG");
    }
    MaskValues rest = found;
    if (has_white && !options_.ignored) rest.pop_back();
    if (!are_class_numbers(rest)) {
      if (options_.ignored) return code_levels(found);
      reject(
          "the masks have the grey levels {}, and nothing says whether one of them is unlabelled; "
          "add --set data.ignore=LEVEL, or --set data.ignore=none to make each a class{}",
          list_values(found),
          found.size() > 16
              ? ". If their edges were smoothed, resize them by the nearest pixel instead"
              : "");
    }
    if (rest.size() < found.size()) {
      if (rest == MaskValues{0, 1} && !census_.has_255_beside_1) {
        reject(
            "some masks have 0 and 1, such as {}, and others 0 and 255, such as {}; save them "
            "alike, or if 255 is unlabelled, add --set data.ignore=255",
            printable(census_.numbers.at(1).native()),
            printable(census_.numbers.at(white).native()));
      }
      ignore(white, found);
    }
    for (const std::uint32_t value : found) {
      coding_.classes[value] = static_cast<std::uint16_t>(value);
      if (known_count() == 0 || value < known_count()) continue;
      reject_path(census_.numbers.at(value),
                  "it has the value {0}, but {1} has only {2} classes, which count from 0; if that "
                  "value is unlabelled, add --set data.ignore={0}",
                  value,
                  table_.names.empty() ? "the model" : printable(table_.file.filename().native()),
                  known_count());
    }
    return table_.names.empty() ? numerals(found.empty() ? 0 : found.back() + 1) : table_.names;
  }

  /// Unlike levels that are spread out to be seen, or blurred into each other.
  bool are_class_numbers(const MaskValues& values) const {
    if (values.empty() || values.back() < known_count()) return true;
    const bool fills_a_byte = values.back() >= 250 && values.back() <= 255;
    const bool is_spread = values.back() > 2 * values.size() + 20;
    return !fills_a_byte && (census_.has_palettes || !is_spread);
  }

  /// Each is a class, which goes by its level unless there is a name for each.
  Names code_levels(const MaskValues& levels) {
    Names names;
    for (const std::uint32_t level : levels) {
      coding_.classes[level] = static_cast<std::uint16_t>(names.size());
      names.push_back(std::to_string(level));
    }
    if (table_.names.empty()) return names;
    if (table_.names.size() != names.size()) {
      reject_path(table_.file, "it has {} names, but the masks have the {} grey levels {}",
                  table_.names.size(), levels.size(), list_values(levels));
    }
    return table_.names;
  }

  /// A trained model's; or the data's own, in the order of a model that has the same. A model file
  /// may also name classes that the data only numbers.
  Names model_classes(const Names& own) const {
    if (!options_.classes.empty()) return options_.classes;
    const Names& order = options_.class_order;
    const bool names_them =
        are_numerals(own) && own.size() == order.size() && !inherits_classes(options_);
    return names_them || have_same_names(own, order) ? order : own;
  }

  /// Names decide where both sides have them. Otherwise a class keeps its number.
  void renumber(const Names& own, const Names& wanted) {
    const bool has_levels = !are_numerals(wanted) && std::ranges::all_of(wanted, is_whole_number);
    if (!has_levels && own.size() <= wanted.size() && (are_numerals(own) || are_numerals(wanted))) {
      if (are_numerals(own) || !table_.names.empty()) return;
    }
    std::map<std::string, std::uint16_t> places;
    for (const std::string& name : wanted) places.emplace(composed(name), places.size());
    for (auto& [value, number] : coding_.classes) {
      if (number == Mask::unlabelled) continue;
      const auto place = places.find(composed(own[number]));
      if (place == places.end()) {
        reject("the masks' class '{}' isn't one of the model's; {}", printable(own[number]),
               printable(suggest(own[number], wanted)));
      }
      number = place->second;
    }
  }

  const MaskCensus& census_;
  const ClassTable& table_;
  const DataOptions& options_;
  MaskCoding coding_;
};

}  // namespace

MaskCoding decide_coding(const MaskCensus& census, const ClassTable& table,
                         const DataOptions& options, Names& names) {
  return CodingRules(census, table, options).decide(names);
}

}  // namespace convolt
