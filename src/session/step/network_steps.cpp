// Network's training steps in parts, and their state.

#include "convolt/network.hpp"
#include "core/convert.hpp"
#include "core/fail.hpp"
#include "session/step/answers.hpp"
#include "session/tables.hpp"

namespace convolt {
namespace {

using Stage = Training::ManualStep::Stage;

Tensor scaled(const Tensor& tensor, double factor) {
  Tensor result = tensor.to(DType::f32).clone();
  for (float& value : result.values()) value = static_cast<float>(value * factor);
  return result;
}

Program& after_forward(NetworkState& network) {
  if (network.training.manual().stage != Stage::forward) {
    fail(ErrorCode::invalid_argument, "each backward pass needs a call of forward() before it");
  }
  network.training.use_trained_weights();
  return *network.training.manual().program;
}

void expect_single_output(const Module& module) {
  if (module.outputs.size() == 1) return;
  fail(ErrorCode::invalid_argument,
       "the model has {} outputs, so its tensors go by their names, as NamedTensors",
       module.outputs.size());
}

Tensors run_forward(NetworkState& network, const Tensors& inputs) {
  const Types types = types_of(inputs);
  std::string key = "parts";
  for (const TensorType& type : types) key += ' ' + to_string(type);
  const auto program = network.session.program(
      key, Session::Use::parts, [&] { return manual_graph(network.training.spec(), types); });
  network.initialize_from(inputs);
  network.training.begin_forward();
  write_inputs(*program, inputs);
  program->run({Segment::forward});
  network.training.manual() = {Stage::forward, program};
  return read_outputs(*program, network.module().outputs.size());
}

float backward_from_loss(NetworkState& network, const Examples& answers) {
  Program& program = after_forward(network);
  write_fields(program,
               network.objective().fields(answers, program.type(binding::output()).shape[0]));
  program.run({Segment::loss, Segment::backward});
  network.training.manual().stage = Stage::backward;
  return mean_loss(program);
}

const ParameterStore::Entry& trainable(NetworkState& network, std::string_view name) {
  const ParameterStore::Entry& entry = network.session.weights().find(name);
  if (!network.session.weights().is_trained(entry)) {
    fail(ErrorCode::invalid_argument, "'{}' is {}, and has no gradient", name,
         entry.def.is_trainable()                    ? "frozen"
         : network.session.weights().is_table(entry) ? "a list of counts"
                                                     : "a running statistic");
  }
  network.session.prepare_training();
  return entry;
}

/// What is left in their memory at other times has been applied already, under another loss scale.
void expect_gradients(NetworkState& network) {
  if (!network.training.manual().has_gradients()) {
    fail(ErrorCode::invalid_argument,
         "there are gradients only between a backward pass and the update; call backward() first");
  }
}

/// The gradients of tables are those of one program.
std::shared_ptr<Program> with_table_gradients(NetworkState& network) {
  if (network.training.manual().stage < Stage::backward) {
    fail(ErrorCode::invalid_argument,
         "'embedding' and 'nce' have gradients only between a backward pass and the update");
  }
  return network.training.manual().program;
}

}  // namespace

void Network::initialize_from(const Tensor& inputs) {
  if (state_->session.weights().awaiting_data().empty()) return;
  state_->initialize_from({checked_input(state_->module(), inputs)});
}

Tensor Network::forward(const Tensor& inputs) {
  expect_single_output(state_->module());
  return run_forward(*state_, {checked_input(state_->module(), inputs)})[0];
}

NamedTensors Network::forward(const NamedTensors& inputs) {
  const Module& module = state_->module();
  return by_name(module.outputs, run_forward(*state_, checked_inputs(module, inputs)));
}

float Network::backward(const std::vector<int>& labels) {
  return backward_from_loss(*state_, {.labels = labels});
}

float Network::backward(const Tensor& targets) {
  return backward_from_loss(*state_, with_targets(targets));
}

void Network::backward_from(const Tensor& output_gradient) {
  expect_single_output(state_->module());
  backward_from(NamedTensors{{state_->module().outputs[0].name, output_gradient}});
}

void Network::backward_from(const NamedTensors& output_gradients) {
  Program& program = after_forward(*state_);
  Training& training = state_->training;
  const Module& module = state_->module();
  if (const Objective* objective = training.spec().objective.get();
      objective != nullptr && !objective->allows_other_losses()) {
    fail(ErrorCode::invalid_argument, "the layer '{}' learns by its own loss alone; give it labels",
         module.layers.back().type);
  }
  if (output_gradients.empty())
    fail(ErrorCode::invalid_argument, "a backward pass needs the gradient of an output");

  Tensors gradients;
  while (gradients.size() < module.outputs.size())
    gradients.emplace_back(program.type(binding::output(gradients.size())).shape);
  const double loss_scale = training.state().loss_scale;
  for (const auto& [name, given] : output_gradients) {
    Tensor& gradient = gradients[find_port(module.outputs, name, "output")];
    if (given.shape() != gradient.shape()) {
      fail(ErrorCode::invalid_argument,
           "the gradient of '{}' has the shape {}; expected the output's, {}", name,
           to_string(given.shape()), to_string(gradient.shape()));
    }
    gradient = scaled(given, loss_scale);
  }
  for (std::size_t i = 0; i < gradients.size(); ++i)
    program.write(binding::output_gradient(i), gradients[i]);
  program.run({Segment::seed, Segment::backward});
  if (const Recipe& recipe = training.spec().recipe; recipe.accumulate > 1) {
    const double weight = static_cast<double>(gradients[0].shape()[0]) / recipe.batch;
    training.edit_state([&](StepState& state) { state.batch_weight = static_cast<float>(weight); });
  }
  training.manual().stage = Stage::backward;
}

void Network::update() {
  NetworkState& network = *state_;
  expect_gradients(network);
  network.training.check_schedule();
  const auto graph = [&] {
    return update_graph(network.training.spec(), network.session.weights().layout());
  };
  const auto program = network.session.weights().has_tables()
                           ? with_table_gradients(network)
                           : network.session.program("update", Session::Use::training, graph);
  network.training.use_trained_weights();
  program->run({Segment::update});
  network.session.weights_changed();
  network.training.manual() = {};
}

void Network::plan_training(int64_t epochs, int64_t steps_per_epoch) {
  if (epochs < 1 || steps_per_epoch < 1) {
    fail(ErrorCode::invalid_argument, "{} epochs of {} steps can't be planned; expected 1 or more",
         epochs, steps_per_epoch);
  }
  const int64_t total = element_count({epochs, steps_per_epoch});
  state_->training.edit_state([&](StepState& state) {
    state.total_steps = total;
    state.steps_per_epoch = steps_per_epoch;
  });
}

void Network::set_learning_rate(double rate) {
  if (!std::isfinite(rate) || rate < 0) {
    fail(ErrorCode::invalid_argument, "the learning rate is {}; expected 0 or more", rate);
  }
  state_->training.edit_state([&](StepState& state) { state.learning_rate = rate; });
}

TrainingStatus Network::status() {
  const StepState state = state_->training.state();
  state_->training.check_answers();
  return {state.step, state.skipped_steps, state.loss_scale};
}

Tensor Network::gradient(std::string_view name) {
  ParameterStore& store = state_->session.weights();
  const ParameterStore::Entry& entry = trainable(*state_, name);
  expect_gradients(*state_);
  return scaled(store.is_table(entry) ? table_gradient(*with_table_gradients(*state_), entry.def)
                                      : store.gradient(entry),
                1.0 / state_->training.state().loss_scale);
}

void Network::set_gradient(std::string_view name, const Tensor& values) {
  ParameterStore& store = state_->session.weights();
  const ParameterStore::Entry& entry = trainable(*state_, name);
  if (store.is_table(entry)) {
    fail(ErrorCode::invalid_argument, "the gradient of '{}' is a few rows, and can't be set", name);
  }
  store.set_gradient(entry, scaled(values, state_->training.state().loss_scale));
  if (state_->training.manual().has_gradients()) return;
  for (const ParameterStore::Entry& other : store.layout().entries) {
    if (other.def.name == name || !store.is_trained(other) || store.is_table(other)) continue;
    store.set_gradient(other, Tensor(other.def.type.shape));
  }
  state_->training.manual().has_set_gradients = true;
}

Tensor Network::input_gradient(std::string_view input) {
  const std::size_t port = find_port(state_->module().inputs, input, "input");
  Training::ManualStep& step = state_->training.manual();
  if (step.stage < Stage::backward) {
    fail(ErrorCode::invalid_argument,
         "the input has a gradient only between a backward pass and the update");
  }
  const Port& given = state_->module().inputs[port];
  if (given.index_count > 0)
    fail(ErrorCode::invalid_argument, "the input is indices, which have no gradient");
  Program& program = *step.program;
  if (!program.has(binding::input_gradient(port))) {  // No output depends on it.
    return Tensor(
        with_batch(program.type(binding::output()).shape[0], state_->module().shape(given.value)));
  }
  state_->training.use_trained_weights();
  // It runs once, since it reuses the memory of what it reads.
  if (step.stage == Stage::backward) program.run({Segment::input_gradient});
  step.stage = Stage::input_gradient;
  return scaled(program.read(binding::input_gradient(port)),
                1.0 / state_->training.state().loss_scale);
}

}  // namespace convolt
