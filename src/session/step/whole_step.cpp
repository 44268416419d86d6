// Network's whole training steps, on the host's tensors and on the caller's stream.

#include "convolt/network.hpp"
#include "core/fail.hpp"
#include "runtime/device_tensors.hpp"
#include "session/on_stream.hpp"
#include "session/step/answers.hpp"

namespace convolt {
namespace {

constexpr const char* answers_binding = ":answers";
constexpr const char* flag_binding = ":answer_flag";

/// With `answers`, the program makes its field from a tensor of that type.
std::shared_ptr<Program> step_program(NetworkState& network, const TensorType& examples,
                                      const std::optional<TensorType>& answers = {},
                                      const CastSettings& range = {}) {
  const auto graph = [&] {
    Graph step = step_graph(network.training.spec(), network.session.weights().layout(), examples);
    if (!answers) return step;
    const auto field = std::ranges::find(step.values, binding::labels, &Value::binding);
    const auto labels = static_cast<ValueId>(field - step.values.begin());
    const ValueId given = step.bound(answers_binding, *answers);
    const ValueId flag = step.bound(flag_binding, {DType::i32, {1}});
    step.nodes.insert(step.nodes.begin(), {&cast_op, range, {given}, {flag, labels}});
    return step;
  };
  const std::string key = "step " + to_string(examples) + (answers ? to_string(*answers) : "");
  const Bindings more =
      answers ? Bindings{{flag_binding, network.training.answer_flag()}} : Bindings();
  return network.session.program(key, Session::Use::training, graph, true, more);
}

float take_step(NetworkState& network, const Tensor& inputs, const Examples& answers) {
  const Objective& objective = network.objective();
  const Tensor examples = checked_input(network.module(), inputs);
  const NamedTensors fields = objective.fields(answers, examples.shape()[0]);
  network.training.check_answers();
  network.training.check_schedule();
  const auto program = step_program(network, type_of(examples));
  network.initialize_from({examples});
  network.training.begin_forward();
  write_inputs(*program, {examples});
  write_fields(*program, fields);
  program->run(whole_step);
  network.session.weights_changed();
  return mean_loss(*program);
}

/// The objective's field, if the device can make it from these answers.
std::optional<Objective::PlainField> plain_field_for(const Objective& objective,
                                                     const TensorType& answers, int64_t count) {
  std::optional<Objective::PlainField> field = objective.plain_field(answers.dtype);
  const bool fits = field && answers.lies_as(Layout::channels_first) && answers.rank() > 0 &&
                    answers.shape[0] == count &&
                    squeezed(without_batch(answers.shape)) == squeezed(field->shape);
  return fits ? field : std::nullopt;
}

}  // namespace

float Network::train_step(const Tensor& inputs, const std::vector<int>& labels) {
  return take_step(*state_, inputs, {.labels = labels});
}

float Network::train_step(const Tensor& inputs, const Tensor& targets) {
  return take_step(*state_, inputs, with_targets(targets));
}

void Network::train_step_on(const DeviceStream& stream, const DeviceTensor& inputs,
                            const DeviceTensor& answers, const DeviceTensor& losses) {
  NetworkState& network = *state_;
  const Objective& objective = network.objective();
  check_device_input(network.module(), single_input(network.module()), stream, inputs);
  const int64_t count = inputs.shape()[0];
  expect_within_reach(stream, answers, "the tensor of answers");
  expect_within_reach(stream, losses, "the tensor of losses");
  expect_writable(losses, "the tensor of losses");
  if (losses.spec().dtype != DType::f32 || losses.shape() != Shape{count}) {
    fail(ErrorCode::invalid_argument, "the tensor of losses is {}; expected f32 {}",
         to_string(losses.spec()), count);
  }
  network.training.check_answers();

  const TensorType type = type_of(answers.spec());
  const std::optional<Objective::PlainField> plain = plain_field_for(objective, type, count);
  const NamedTensors fields =
      plain ? NamedTensors() : objective.fields(as_answers(answers.read(stream)), count);
  network.training.check_schedule();
  const auto program = plain ? step_program(network, type_of(inputs.spec()), type, plain->range)
                             : step_program(network, type_of(inputs.spec()));
  const StreamTurn turn(network.session, stream);
  if (!network.session.weights().awaiting_data().empty()) initialize_from(inputs.read(stream));
  network.training.begin_forward();
  write_fields(*program, fields);
  CallersRows rows(network.session, *program, 0, count);
  rows.read(binding::input(), inputs);
  if (plain) rows.read(answers_binding, answers);
  rows.run(whole_step);
  network.session.weights_changed();
  network.session.executor().stream().copy(losses.data(), program->memory(binding::losses),
                                           losses.spec().bytes());
}

}  // namespace convolt
