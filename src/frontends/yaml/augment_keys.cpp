#include "frontends/yaml/augment_keys.hpp"

namespace convolt {
namespace {

using namespace fields;

constexpr yaml::Range pixels{0, 16384};

Codec<CropArea> crop_area() {
  const auto read = [](const yaml::Node& node) {
    const auto [min, max] = read_pair(node, {.min = 0, .max = 1, .above_min = true},
                                      "the least and the most of the area, such as [0.08, 1]",
                                      [](double first, double second) { return first <= second; });
    return CropArea{min, max};
  };
  return {read, [](CropArea area) { return yaml::Node::numbers(std::vector{area.min, area.max}); }};
}

Field flip(Augmentation& member) {
  const auto read = [&](const yaml::Node& node) {
    member.alternate = node.text == "alternate";
    const std::optional<bool> on = member.alternate ? true : yaml::parse_flag(node.text);
    if (!on) yaml::fail_expecting(node, "true, false or alternate");
    member.flip = *on;
  };
  const auto write = [&] {
    return member.flip && member.alternate ? yaml::Node::plain("alternate")
                                           : yaml::Node::flag(member.flip);
  };
  return {"flip", read, write};
}

Codec<ScaleRange> scale_range() {
  const auto read = [](const yaml::Node& node) {
    const auto [min, max] =
        read_pair(node, {0.1, 10}, "the least and the most of the zoom, such as [0.75, 1.5]",
                  [](double first, double second) { return first <= second; });
    return ScaleRange{min, max};
  };
  return {read, [](ScaleRange zoom) {
            return yaml::Node::numbers(std::vector{zoom.min, zoom.max});
          }};
}

Fields fields_of(ColorJitter& color) {
  return {field("brightness", color.brightness, number({0, 1})),
          field("contrast", color.contrast, number({0, 1})),
          field("saturation", color.saturation, number({0, 1})),
          field("hue", color.hue, number({0, 0.5}))};
}

/// A single number is for brightness, contrast and saturation.
Codec<ColorJitter> color_jitter() {
  const Codec<ColorJitter> codec = section<ColorJitter>("'color'", fields_of);
  const auto read = [codec](const yaml::Node& node) -> ColorJitter {
    if (node.is_map()) return codec.read(node);
    const double strength = yaml::as_number(node, {0, 1});
    return {strength, strength, strength};
  };
  return {read, codec.write};
}

Fields fields_of(Augmentation& augment) {
  return {flip(augment),
          optional_field("vertical_flip", augment.vertical_flip, flag()),
          field("shift", augment.shift, integer(pixels)),
          optional_field("rotate", augment.rotate, number({0, 180})),
          optional_field("scale", augment.scale, scale_range()),
          optional_field("color", augment.color, color_jitter()),
          field("cutout", augment.cutout, integer(pixels)),
          optional_field("mixup", augment.mixup, number({0, 4})),
          optional_field("cutmix", augment.cutmix, number({0, 4})),
          optional_field("mosaic", augment.mosaic, number({0, 1})),
          field("resized_crop", augment.resized_crop, crop_area())};
}

Fields fields_of(TestAugmentation& augment) {
  return {field("flip", augment.flip, flag()), field("shift", augment.shift, integer(pixels))};
}

/// A section for which `none` stands for the defaults.
template <class T>
Codec<T> section_or_none(const char* owner) {
  const Codec<T> codec = section<T>(owner, fields_of);
  return {[codec](const yaml::Node& node) { return node.text == "none" ? T() : codec.read(node); },
          codec.write};
}

}  // namespace

Codec<Augmentation> augmentation() { return section_or_none<Augmentation>("'augment'"); }

Codec<TestAugmentation> test_augmentation() {
  return section_or_none<TestAugmentation>("'test_augment'");
}

}  // namespace convolt
