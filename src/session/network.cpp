#include "convolt/network.hpp"

#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "session/engine.hpp"

namespace convolt {
namespace {

using Stage = Engine::ManualStep::Stage;

float mean_loss(Program& program) {
  const Tensor tensor = program.read(binding::losses);
  const std::span<const float> losses = tensor.values();
  return static_cast<float>(std::accumulate(losses.begin(), losses.end(), 0.0) /
                            static_cast<double>(losses.size()));
}

Tensor scaled(const Tensor& tensor, double factor) {
  Tensor result = tensor.to(DType::f32).clone();
  for (float& value : result.values()) value = static_cast<float>(value * factor);
  return result;
}

Program& after_forward(Engine& engine) {
  if (engine.manual().stage != Stage::forward) {
    fail(ErrorCode::invalid_argument, "each backward pass needs a call of forward() before it");
  }
  return *engine.manual().program;
}

float take_step(Engine& engine, const Tensor& examples, const Tensor& targets) {
  engine.check_schedule();
  const TensorType type = type_of(examples);
  const auto program = engine.cached("step " + to_string(type), Engine::Use::training, [&] {
    return step_graph(engine.blueprint(), engine.parameters().layout(), type);
  });
  engine.initialize_from(examples);
  engine.begin_forward();
  program->write(binding::examples, examples);
  program->write(binding::labels, targets);
  program->run(whole_step);
  engine.weights_changed();
  return mean_loss(*program);
}

float backward_from_loss(Engine& engine, const Tensor& targets) {
  Program& program = after_forward(engine);
  program.write(binding::labels, targets);
  program.run({Segment::loss, Segment::backward});
  engine.manual().stage = Stage::backward;
  return mean_loss(program);
}

const ParameterStore::Entry& trainable(Engine& engine, std::string_view name) {
  const ParameterStore::Entry& entry = engine.parameters().find(name);
  if (!engine.parameters().is_trained(entry)) {
    fail(ErrorCode::invalid_argument, "'{}' is {}, and has no gradient", name,
         entry.def.trainable                   ? "frozen"
         : engine.parameters().is_table(entry) ? "a list of counts"
                                               : "a running statistic");
  }
  engine.prepare_training();
  return entry;
}

/// What is left in their memory at other times has been applied already, under another loss scale.
void expect_gradients(Engine& engine) {
  if (!engine.manual().has_gradients()) {
    fail(ErrorCode::invalid_argument,
         "there are gradients only between a backward pass and the update; call backward() first");
  }
}

/// The gradients of tables are those of one program.
std::shared_ptr<Program> with_table_gradients(Engine& engine) {
  if (engine.manual().stage < Stage::backward) {
    fail(ErrorCode::invalid_argument,
         "'embedding' and 'nce' have gradients only between a backward pass and the update");
  }
  return engine.manual().program;
}

}  // namespace

Network::Network(Model model, const Device& device, NetworkOptions options)
    : engine_(std::make_unique<Engine>(std::move(model), device, std::move(options))) {}

Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

const Model& Network::model() const { return engine_->model(); }

const Device& Network::device() const { return engine_->device(); }

Tensor Network::predict(const Tensor& inputs, std::string_view layer) {
  return engine_->predict(inputs, engine_->blueprint().find_layer(layer));
}

float Network::train_step(const Tensor& inputs, const std::vector<int>& labels) {
  const Tensor examples = engine_->checked_inputs(inputs);
  return take_step(*engine_, examples, engine_->checked_labels(labels, examples.shape()[0]));
}

float Network::train_step(const Tensor& inputs, const Tensor& targets) {
  const Tensor examples = engine_->checked_inputs(inputs);
  return take_step(*engine_, examples, engine_->checked_targets(targets, examples.shape()[0]));
}

void Network::initialize_from(const Tensor& inputs) { engine_->initialize_from(inputs); }

Tensor Network::forward(const Tensor& inputs) {
  Engine& engine = *engine_;
  const Tensor examples = engine.checked_inputs(inputs);
  const TensorType type = type_of(examples);
  const auto program = engine.cached("parts " + to_string(type), Engine::Use::parts,
                                     [&] { return manual_graph(engine.blueprint(), type); });
  engine.initialize_from(examples);
  engine.begin_forward();
  program->write(binding::examples, examples);
  program->run({Segment::forward});
  engine.manual() = {Stage::forward, program};
  return program->read(binding::output);
}

float Network::backward(const std::vector<int>& labels) {
  const int64_t batch = after_forward(*engine_).type(binding::output).shape[0];
  return backward_from_loss(*engine_, engine_->checked_labels(labels, batch));
}

float Network::backward(const Tensor& targets) {
  const int64_t batch = after_forward(*engine_).type(binding::output).shape[0];
  return backward_from_loss(*engine_, engine_->checked_targets(targets, batch));
}

void Network::backward_from(const Tensor& output_gradient) {
  Program& program = after_forward(*engine_);
  if (engine_->blueprint().nce() != nullptr) {
    fail(ErrorCode::invalid_argument,
         "the layer 'nce' learns by its own loss alone; give it labels");
  }
  const Shape expected = program.type(binding::output).shape;
  if (output_gradient.shape() != expected) {
    fail(ErrorCode::invalid_argument, "the gradient has the shape {}; expected the output's, {}",
         to_string(output_gradient.shape()), to_string(expected));
  }
  program.write(binding::output_gradient, scaled(output_gradient, engine_->state().loss_scale));
  program.run({Segment::seed, Segment::backward});
  if (const Recipe& recipe = engine_->blueprint().recipe; recipe.accumulate > 1) {
    const double weight = static_cast<double>(expected[0]) / recipe.batch;
    engine_->edit_state([&](StepState& state) { state.batch_weight = static_cast<float>(weight); });
  }
  engine_->manual().stage = Stage::backward;
}

void Network::update() {
  Engine& engine = *engine_;
  expect_gradients(engine);
  engine.check_schedule();
  const auto graph = [&] { return update_graph(engine.blueprint(), engine.parameters().layout()); };
  const auto program = engine.parameters().has_tables()
                           ? with_table_gradients(engine)
                           : engine.cached("update", Engine::Use::training, graph);
  program->run({Segment::update});
  engine.weights_changed();
  engine.manual() = {};
}

void Network::plan_training(int64_t epochs, int64_t steps_per_epoch) {
  if (epochs < 1 || steps_per_epoch < 1) {
    fail(ErrorCode::invalid_argument, "{} epochs of {} steps can't be planned; expected 1 or more",
         epochs, steps_per_epoch);
  }
  const int64_t total = element_count({epochs, steps_per_epoch});
  engine_->edit_state([&](StepState& state) {
    state.total_steps = total;
    state.steps_per_epoch = steps_per_epoch;
  });
}

void Network::set_learning_rate(double rate) {
  if (!std::isfinite(rate) || rate < 0) {
    fail(ErrorCode::invalid_argument, "the learning rate is {}; expected 0 or more", rate);
  }
  engine_->edit_state([&](StepState& state) { state.learning_rate = rate; });
}

TrainingStatus Network::status() {
  const StepState state = engine_->state();
  return {state.step, state.skipped_steps, state.loss_scale};
}

std::vector<ParameterInfo> Network::parameters() const {
  std::vector<ParameterInfo> result;
  for (const ParameterStore::Entry& entry : engine_->parameters().layout().entries) {
    result.push_back({entry.def.name, entry.def.type.shape, entry.def.trainable,
                      entry.def.trainable && !engine_->parameters().is_trained(entry)});
  }
  return result;
}

Tensor Network::parameter(std::string_view name) {
  return engine_->parameters().value(engine_->parameters().find(name));
}

void Network::set_parameter(std::string_view name, const Tensor& values) {
  engine_->set_parameter(name, values);
}

Tensor Network::gradient(std::string_view name) {
  ParameterStore& store = engine_->parameters();
  const ParameterStore::Entry& entry = trainable(*engine_, name);
  expect_gradients(*engine_);
  return scaled(store.is_table(entry) ? table_gradient(*with_table_gradients(*engine_), entry.def)
                                      : store.gradient(entry),
                1.0 / engine_->state().loss_scale);
}

void Network::set_gradient(std::string_view name, const Tensor& values) {
  ParameterStore& store = engine_->parameters();
  const ParameterStore::Entry& entry = trainable(*engine_, name);
  if (store.is_table(entry)) {
    fail(ErrorCode::invalid_argument, "the gradient of '{}' is a few rows, and can't be set", name);
  }
  store.set_gradient(entry, scaled(values, engine_->state().loss_scale));
  if (engine_->manual().has_gradients()) return;
  for (const ParameterStore::Entry& other : store.layout().entries) {
    if (other.def.name == name || !store.is_trained(other) || store.is_table(other)) continue;
    store.set_gradient(other, Tensor(other.def.type.shape));
  }
  engine_->manual().has_set_gradients = true;
}

Tensor Network::input_gradient() {
  Engine::ManualStep& step = engine_->manual();
  if (step.stage < Stage::backward) {
    fail(ErrorCode::invalid_argument,
         "the input has a gradient only between a backward pass and the update");
  }
  if (engine_->blueprint().index_count()) {
    fail(ErrorCode::invalid_argument, "the input is indices, which have no gradient");
  }
  // It runs once, since it reuses the memory of what it reads.
  if (step.stage == Stage::backward) step.program->run({Segment::input_gradient});
  step.stage = Stage::input_gradient;
  return scaled(step.program->read(binding::input_gradient), 1.0 / engine_->state().loss_scale);
}

}  // namespace convolt
