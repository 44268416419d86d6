#include "convolt/inspect.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "ops/nn/table.hpp"
#include "runtime/limits.hpp"
#include "session/network_state.hpp"
#include "train/resident_training.hpp"
#include "train/step_timing.hpp"

namespace convolt {
namespace {

constexpr int64_t warm_up_steps = 3;

/// A lone input of images comes as pixels, anything else as floats or indices.
Types example_types(const Module& module, const Workload& workload) {
  if (workload.batch < 1)
    fail(ErrorCode::invalid_argument, "the batch is {}; expected 1 or more", workload.batch);
  Types types;
  for (const Port& port : module.inputs) {
    const TensorType type = module.input_type(port, workload.batch, DType::f32);
    const bool is_image = module.inputs.size() == 1 && port.index_count == 0 && type.rank() == 4;
    types.push_back(is_image ? type.with(DType::u8) : type.with(Layout::channels_first));
  }
  return types;
}

Tensor random_examples(const TensorType& type, int64_t index_count) {
  const Random random(0, RandomUse::filler);
  if (index_count > 0) {
    Tensor indices(type.shape, type.dtype);
    uint64_t place = 0;
    for (int32_t& index : indices.values<int32_t>()) {
      index = static_cast<int32_t>(
          below(static_cast<uint32_t>(index_count), random.at(place++).word[0]));
    }
    return indices;
  }
  if (type.dtype == DType::f32) return uniform(type.shape, -1, 1, random);
  Tensor pixels(type.shape, type.dtype, type.layout);
  RandomBits bits{};
  int64_t i = 0;
  for (uint8_t& pixel : pixels.values<uint8_t>()) {
    if (i % 8 == 0) bits = random.at(i / 8);
    pixel = static_cast<uint8_t>(bits.half_word(static_cast<int>(i++ % 8)));
  }
  return pixels;
}

std::vector<LayerSummary> describe_layers(const Module& module) {
  const std::vector<LayerCost> costs = layer_costs(module);
  std::vector<LayerSummary> layers;
  for (const ModuleLayer& layer : module.layers) {
    const auto [parameters, flops] = costs[layers.size()];
    layers.push_back({layer.name, layer.type, module.shape(layer.outputs[0]), parameters, flops});
  }
  return layers;
}

/// Of a table, a node touches about as much as its largest other operand holds.
int64_t bytes_with_rows(const Graph& graph, const Node& node) {
  std::size_t dense = 0;
  std::size_t largest = 0;
  std::size_t shards = 0;
  for (const auto* operands : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *operands) {
      const bool is_shard =
          value != no_value && graph.values[value].binding.find('#') != std::string::npos;
      shards += is_shard ? 1 : 0;
      if (is_shard) continue;
      dense += graph.type(value).bytes();
      largest = std::max(largest, graph.type(value).bytes());
    }
  }
  return static_cast<int64_t>(dense + largest * shards / node.attrs.get<Shards>().count);
}

/// The kernels of one run. With `timed`, runs each of them.
std::vector<KernelSummary> describe_kernels(const Compiled& compiled, Program* timed = nullptr) {
  std::vector<KernelSummary> kernels;
  for (int i = 0; i < std::ssize(compiled.kernels); ++i) {
    const Node& node = compiled.graph.nodes[i];
    if (compiled.kernels[i] == nullptr || node.segment == Segment::setup) continue;
    const Problem problem = compiled.graph.problem(node);
    int64_t bytes = 0;
    for (const auto* types : {&problem.inputs, &problem.outputs}) {
      for (const TensorType& type : *types) bytes += static_cast<int64_t>(type.bytes());
    }
    if (problem.attrs.has<Shards>()) bytes = bytes_with_rows(compiled.graph, node);
    kernels.push_back({node.layer, fused_name(node), compiled.kernels[i]->name, problem.flops(),
                       bytes, timed == nullptr ? 0 : timed->time_node(i) * 1e3});
  }
  return kernels;
}

BenchmarkResult result_of(NetworkState& network, Program& program, double ms, bool profile) {
  BenchmarkResult result;
  result.step_ms = ms;
  result.peak_bytes = static_cast<int64_t>(network.session.usage().weight_bytes + program.bytes());
  result.kernels = describe_kernels(program.compiled(), profile ? &program : nullptr);
  if (!profile) return result;
  const StepSpec& spec = network.training.spec();
  const DeviceLimits limits =
      DeviceLimits::measure(network.session.executor(), spec.target.dtype,
                            {.tf32 = spec.recipe.precision == Precision::tf32});
  for (KernelSummary& kernel : result.kernels) {
    kernel.floor_ms = limits.floor(kernel.bytes, kernel.flops) * 1e3;
  }
  return result;
}

BenchmarkResult time_inference(NetworkState& network, const Tensors& examples,
                               const BenchmarkOptions& options) {
  const auto program =
      network.session.inference(types_of(examples), network.module().output_values());
  write_inputs(*program, examples);
  const Work& replay = program->recorded({Segment::forward});
  const auto time = [&](int64_t steps) {
    return network.session.executor().stream().time([&] {
      for (int64_t i = 0; i < steps; ++i) replay();
    });
  };
  time(warm_up_steps);
  return result_of(network, *program, median_ms(time, options.seconds), options.profile);
}

BenchmarkResult time_training(Network& network, const Tensor& inputs,
                              const BenchmarkOptions& options) {
  NetworkState& state = Internals::state(network);
  const int64_t batch = inputs.shape()[0];
  NamedTensors rows = state.objective().random_fields(batch);
  rows[binding::input()] = inputs;
  ResidentTraining training(network, rows, {batch});

  // A low rate, so that no recipe diverges on noise.
  const double rate = state.training.state().learning_rate;
  network.set_learning_rate(1e-3);
  TrainingTimer timer(state, [&](int64_t steps) { training.take_steps(batch, steps); });
  timer.time(warm_up_steps);
  const int64_t skipped_in_warm_up = timer.skipped_steps();
  const double ms = median_ms([&](int64_t steps) { return timer.time(steps); }, options.seconds);

  BenchmarkResult result = result_of(state, training.program(batch), ms, options.profile);
  result.peak_bytes += static_cast<int64_t>(inputs.bytes());
  result.skipped_steps = timer.skipped_steps() - skipped_in_warm_up;
  network.set_learning_rate(rate);
  return result;
}

}  // namespace

Summary summarize(Network& network, const Workload& workload) {
  Session& session = Internals::state(network).session;
  const Module& module = session.module();
  const Types examples = example_types(module, workload);
  const ParameterLayout& layout = session.weights().layout();
  const Compiled compiled =
      workload.training
          ? session.compile(step_graph(Internals::state(network).training.spec(), layout,
                                       examples[0], Slice::whole(workload.batch)),
                            Session::Use::training, false)
          : session.compile(
                inference_graph(module, session.target(), examples, module.output_values()),
                Session::Use::inference, false);
  return {describe_layers(module), describe_kernels(compiled),
          static_cast<int64_t>(layout.bytes(workload.training)),
          static_cast<int64_t>(compiled.plan.bytes)};
}

BenchmarkResult benchmark(Network& network, const Workload& workload,
                          const BenchmarkOptions& options) {
  const Module& module = Internals::state(network).module();
  Tensors examples;
  for (const TensorType& type : example_types(module, workload))
    examples.push_back(random_examples(type, module.inputs[examples.size()].index_count));
  return workload.training ? time_training(network, examples[0], options)
                           : time_inference(Internals::state(network), examples, options);
}

}  // namespace convolt
