#include "session/step/parameter_plan.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace convolt {
namespace {

/// Whether all of `name` fits `pattern`, in which `*` stands for any text.
bool fits(std::string_view pattern, std::string_view name) {
  std::size_t star = pattern.find('*');
  if (star == std::string_view::npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  name.remove_prefix(star);
  // Each piece between two stars may as well take its first place.
  for (;;) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return name.ends_with(pattern);
    const std::size_t place = name.find(pattern.substr(0, star));
    if (place == std::string_view::npos) return false;
    name.remove_prefix(place + star);
  }
}

/// The name of a layer or a block stands for all that is in it.
bool matches(const std::string& pattern, const ParameterPlan& plan) {
  return plan.def.is_trainable() &&
         (fits(pattern, plan.def.name) || fits(pattern + ".*", plan.def.name));
}

bool is_matrix(const ParameterPlan& plan) {
  return plan.def.type.rank() > 1 && plan.def.role == ParameterRole::weight;
}

ParameterKind kind_of(const ParameterPlan& plan) {
  if (is_matrix(plan)) {
    return plan.def.type.rank() == 2 ? ParameterKind::linear : ParameterKind::conv;
  }
  if (plan.def.role == ParameterRole::scale) return ParameterKind::norm_weight;
  return plan.def.role == ParameterRole::shift ? ParameterKind::norm_bias : ParameterKind::bias;
}

bool belongs_to(const ParameterGroup& group, const ParameterPlan& plan) {
  const auto names_it = [&](const std::string& pattern) { return matches(pattern, plan); };
  return plan.def.is_trainable() &&
         (group.match.empty() || std::ranges::any_of(group.match, names_it)) &&
         (group.kind.empty() || std::ranges::count(group.kind, kind_of(plan)) > 0);
}

void check_groups(const StepSpec& spec, const std::vector<ParameterPlan>& plans) {
  const std::vector<ParameterGroup>& groups = spec.recipe.groups;
  std::vector<std::string> names;
  for (const ParameterPlan& plan : plans) {
    if (plan.def.is_trainable()) names.push_back(plan.def.name);
  }
  for (std::size_t i = 0; i < groups.size(); ++i) {
    const std::string key = fmt::format("train.groups.{}", i);
    for (const std::string& pattern : groups[i].match) {
      if (std::ranges::any_of(plans, [&](auto& plan) { return matches(pattern, plan); })) continue;
      spec.places.refuse(key + ".match", "'{}': no parameter matches '{}'; {}", key, pattern,
                         suggest(pattern, names));
    }
    if (std::ranges::none_of(plans, [&](auto& plan) { return belongs_to(groups[i], plan); })) {
      spec.places.refuse(key, "'{}': no parameter that it matches is of its kind", key);
    }
  }
}

void apply(const ParameterGroup& group, double base_rate, UpdateRule& rule) {
  rule.optimizer = group.optimizer.value_or(rule.optimizer);
  rule.momentum = group.momentum.value_or(rule.momentum);
  rule.nesterov = group.nesterov.value_or(rule.nesterov);
  rule.weight_decay = group.weight_decay.value_or(rule.weight_decay);
  rule.schedule.shape = group.schedule.value_or(rule.schedule.shape);
  rule.schedule.epochs = group.epochs.value_or(rule.schedule.epochs);
  if (group.lr) rule.schedule.peak = base_rate > 0 ? *group.lr / base_rate : 0;
  if (group.max_lr && *group.max_lr < rule.schedule.peak * base_rate)
    rule.schedule.peak = *group.max_lr / base_rate;
}

/// `inner` is false for the first and the last layer that have a matrix of weights.
void follow(const Recipe& recipe, bool inner, ParameterPlan& plan) {
  UpdateRule rule = UpdateRule::of(recipe);
  if (rule.optimizer == Optimizer::muon && !inner) rule.optimizer = Optimizer::sgd;
  if (is_matrix(plan)) plan.init = recipe.init;
  bool frozen = !plan.def.is_trainable();
  for (const ParameterGroup& group : recipe.groups) {
    if (!belongs_to(group, plan)) continue;
    apply(group, recipe.lr, rule);
    frozen = group.frozen.value_or(frozen);
    if (group.init && (is_matrix(plan) || group.init == Initialization::zeros)) {
      plan.init = *group.init;
    }
  }
  if (rule.optimizer == Optimizer::muon && (!is_matrix(plan) || plan.def.is_table)) {
    rule.optimizer = Optimizer::sgd;
  }
  if (!frozen) plan.rule = rule;
}

}  // namespace

std::vector<ParameterPlan> plan_parameters(const StepSpec& spec) {
  std::vector<ParameterPlan> plans;
  for (const ParameterDef& def : spec.module->parameters)
    plans.push_back({def.in_precision(spec.target.dtype)});
  check_groups(spec, plans);

  const auto matrices = std::ranges::count_if(plans, is_matrix);
  int place = 0;
  for (ParameterPlan& plan : plans) {
    if (is_matrix(plan)) ++place;
    follow(spec.recipe, place > 1 && place < matrices, plan);
  }
  return plans;
}

ParameterLayout parameter_layout(const StepSpec& spec) {
  ParameterLayout layout;
  for (const ParameterPlan& plan : plan_parameters(spec)) layout.add(plan.def, plan.rule);
  layout.accumulates = spec.recipe.accumulate > 1;
  if (spec.recipe.ema == 0) return layout;
  for (Bank& bank : layout.banks) {
    if (bank.table)
      spec.places.refuse("train.ema", "'ema' can't average the table '{}'", bank.name);
    bank.is_averaged = bank.rule || bank.statistics;
  }
  return layout;
}

}  // namespace convolt
