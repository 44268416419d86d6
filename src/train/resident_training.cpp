#include "train/resident_training.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "ops/loss/nce.hpp"
#include "ops/tensor/collective.hpp"
#include "session/engine.hpp"
#include "session/step/phases.hpp"
#include "train/replica.hpp"

namespace convolt {
namespace {

/// A step of few kernels is also recorded several times over, which spares the gap between replays.
constexpr int steps_per_replay = 8;
constexpr std::size_t few_nodes = 100;

bool is_short(const Program& program) { return program.graph().nodes.size() <= few_nodes; }

/// Leaves alone counts that have been given. One more for each class keeps all of them possible.
void count_noise(Network& network, const std::string& name, const std::vector<int>& labels) {
  Tensor counts = network.parameter(name);
  const std::span<float> values = counts.values();
  if (std::ranges::count(values, 1) != counts.size()) return;
  std::vector<int64_t> exact(values.size(), 1);
  for (const int label : labels) ++exact.at(label);
  network.set_parameter(name, Tensor::view(exact.data(), counts.shape()));
}

}  // namespace

struct ResidentTraining::State {
  Engine& engine;
  int64_t count;
  Buffer examples;
  Buffer labels;
  Buffer order;
  /// By their phase's first epoch, and by batch size.
  std::map<int64_t, std::map<int64_t, std::shared_ptr<Program>>> programs;
  int64_t epoch = 0;
};

ResidentTraining::ResidentTraining(Network& network, const Examples& examples,
                                   const std::vector<int64_t>& batch_sizes, bool window,
                                   const Replica* replica) {
  Engine& engine = Internals::engine(network);
  Executor& executor = engine.executor();
  const Tensor inputs = engine.checked_inputs(examples.inputs);
  const int64_t count = inputs.shape()[0];
  const Tensor labels = engine.checked_answers(examples, count);
  try {
    state_ =
        std::make_unique<State>(State{engine, count, executor.place(inputs), executor.place(labels),
                                      executor.zeros(count * sizeof(int32_t))});
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    fail(error.code(), "the training set doesn't fit: {}. Use fewer examples or a smaller input",
         error.what());
  }
  std::vector<int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  set_order(order);

  const Bindings data{{binding::examples, state_->examples.get()},
                      {binding::labels, state_->labels.get()},
                      {binding::order, state_->order.get()},
                      {channel_binding, replica != nullptr ? &replica->channel() : nullptr}};
  for (const Phase& phase : phases_of(engine.blueprint(), engine.parameters().layout())) {
    auto& programs = state_->programs[phase.first_epoch];
    for (const int64_t batch : batch_sizes) {
      if (programs.contains(batch)) continue;
      const bool usual = programs.empty();
      const Slice slice = replica != nullptr ? replica->slice(batch) : Slice::of(batch, 0, 1);
      Graph graph = step_graph(phase.blueprint, phase.layout, type_of(inputs), slice.count, window);
      if (replica != nullptr) distribute(graph, phase.layout, slice);
      const auto program =
          engine.link(engine.compile(std::move(graph), Engine::Use::training, usual),
                      Engine::Use::training, data);
      program->recorded(whole_step);
      if (usual && is_short(*program)) program->recorded(whole_step, steps_per_replay);
      programs[batch] = program;
    }
  }
}

ResidentTraining::~ResidentTraining() = default;

void ResidentTraining::set_order(std::span<const int32_t> order, int64_t first) {
  const int64_t count = state_->count;
  const auto outside = [count](int64_t index) { return index < 0 || index >= count; };
  if (std::ssize(order) != count || outside(first) ||
      std::any_of(order.begin(), order.end(), outside)) {
    fail(ErrorCode::internal, "the order doesn't fit the {} examples", count);
  }
  state_->engine.executor().upload(state_->order.get(), Tensor::view(order.data(), {count}));
  state_->engine.edit_state([first](StepState& state) { state.cursor = first; });
}

void ResidentTraining::set_epoch(int64_t epoch) { state_->epoch = epoch; }

void ResidentTraining::take_steps(int64_t batch_size, int64_t count) {
  Program& step = program(batch_size);
  state_->engine.begin_forward();
  state_->engine.weights_changed();
  for (; is_short(step) && count >= steps_per_replay; count -= steps_per_replay) {
    step.run(whole_step, steps_per_replay);
  }
  for (; count > 0; --count) step.run(whole_step);
}

Program& ResidentTraining::program(int64_t batch_size) {
  return *std::prev(state_->programs.upper_bound(state_->epoch))->second.at(batch_size);
}

bool fits_on(const Device& device, const Examples& examples) {
  if (examples.is_streamed()) return false;
  if (Internals::backend(device)->shares_host_memory()) return true;
  const auto bytes = static_cast<int64_t>(examples.inputs.bytes());
  return bytes <= device.info().memory_bytes / 2 &&
         (examples.memory_budget == 0 || bytes <= examples.memory_budget);
}

LossTotal loss_total(Network& network) {
  const StepState state = Internals::engine(network).state();
  return {state.loss_sum, state.loss_examples};
}

void reset_loss_total(Network& network) {
  Internals::engine(network).edit_state([](StepState& state) {
    state.loss_sum = 0;
    state.loss_examples = 0;
  });
}

void initialize_from_sample(Network& network, const Examples& examples) {
  if (const Layer* head = Internals::engine(network).blueprint().nce()) {
    count_noise(network, noise_parameter(*head), examples.labels);
  }
  if (Internals::engine(network).parameters().awaiting_data().empty()) return;
  constexpr int64_t enough_values = 3 << 19;
  constexpr int64_t fewest_examples = 64;
  const Tensor first = examples.read(0, 1);
  const int64_t count =
      std::min(examples.size(), std::max(fewest_examples, enough_values / first.size()));
  Tensor sample(with_batch(count, without_batch(first.shape())), first.dtype(), first.layout());
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(sample.rows(i, 1).data(), examples.read(i * examples.size() / count, 1).data(),
                first.bytes());
  }
  network.initialize_from(sample);
}

}  // namespace convolt
