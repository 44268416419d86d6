#include "frontends/yaml/data_keys.hpp"

#include <algorithm>
#include <set>

#include "formats/text_encoding.hpp"
#include "frontends/yaml/limits.hpp"
#include "frontends/yaml/syntax/values.hpp"

namespace convolt {
namespace {

/// [0,49, 0,48] is a valid list of four whole numbers, but no list of means or deviations.
bool has_decimal_commas(const yaml::Node& list) {
  if (list.items.size() % 2 != 0) return false;
  bool out_of_scale = false;
  for (std::size_t i = 0; i < list.items.size(); i += 2) {
    const std::string& digits = list.items[i + 1].text;
    if (list.items[i].text != "0" || digits.find('.') != std::string::npos) return false;
    out_of_scale = out_of_scale || yaml::parse_number(digits).value_or(0) > 1;
  }
  return out_of_scale;
}

std::vector<double> read_channels(const yaml::Node* node, const yaml::Range& range,
                                  const Shape& input) {
  if (node == nullptr) return {};
  if (has_decimal_commas(*node)) {
    yaml::fail_at(node->place, "'{}' has a decimal comma in 0,{}; write a decimal point", node->key,
                  node->items[1].text);
  }
  std::vector<double> values;
  for (const yaml::Node& item : yaml::as_list(*node))
    values.push_back(yaml::as_number(item, range));
  if (!input.empty() && values.size() > 1 && std::ssize(values) != input[0]) {
    yaml::fail_expecting(*node, fmt::format("one number, or one for each channel of the input {}",
                                            to_string(input)));
  }
  if (node->key == "mean" && std::ranges::any_of(values, [](double mean) { return mean > 2; })) {
    yaml::fail_at(
        node->place,
        "'mean' is above 2, but pixels are first scaled to 0..1; divide it and 'std' by 255");
  }
  return values;
}

}  // namespace

Shape read_input(const yaml::Node& node) {
  if (node.is_null()) return {};
  if (!node.is_list() || node.items.empty() || node.items.size() > model_limits::input_axes) {
    yaml::fail_expecting(node, "1 to 4 sizes with the channels first, such as [3, 32, 32]");
  }
  Shape shape;
  double elements = 1;
  for (const yaml::Node& item : yaml::as_list(node)) {
    shape.push_back(yaml::as_integer(item, {1}));
    elements *= static_cast<double>(shape.back());
  }
  if (elements > model_limits::input_values) {
    yaml::fail_at(node.place, "an input of {} has more values than the limit of {}",
                  to_string(shape), model_limits::input_values);
  }
  return shape;
}

ClassList read_classes(const yaml::Node& node) {
  if (node.is_null()) return {};
  if (yaml::parse_number(node.text)) {
    return {static_cast<int>(yaml::as_integer(node, {1, model_limits::classes}))};
  }
  if (!node.is_list() || node.items.empty()) {
    yaml::fail_expecting(node, "a number or a list of names");
  }
  ClassList classes{static_cast<int>(node.items.size())};
  std::set<std::string> seen;
  for (const yaml::Node& item : yaml::as_list(node)) {
    classes.names.push_back(yaml::as_text(item));
    if (!seen.insert(item.text).second) {
      yaml::fail_at(item.place, "the class {} is listed twice", yaml::quote(item.text));
    }
  }
  return classes;
}

yaml::Node write_classes(const ClassList& classes) {
  if (classes.names.empty())
    return classes.count != 0 ? yaml::Node::number(classes.count) : yaml::Node();
  yaml::Node list = yaml::Node::list();
  for (const std::string& name : classes.names)
    list.items.push_back(yaml::Node::string(as_utf8(name)));
  return list;
}

double read_crop(const yaml::Node& node) {
  return node.is_null() ? 0 : yaml::as_number(node, {0.01, 1});
}

Interpolation read_interpolation(const yaml::Node& node) {
  return node.is_null()
             ? Interpolation::bilinear
             : static_cast<Interpolation>(yaml::as_choice(node, {"bilinear", "bicubic"}));
}

ImageFit::Rgb read_background(const yaml::Node& node) {
  if (node.is_null() || node.text == "white") return ImageFit::white;
  if (node.text == "black") return {};
  if (!node.is_list() || node.items.size() != 3) {
    yaml::fail_expecting(node, "white, black, or [red, green, blue] from 0 to 255");
  }
  ImageFit::Rgb colour;
  std::ranges::transform(yaml::as_list(node), colour.begin(), [](const yaml::Node& item) {
    return static_cast<std::uint8_t>(yaml::as_integer(item, {0, 255}));
  });
  return colour;
}

yaml::Node write_background(ImageFit::Rgb colour) {
  if (colour == ImageFit::Rgb{}) return yaml::Node::plain("black");
  return yaml::Node::numbers(std::vector<int>(colour.begin(), colour.end()));
}

Normalization read_normalization(const yaml::Node& section, const Shape& input) {
  constexpr double large = 1e9;
  yaml::expect_keys(section, "'data'",
                    {"mean", "std", "bgr", "crop", "background", "interpolation", "target_mean",
                     "target_std", "ignore", "tile", "max_boxes"});
  const yaml::Node* bgr = section.find("bgr");
  const bool swaps = bgr != nullptr && !bgr->is_null() && yaml::as_flag(*bgr);
  if (swaps && !input.empty() && (input.size() != 3 || input[0] != 3))
    yaml::fail_at(bgr->place, "'bgr' is for colour images, but the input is {}", to_string(input));
  return {read_channels(section.find("mean"), {-large, large}, input),
          read_channels(section.find("std"), {.min = 0, .max = large, .above_min = true}, input),
          swaps};
}

yaml::Node write_data(const Normalization& normalization, const ImageFit& fit) {
  yaml::Node section;
  if (!normalization.mean.empty()) section.set("mean", yaml::Node::numbers(normalization.mean));
  if (!normalization.std.empty()) section.set("std", yaml::Node::numbers(normalization.std));
  if (normalization.bgr) section.set("bgr", yaml::Node::flag(true));
  if (fit.crop > 0) section.set("crop", yaml::Node::number(fit.crop));
  if (fit.background != ImageFit::white)
    section.set("background", write_background(fit.background));
  if (fit.interpolation == Interpolation::bicubic)
    section.set("interpolation", yaml::Node::plain("bicubic"));
  return section;
}

}  // namespace convolt
