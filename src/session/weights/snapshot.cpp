#include "session/weights/snapshot.hpp"

#include <algorithm>

#include "core/internals.hpp"
#include "formats/bytes.hpp"
#include "session/network_state.hpp"

namespace convolt {
namespace {

const std::string weights_prefix = "weights/";
const std::string state_prefix = "state/";
const std::string scaling_key = "scales_loss";
const std::string fixed_prefix = "fixed/";

std::string optimizer_key(const ParameterStore::Entry& entry, const std::string& buffer) {
  return fmt::format("optimizer/{}/{}", entry.def.name, buffer);
}

template <class Visit>
void for_each_field(StepState& state, const Visit& visit) {
  // This stops compiling when StepState gains a field, which then needs a line below.
  auto& [seed, draw, step, skipped_steps, total_steps, steps_per_epoch, learning_rate, cursor,
         loss_sum, loss_examples, loss_scale, clean_run, overflow_run, overflow, updates,
         accumulate, gathered, gradient_squares, clip_factor, batch_weight, gathered_weight] =
      state;
  visit("seed", seed);
  visit("draw", draw);
  visit("step", step);
  visit("skipped_steps", skipped_steps);
  visit("total_steps", total_steps);
  visit("steps_per_epoch", steps_per_epoch);
  visit("learning_rate", learning_rate);
  visit("cursor", cursor);
  visit("loss_sum", loss_sum);
  visit("loss_examples", loss_examples);
  visit("loss_scale", loss_scale);
  visit("clean_run", clean_run);
  visit("overflow_run", overflow_run);
  visit("overflow", overflow);
  visit("updates", updates);
  visit("accumulate", accumulate);
  visit("gathered", gathered);
  visit("gradient_squares", gradient_squares);
  visit("clip_factor", clip_factor);
  visit("gathered_weight", gathered_weight);  // Each step sets `batch_weight` before it reads it.
}

/// The type that holds a field of this one exactly.
template <class Field>
using Stored = std::conditional_t<std::is_floating_point_v<Field>, double, int64_t>;

void restore_state(Training& training, const TensorArchive& snapshot) {
  const StepState fresh = training.state();
  StepState restored = fresh;
  for_each_field(restored, [&]<class Field>(const char* name, Field& field) {
    const Tensor value = tensor_in(snapshot, state_prefix + name).reshape({1});
    field = static_cast<Field>(value.values<Stored<Field>>()[0]);
  });
  // `precision: auto` scales the loss on a GPU and not on the CPU.
  if (snapshot.metadata.contains(scaling_key) != training.spec().loss_scaling().has_value()) {
    restored.loss_scale = fresh.loss_scale;
    restored.clean_run = restored.overflow_run = 0;
  }
  training.edit_state([&](StepState& state) { state = restored; });
}

/// Format version 1 doesn't say which statistics were loaded. But a frozen scale starts with one
/// value for all channels, so it can only differ between them if it was.
bool had_loaded_statistics(const TensorArchive& snapshot, const std::string& layer) {
  const auto stated = snapshot.metadata.find(fixed_prefix + layer);
  if (stated != snapshot.metadata.end()) return stated->second == "true";
  const std::span<const float> scale =
      tensor_in(snapshot, weights_prefix + layer + ".weight").values();
  return std::ranges::count(scale, scale[0]) < std::ssize(scale);
}

}  // namespace

TensorArchive take_snapshot_of_weights(Network& network) {
  Session& session = Internals::state(network).session;
  session.prepare_training();
  Internals::state(network).training.use_average();
  ParameterStore& parameters = session.weights();
  TensorArchive snapshot;
  for (const ParameterStore::Entry& entry : parameters.layout().entries)
    snapshot.tensors[weights_prefix + entry.def.name] = parameters.value(entry);
  return snapshot;
}

TensorArchive take_snapshot(Network& network) {
  TensorArchive snapshot = take_snapshot_of_weights(network);
  Training& training = Internals::state(network).training;
  ParameterStore& parameters = Internals::state(network).session.weights();
  for (const ParameterStore::Entry& entry : parameters.layout().entries) {
    for (const std::string& buffer : parameters.optimizer_buffers(entry)) {
      snapshot.tensors[optimizer_key(entry, buffer)] = parameters.optimizer_buffer(entry, buffer);
    }
  }
  StepState state = training.state();
  for_each_field(state, [&]<class Field>(const char* name, const Field& field) {
    snapshot.tensors[state_prefix + name] =
        Tensor::from(std::vector{static_cast<Stored<Field>>(field)}, {1});
  });
  if (training.spec().loss_scaling()) snapshot.metadata[scaling_key] = "true";
  for (const std::string& layer : training.norms()) {
    snapshot.metadata[fixed_prefix + layer] =
        training.spec().fixed_norms.contains(layer) ? "true" : "false";
  }
  return snapshot;
}

void restore_snapshot(Network& network, const TensorArchive& snapshot) {
  Session& session = Internals::state(network).session;
  Training& training = Internals::state(network).training;
  session.prepare_training();
  ParameterStore& parameters = session.weights();
  for (const ParameterStore::Entry& entry : parameters.layout().entries) {
    network.set_parameter(entry.def.name, tensor_in(snapshot, weights_prefix + entry.def.name));
    for (const std::string& buffer : parameters.optimizer_buffers(entry)) {
      parameters.set_optimizer_buffer(entry, buffer,
                                      tensor_in(snapshot, optimizer_key(entry, buffer)));
    }
  }
  restore_state(training, snapshot);
  training.assume_average();
  training.fix_norms(
      [&](const std::string& layer) { return had_loaded_statistics(snapshot, layer); });
}

TensorArchive weights_in(const TensorArchive& snapshot) {
  TensorArchive weights;
  for (const auto& [name, tensor] : snapshot.tensors) {
    if (name.starts_with(weights_prefix))
      weights.tensors[name.substr(weights_prefix.size())] = tensor;
  }
  return weights;
}

const Tensor& tensor_in(const TensorArchive& snapshot, const std::string& name) {
  const auto found = snapshot.tensors.find(name);
  if (found == snapshot.tensors.end()) reject("the checkpoint lacks '{}'", name);
  return found->second;
}

}  // namespace convolt
