#include "train/resident_training.hpp"

#include <algorithm>
#include <numeric>

#include "core/convert.hpp"
#include "core/fail.hpp"
#include "core/internals.hpp"
#include "ops/tensor/collective.hpp"
#include "session/network_state.hpp"
#include "session/step/phases.hpp"
#include "train/replica.hpp"

namespace convolt {
namespace {

/// A step of few kernels is also recorded several times over, which spares the gap between replays.
constexpr int steps_per_replay = 8;
constexpr std::size_t few_nodes = 100;

bool is_short(const Program& program) { return program.graph().nodes.size() <= few_nodes; }

}  // namespace

struct ResidentTraining::State {
  NetworkState& network;
  int64_t count;
  std::vector<Buffer> rows;
  Buffer order;
  /// By their phase's first epoch, and by batch size.
  std::map<int64_t, std::map<int64_t, std::shared_ptr<Program>>> programs;
  int64_t epoch = 0;
};

ResidentTraining::ResidentTraining(Network& network, const NamedTensors& rows,
                                   const std::vector<int64_t>& batch_sizes, bool window,
                                   const Replica* replica) {
  Session& session = Internals::state(network).session;
  const Tensor& inputs = rows.at(binding::input());
  const int64_t count = inputs.shape()[0];
  state_ = std::make_unique<State>(State{Internals::state(network), count});
  Bindings data{{channel_binding, replica != nullptr ? &replica->channel() : nullptr}};
  try {
    for (const auto& [binding, values] : rows)
      data[binding] = state_->rows.emplace_back(session.executor().place(values)).get();
    state_->order = session.executor().zeros(count * sizeof(int32_t));
    data[binding::order] = state_->order.get();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    fail(error.code(), "the training set doesn't fit: {}. Use fewer examples or a smaller input",
         error.what());
  }
  std::vector<int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  set_order(order);

  for (const Phase& phase :
       phases_of(state_->network.training.spec(), session.weights().layout())) {
    auto& programs = state_->programs[phase.first_epoch];
    for (const int64_t batch : batch_sizes) {
      if (programs.contains(batch)) continue;
      const bool usual = programs.empty();
      const Slice slice = replica != nullptr ? replica->slice(batch) : Slice::whole(batch);
      Graph graph = step_graph(phase.spec, phase.layout, type_of(inputs), slice, window);
      if (replica != nullptr) distribute(graph, phase.layout, slice);
      const auto program =
          session.link(session.compile(std::move(graph), Session::Use::training, usual),
                       Session::Use::training, data);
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
  state_->network.session.executor().upload(state_->order.get(),
                                            Tensor::view(order.data(), {count}));
  state_->network.training.edit_state([first](StepState& state) { state.cursor = first; });
}

void ResidentTraining::set_epoch(int64_t epoch) { state_->epoch = epoch; }

void ResidentTraining::take_steps(int64_t batch_size, int64_t count) {
  Program& step = program(batch_size);
  state_->network.training.begin_forward();
  state_->network.session.weights_changed();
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

}  // namespace convolt
