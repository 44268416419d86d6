#include "session/step/training.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ops/optim/average.hpp"
#include "session/step/parameter_plan.hpp"
#include "session/step/update_nodes.hpp"
#include "session/weights/initialization.hpp"

namespace convolt {

Training::Training(Session& session, StepSpec spec, const TableSplitter& splitter)
    : session_(session), spec_(std::move(spec)) {
  const Recipe& recipe = spec_.recipe;
  session.keep_weights(parameter_layout(spec_), recipe.seed, initializer_for(spec_), splitter);
  ParameterStore& weights = session.weights();
  for (const std::string& name : whitened_parameters(spec_)) weights.await_data(weights.find(name));
  write_constants([&](const std::string& name) { return weights.value(weights.find(name)); });
  const std::optional<LossScaling> scaling = spec_.loss_scaling();
  write_state({.seed = recipe.seed,
               .learning_rate = recipe.lr,
               .loss_scale = static_cast<float>(scaling ? scaling->initial : 1),
               .accumulate = recipe.accumulate});
  fix_norms_among([](const ParameterDef& statistic) { return statistic.stored != nullptr; });
}

StepState Training::state() {
  StepState state;
  Stream& stream = session_.executor().stream();
  stream.copy(&state, state_, sizeof state);
  stream.synchronize();
  return state;
}

void Training::edit_state(const std::function<void(StepState&)>& edit) {
  StepState edited = state();
  edit(edited);
  write_state(edited);
}

void Training::write_state(const StepState& state) {
  has_updated_.reset();
  scheduled_steps_ = 0;
  state_ =
      session_.set_constant(state_binding, Tensor::view(&state, state_type().shape, DType::u8));
}

void Training::write_constants(const Objective::Parameters& parameters) {
  if (spec_.objective == nullptr) return;
  for (const auto& [binding, values] : spec_.objective->constants(parameters))
    session_.set_constant(binding, values);
}

void Training::set_parameter(std::string_view name, const Tensor& values) {
  ParameterStore& weights = session_.weights();
  // Neither may change unless both accept the values.
  if (values.shape() == weights.find(name).def.type.shape && spec_.objective != nullptr &&
      spec_.objective->has_constants_from(name)) {
    write_constants([&](const std::string& other) {
      return other == name ? values : weights.value(weights.find(other));
    });
  }
  session_.set_parameter(name, values);
  const ParameterStore::Entry& entry = weights.find(name);
  if (std::ranges::count(weights.optimizer_buffers(entry), buffer::average) > 0)
    weights.set_optimizer_buffer(entry, buffer::average, values);
}

// There is no average before the first update.
void Training::use_average() {
  if (spec_.recipe.ema == 0 || holds_average_) return;
  if (!has_updated_) has_updated_ = state().updates > 0;
  if (*has_updated_) swap_average();
}

void Training::use_trained_weights() {
  if (has_updated_ == false) has_updated_.reset();
  if (holds_average_) swap_average();
}

void Training::assume_average() { holds_average_ = spec_.recipe.ema > 0 && state().updates > 0; }

void Training::swap_average() {
  if (swap_ == nullptr) {
    swap_ = session_.link(session_.compile(swap_average_graph(session_.weights().layout()),
                                           Session::Use::training, false),
                          Session::Use::training);
  }
  swap_->run({Segment::update});
  session_.weights_changed();
  holds_average_ = !holds_average_;
}

std::vector<std::string> Training::norms() const {
  std::vector<std::string> layers;
  for (const ParameterDef& def : spec_.module->parameters) {
    if (def.is_trainable() || def.is_table || (!layers.empty() && layers.back() == def.layer))
      continue;
    layers.push_back(def.layer);
  }
  return layers;
}

void Training::fix_norms(const std::function<bool(const std::string&)>& has_statistics) {
  const ParameterStore& weights = session_.weights();
  std::set<std::string> trained;
  for (const ParameterStore::Entry& entry : weights.layout().entries) {
    if (weights.is_trained(entry)) trained.insert(entry.def.layer);
  }
  std::set<std::string> fixed;
  for (const std::string& layer : norms()) {
    if (!trained.contains(layer) && has_statistics(layer)) fixed.insert(layer);
  }
  if (std::exchange(spec_.fixed_norms, fixed) != fixed) session_.clear();
}

void Training::fix_norms_among(const std::function<bool(const ParameterDef&)>& is_loaded) {
  std::set<std::string> loaded = spec_.fixed_norms;
  for (const ParameterDef& def : spec_.module->parameters) {
    if (!def.is_trainable() && is_loaded(def)) loaded.insert(def.layer);
  }
  fix_norms([&](const std::string& layer) { return loaded.contains(layer); });
}

void Training::check_answers() {
  if (!answer_flag_.take()) return;
  fail(ErrorCode::invalid_argument,
       "an earlier train_step_on was given a label, a target or a mask's value that is out of "
       "range, "
       "and learnt 0 in its place; train_step with the same answers says which");
}

void Training::check_schedule() {
  if (scheduled_steps_ > 0) {
    --scheduled_steps_;
    return;
  }
  bool changes = false;
  bool ends_at_zero = true;
  for (const Bank& bank : session_.weights().layout().banks) {
    if (!bank.rule) continue;
    const RateSchedule& schedule = bank.rule->schedule;
    changes = changes || schedule.shape != Schedule::constant || schedule.warmup > 0;
    ends_at_zero = ends_at_zero && schedule.epochs == 0 &&
                   (schedule.shape == Schedule::linear || schedule.shape == Schedule::cosine);
  }
  if (!changes) return;
  const StepState now = state();
  if (now.total_steps == 0) {
    fail(ErrorCode::invalid_argument,
         "the recipe has a schedule or a warm-up, which needs the length of training; call "
         "plan_training() first, or set 'train.schedule' to constant and 'train.warmup' to 0");
  }
  if (ends_at_zero && now.step >= now.total_steps) {
    fail(ErrorCode::invalid_argument,
         "all {} planned steps are taken, and the learning rate has fallen to 0; call "
         "plan_training() with the whole length of training",
         now.total_steps);
  }
  scheduled_steps_ = ends_at_zero ? now.total_steps - now.step - 1 : INT64_MAX;
}

void Training::begin_forward() {
  use_trained_weights();
  if (manual_.stage != ManualStep::Stage::idle) edit_state([](StepState& state) { ++state.draw; });
  manual_ = {};
}

}  // namespace convolt
