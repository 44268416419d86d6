#include "model/recipe_keys.hpp"

#include <functional>

#include "model/layers.hpp"
#include "model/yaml/values.hpp"

namespace convolt {
namespace {

using yaml::Range;

/// Values reach the device as float32.
constexpr double largest = std::numeric_limits<float>::max();

constexpr Range share{0, 1};
constexpr Range count{1};
constexpr Range not_negative{0, largest};
constexpr Range positive{.min = 0, .max = largest, .above_min = true};

/// A key, tied to the member that it stands for.
struct Field {
  std::string name;
  std::function<void(const yaml::Node&)> read;
  std::function<yaml::Node()> write;  ///< Returns null to leave the key out.
};

using Fields = std::vector<Field>;

void read_fields(const yaml::Node& section, std::string_view owner, const Fields& fields) {
  std::vector<std::string> names;
  for (const Field& field : fields) names.push_back(field.name);
  yaml::expect_keys(section, owner, names);
  for (const Field& field : fields) {
    if (const yaml::Node* value = section.find(field.name)) field.read(*value);
  }
}

yaml::Node write_fields(const Fields& fields) {
  yaml::Node section = yaml::Node::map();
  for (const Field& field : fields) {
    if (yaml::Node value = field.write(); !value.is_null())
      section.set(field.name, std::move(value));
  }
  return section;
}

Field flag(const char* name, bool& member) {
  return {name, [&](const yaml::Node& node) { member = yaml::as_flag(node); },
          [&] { return yaml::Node::flag(member); }};
}

Field number(const char* name, double& member, Range range) {
  return {name, [&, range](const yaml::Node& node) { member = yaml::as_number(node, range); },
          [&] { return yaml::Node::number(member); }};
}

Field integer(const char* name, int& member, Range range) {
  return {name,
          [&, range](const yaml::Node& node) {
            member = static_cast<int>(yaml::as_integer(node, range));
          },
          [&] { return yaml::Node::number(member); }};
}

/// `names` are in the order of the enumeration.
template <class Enum>
Field choice(const char* name, Enum& member, const std::vector<std::string>& names) {
  const auto read = [&member, names](const yaml::Node& node) {
    member = static_cast<Enum>(yaml::as_choice(node, names));
  };
  const auto write = [&member, names] {
    const auto index = static_cast<std::size_t>(member);
    return yaml::Node::plain(index < names.size() ? names[index] : std::to_string(index));
  };
  return {name, read, write};
}

/// A key with one possible value, so there is nothing to keep.
Field fixed(const char* name, const char* value) {
  const auto read = [=](const yaml::Node& node) {
    if (node.text != value) yaml::fail_expecting(node, fmt::format("{} in this version", value));
  };
  return {name, read, [=] { return yaml::Node::plain(value); }};
}

Field seed(std::uint64_t& member) {
  return {"seed", [&](const yaml::Node& node) { member = yaml::as_unsigned(node); },
          [&] { return yaml::Node::plain(std::to_string(member)); }};
}

Field milestones(std::vector<int>& member) {
  const auto read = [&](const yaml::Node& node) {
    if (node.items.size() > Recipe::max_milestones) {
      yaml::fail_expecting(node, fmt::format("at most {} epochs", Recipe::max_milestones));
    }
    for (const yaml::Node& item : yaml::as_list(node)) {
      member.push_back(static_cast<int>(yaml::as_integer(item, {})));
    }
  };
  return {"milestones", read, [&] { return yaml::Node::numbers(member); }};
}

Field resized_crop(std::optional<CropArea>& member) {
  const auto read = [&](const yaml::Node& node) {
    constexpr Range area{.min = 0, .max = 1, .above_min = true};
    const std::vector<yaml::Node> items = yaml::as_list(node);
    if (items.size() == 2) {
      member = CropArea{yaml::as_number(items[0], area), yaml::as_number(items[1], area)};
    }
    if (!member || member->min > member->max) {
      yaml::fail_expecting(node, "the least and the most of the area, such as [0.08, 1]");
    }
  };
  const auto write = [&] {
    return member ? yaml::Node::numbers(std::vector{member->min, member->max}) : yaml::Node();
  };
  return {"resized_crop", read, write};
}

Field augmentation(Augmentation& member) {
  constexpr Range pixels{0, 16384};
  const Fields fields{flag("flip", member.flip), integer("shift", member.shift, pixels),
                      integer("cutout", member.cutout, pixels), resized_crop(member.resized_crop)};
  const auto read = [=](const yaml::Node& node) {
    if (node.text != "none") read_fields(node, "'augment'", fields);
  };
  return {"augment", read, [=] { return write_fields(fields); }};
}

Fields fields_of(LossScaling& scaling) {
  return {
      number("initial", scaling.initial, positive),
      integer("grow_every", scaling.grow_every, count),
      integer("shrink_after", scaling.shrink_after, count),
      number("growth", scaling.growth, {1, largest}),
      number("backoff", scaling.backoff, {.min = 0, .max = 1, .above_min = true}),
      number("min", scaling.min, positive),
  };
}

LossScaling read_loss_scaling(const yaml::Node& node) {
  if (!node.is_map()) {
    const double scale = yaml::as_number(node, positive);
    return {.initial = scale, .growth = 1, .backoff = 1, .min = std::min(scale, 1.0)};
  }
  LossScaling scaling;
  read_fields(node, "'loss_scale'", fields_of(scaling));
  if (scaling.initial < scaling.min) {
    yaml::fail_at(node.place, "the loss scale's 'initial' of {} is below its 'min' of {}",
                  scaling.initial, scaling.min);
  }
  return scaling;
}

Field loss_scaling(std::optional<LossScaling>& member) {
  return {"loss_scale", [&](const yaml::Node& node) { member = read_loss_scaling(node); },
          [&] { return member ? write_fields(fields_of(*member)) : yaml::Node(); }};
}

Fields fields_of(Recipe& recipe) {
  return {
      integer("epochs", recipe.epochs, count),
      integer("batch", recipe.batch, count),
      number("lr", recipe.lr, not_negative),
      seed(recipe.seed),
      fixed("optimizer", "sgd"),
      number("momentum", recipe.momentum, share),
      flag("nesterov", recipe.nesterov),
      number("weight_decay", recipe.weight_decay, not_negative),
      fixed("loss", "cross_entropy"),
      number("label_smoothing", recipe.label_smoothing, share),
      choice("schedule", recipe.schedule, {"constant", "linear", "cosine", "step"}),
      number("warmup", recipe.warmup, share),
      number("gamma", recipe.gamma, not_negative),
      milestones(recipe.milestones),
      flag("shuffle", recipe.shuffle),
      augmentation(recipe.augment),
      choice("precision", recipe.precision, {"auto", "f32", "tf32", "f16", "bf16"}),
      loss_scaling(recipe.loss_scale),
      flag("recompute", recipe.recompute),
      flag("deterministic", recipe.deterministic),
  };
}

}  // namespace

Recipe read_recipe(const yaml::Node& section) {
  Recipe recipe;
  read_fields(section, "'train'", fields_of(recipe));
  if (recipe.nesterov && recipe.momentum == 0) {
    yaml::fail_at(section.find("nesterov")->place, "'nesterov' needs a 'momentum' above 0");
  }
  return recipe;
}

yaml::Node write_recipe(const Recipe& recipe) {
  Recipe copy = recipe;
  return write_fields(fields_of(copy));
}

void validate(const Recipe& recipe) {
  read_recipe(write_recipe(recipe).locate(yaml::Place::named("the recipe")));
}

}  // namespace convolt
