#include "frontends/yaml/recipe_keys.hpp"

#include "frontends/yaml/augment_keys.hpp"
#include "frontends/yaml/fields.hpp"

namespace convolt {
namespace {

using namespace fields;
using yaml::Range;

/// Values reach the device as float32.
constexpr double largest = std::numeric_limits<float>::max();

constexpr Range share{0, 1};
constexpr Range count{1};
constexpr Range not_negative{0, largest};
constexpr Range positive{.min = 0, .max = largest, .above_min = true};
constexpr Range positive_share{.min = 0, .max = 1, .above_min = true};

Codec<Optimizer> optimizer() { return choice<Optimizer>({"sgd", "adamw", "muon"}); }

Codec<Loss> loss_choice() { return choice<Loss>({"cross_entropy", "bce", "mse"}); }

Codec<Schedule> schedule() { return choice<Schedule>({"constant", "linear", "cosine", "step"}); }

Codec<Initialization> initialization() {
  return choice<Initialization>(
      {"pytorch", "he", "xavier", "normal", "zeros", "identity", "whiten"});
}

Field seed(std::uint64_t& member) {
  return {"seed", [&](const yaml::Node& node) { member = yaml::as_unsigned(node); },
          [&] { return yaml::Node::plain(std::to_string(member)); }};
}

Field betas(Recipe& recipe) {
  const auto read = [&](const yaml::Node& node) {
    std::tie(recipe.beta1, recipe.beta2) =
        read_pair(node, share, "two numbers below 1, such as [0.9, 0.999]",
                  [](double first, double second) { return first < 1 && second < 1; });
  };
  return {"betas", read, [&] {
            return yaml::Node::numbers(std::vector{recipe.beta1, recipe.beta2});
          }};
}

/// A list, or `balanced`, which becomes `{balanced: LIST}` once the classes have been counted.
Field class_weights(Recipe& recipe) {
  const Field list = field("balanced", recipe.class_weights, number(not_negative));
  const auto read = [&recipe, list](const yaml::Node& node) {
    recipe.balance_classes = node.is_map() || node.text == list.name;
    if (node.is_map()) read_fields(node, "'class_weights'", {list});
    if (!recipe.balance_classes) list.read(node);
  };
  const auto write = [&recipe, list] {
    if (!recipe.balance_classes) return list.write();
    return recipe.class_weights.empty() ? yaml::Node::plain(list.name) : write_fields({list});
  };
  return {"class_weights", read, write};
}

Fields fields_of(LossScaling& scaling) {
  return {
      field("initial", scaling.initial, number(positive)),
      field("grow_every", scaling.grow_every, integer(count)),
      field("shrink_after", scaling.shrink_after, integer(count)),
      field("growth", scaling.growth, number({1, largest})),
      field("backoff", scaling.backoff, number(positive_share)),
      field("min", scaling.min, number(positive)),
  };
}

Codec<LossScaling> loss_scaling() {
  const Codec<LossScaling> codec = section<LossScaling>("'loss_scale'", fields_of);
  const auto read = [codec](const yaml::Node& node) -> LossScaling {
    if (!node.is_map()) {
      const double scale = yaml::as_number(node, positive);
      return {.initial = scale, .growth = 1, .backoff = 1, .min = std::min(scale, 1.0)};
    }
    const LossScaling scaling = codec.read(node);
    if (scaling.initial < scaling.min) {
      yaml::fail_at(node.place, "the loss scale's 'initial' of {} is below its 'min' of {}",
                    scaling.initial, scaling.min);
    }
    return scaling;
  };
  return {read, codec.write};
}

Fields fields_of(ParameterGroup& group) {
  return {
      field("match", group.match, text()),
      field("kind", group.kind,
            choice<ParameterKind>({"conv", "linear", "bias", "norm_weight", "norm_bias"})),
      field("frozen", group.frozen, flag()),
      field("init", group.init, initialization()),
      field("optimizer", group.optimizer, optimizer()),
      field("lr", group.lr, number(not_negative)),
      field("max_lr", group.max_lr, number(not_negative)),
      field("momentum", group.momentum, number(share)),
      field("nesterov", group.nesterov, flag()),
      field("weight_decay", group.weight_decay, number(not_negative)),
      field("schedule", group.schedule, schedule()),
      field("epochs", group.epochs, integer(count)),
  };
}

Fields fields_of(Recipe& recipe) {
  return {
      field("epochs", recipe.epochs, integer(count)),
      field("batch", recipe.batch, integer(count)),
      field("lr", recipe.lr, number(not_negative)),
      seed(recipe.seed),
      field("init", recipe.init, initialization()),
      field("optimizer", recipe.optimizer, optimizer()),
      field("momentum", recipe.momentum, number(share)),
      field("nesterov", recipe.nesterov, flag()),
      betas(recipe),
      field("eps", recipe.eps, number({1e-30, largest})),
      field("weight_decay", recipe.weight_decay, number(not_negative)),
      field("clip_norm", recipe.clip_norm, number(positive)),
      field("accumulate", recipe.accumulate, integer(count)),
      optional_field("ema", recipe.ema, number({0, 0.9999999})),
      field("loss", recipe.loss, loss_choice()),
      field("label_smoothing", recipe.label_smoothing, number(share)),
      class_weights(recipe),
      optional_field("dice", recipe.dice, number(not_negative)),
      field("schedule", recipe.schedule, schedule()),
      field("warmup", recipe.warmup, number(share)),
      field("gamma", recipe.gamma, number(not_negative)),
      field("milestones", recipe.milestones, integer({})),
      field("groups", recipe.groups, section<ParameterGroup>("a group", fields_of)),
      field("shuffle", recipe.shuffle, flag()),
      field("augment", recipe.augment, augmentation()),
      field("test_augment", recipe.test_augment, test_augmentation()),
      field("evaluate_every", recipe.evaluate_every, integer({})),
      field("precision", recipe.precision,
            choice<Precision>({"auto", "f32", "tf32", "f16", "bf16"})),
      field("loss_scale", recipe.loss_scale, loss_scaling()),
      field("recompute", recipe.recompute, flag()),
      field("deterministic", recipe.deterministic, flag()),
  };
}

/// What no key's own limits rule out.
void check_together(const Recipe& recipe, const yaml::Node& section) {
  const auto refuse_if = [&](bool wrong, const char* key, std::string_view reason) {
    if (wrong) yaml::fail_at(section.find(key)->place, "'{}' {}", key, reason);
  };
  refuse_if(recipe.nesterov && recipe.momentum == 0, "nesterov", "needs a 'momentum' above 0");
  refuse_if(recipe.schedule == Schedule::step && recipe.milestones.empty(), "schedule",
            "can be step only with 'milestones'");
  refuse_if(recipe.milestones.size() > Recipe::max_milestones, "milestones",
            fmt::format("must be at most {} epochs", Recipe::max_milestones));
  refuse_if(recipe.init == Initialization::whiten, "init",
            "can be whiten only in a group that names the first convolution");
  const bool has_targets = recipe.loss != Loss::cross_entropy;
  refuse_if(has_targets && recipe.label_smoothing > 0, "label_smoothing",
            "needs the loss cross_entropy; with another, set it to 0");
  refuse_if(has_targets && (recipe.balance_classes || !recipe.class_weights.empty()),
            "class_weights", "needs the loss cross_entropy");
  for (const ParameterGroup& group : recipe.groups) {
    refuse_if(recipe.lr == 0 && group.lr > 0.0, "lr",
              "must be above 0, since a group's rate is kept as a multiple of it; a group with "
              "'frozen: true' holds parameters still");
  }
}

}  // namespace

Recipe read_recipe(const yaml::Node& section) {
  Recipe recipe;
  read_fields(section, "'train'", fields_of(recipe));
  check_together(recipe, section);
  return recipe;
}

yaml::Node write_recipe(const Recipe& recipe) {
  Recipe copy = recipe;
  return write_fields(fields_of(copy));
}

std::string name_of(Loss loss) { return loss_choice().write(loss).text; }

void validate(const Recipe& recipe, const std::string& origin) {
  read_recipe(write_recipe(recipe).locate(yaml::Place::named(origin)));
}

}  // namespace convolt
