#include "convolt/inspect.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "ops/nn/table.hpp"
#include "runtime/limits.hpp"
#include "session/engine.hpp"
#include "session/layer_summaries.hpp"
#include "train/resident_training.hpp"
#include "train/step_timing.hpp"

namespace convolt {
namespace {

constexpr int64_t warm_up_steps = 3;

/// Images come as pixels, anything else as floats.
TensorType examples_type(const Blueprint& blueprint, const Workload& workload) {
  if (workload.batch < 1) {
    fail(ErrorCode::invalid_argument, "the batch is {}; expected 1 or more", workload.batch);
  }
  const Shape shape = with_batch(workload.batch, blueprint.input);
  if (blueprint.index_count()) return blueprint.input_type(workload.batch);
  return blueprint.input.size() == 3 ? TensorType{DType::u8, shape, Layout::channels_last}
                                     : TensorType{DType::f32, shape, Layout::channels_first};
}

Tensor random_examples(const Blueprint& blueprint, const Workload& workload) {
  const TensorType type = examples_type(blueprint, workload);
  const Random random(0, RandomUse::filler);
  if (const auto count = blueprint.index_count()) {
    Tensor indices(type.shape, type.dtype);
    uint64_t place = 0;
    for (int32_t& index : indices.values<int32_t>()) {
      index =
          static_cast<int32_t>(below(static_cast<uint32_t>(*count), random.at(place++).word[0]));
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

Examples with_random_answers(const Blueprint& blueprint, const Tensor& inputs) {
  const Random random(0, RandomUse::filler, 1);
  const int64_t batch = inputs.shape()[0];
  Examples examples{inputs};
  if (blueprint.takes_targets()) {
    examples.targets = uniform(with_batch(batch, blueprint.output()), 0, 1, random);
    return examples;
  }
  const auto classes = static_cast<uint32_t>(blueprint.classes());
  for (int64_t i = 0; i < batch; ++i) {
    examples.labels.push_back(static_cast<int>(below(classes, random.at(i).word[0])));
  }
  return examples;
}

int last_layer(const Blueprint& blueprint) { return static_cast<int>(blueprint.layers.size()) - 1; }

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

BenchmarkResult result_of(Engine& engine, Program& program, double ms, bool profile) {
  BenchmarkResult result;
  result.step_ms = ms;
  result.peak_bytes = static_cast<int64_t>(engine.parameters().bytes() + program.bytes());
  result.kernels = describe_kernels(program.compiled(), profile ? &program : nullptr);
  if (!profile) return result;
  const Blueprint& blueprint = engine.blueprint();
  const DeviceLimits limits = DeviceLimits::measure(
      engine.executor(), blueprint.dtype, {.tf32 = blueprint.recipe.precision == Precision::tf32});
  for (KernelSummary& kernel : result.kernels) {
    kernel.floor_ms = limits.floor(kernel.bytes, kernel.flops) * 1e3;
  }
  return result;
}

BenchmarkResult time_inference(Engine& engine, const Tensor& examples,
                               const BenchmarkOptions& options) {
  const auto program = engine.inference(type_of(examples), last_layer(engine.blueprint()));
  program->write(binding::examples, examples);
  const Work& replay = program->recorded({Segment::forward});
  const auto time = [&](int64_t steps) {
    return engine.executor().stream().time([&] {
      for (int64_t i = 0; i < steps; ++i) replay();
    });
  };
  time(warm_up_steps);
  return result_of(engine, *program, median_ms(time, options.seconds), options.profile);
}

BenchmarkResult time_training(Network& network, const Tensor& inputs,
                              const BenchmarkOptions& options) {
  Engine& engine = Internals::engine(network);
  const int64_t batch = inputs.shape()[0];
  const Examples examples = with_random_answers(engine.blueprint(), inputs);
  ResidentTraining training(network, examples, {batch});

  // A low rate, so that no recipe diverges on noise.
  const double rate = engine.state().learning_rate;
  network.set_learning_rate(1e-3);
  TrainingTimer timer(engine, [&](int64_t steps) { training.take_steps(batch, steps); });
  timer.time(warm_up_steps);
  const int64_t skipped_in_warm_up = timer.skipped_steps();
  const double ms = median_ms([&](int64_t steps) { return timer.time(steps); }, options.seconds);

  BenchmarkResult result = result_of(engine, training.program(batch), ms, options.profile);
  result.peak_bytes += static_cast<int64_t>(inputs.bytes());
  result.skipped_steps = timer.skipped_steps() - skipped_in_warm_up;
  network.set_learning_rate(rate);
  return result;
}

}  // namespace

Summary summarize(Network& network, const Workload& workload) {
  Engine& engine = Internals::engine(network);
  const Blueprint& blueprint = engine.blueprint();
  const TensorType examples = examples_type(blueprint, workload);
  if (workload.training) engine.prepare_training();
  const Compiled compiled =
      workload.training
          ? engine.compile(
                step_graph(blueprint, engine.parameters().layout(), examples, workload.batch),
                Engine::Use::training, false)
          : engine.compile(inference_graph(blueprint, examples, last_layer(blueprint)),
                           Engine::Use::inference, false);
  return {describe_layers(blueprint), describe_kernels(compiled),
          static_cast<int64_t>(engine.parameters().bytes()),
          static_cast<int64_t>(compiled.plan.bytes)};
}

BenchmarkResult benchmark(Network& network, const Workload& workload,
                          const BenchmarkOptions& options) {
  const Tensor examples = random_examples(Internals::engine(network).blueprint(), workload);
  return workload.training ? time_training(network, examples, options)
                           : time_inference(Internals::engine(network), examples, options);
}

}  // namespace convolt
