#include "session/engine.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "ops/input/load_batch.hpp"
#include "ops/loss/nce.hpp"
#include "session/weights/initialization.hpp"

namespace convolt {
namespace {

constexpr std::size_t most_programs = 8;

Blueprint blueprint_for(const Model& model, const Backend& backend, bool fuse) {
  Blueprint blueprint = Blueprint::of(model);
  switch (blueprint.recipe.precision) {
    case Precision::automatic: blueprint.dtype = backend.preferred_dtype(); break;
    case Precision::f16: blueprint.dtype = DType::f16; break;
    case Precision::bf16: blueprint.dtype = DType::bf16; break;
    case Precision::f32:
    case Precision::tf32: break;
  }
  if (fuse) blueprint.fusions = backend.fusions();
  return blueprint;
}

double channel_value(const std::vector<double>& values, std::string_view key, int64_t channel,
                     int64_t channels, double fallback) {
  if (values.size() > 1 && std::ssize(values) != channels) {
    fail(ErrorCode::invalid_model,
         "'data.{}' has {} values; expected one, or one for each of the input's {} channels", key,
         values.size(), channels);
  }
  return values.empty() ? fallback : values[values.size() == 1 ? 0 : channel];
}

/// The factors and then the offsets that turn 8-bit pixels into the model's input.
Tensor pixel_transform(const Normalization& normalization, int64_t channels) {
  Tensor transform({2, channels});
  for (int64_t c = 0; c < channels; ++c) {
    const double mean = channel_value(normalization.mean, "mean", c, channels, 0);
    const double deviation = channel_value(normalization.std, "std", c, channels, 1);
    transform.values()[c] = static_cast<float>(1 / (255 * deviation));
    transform.values()[channels + c] = static_cast<float>(-mean / deviation);
  }
  return transform;
}

void normalize(Tensor& pixels, const Tensor& transform) {
  const Extents e = type_of(pixels).extents();
  const std::span<float> values = pixels.values();
  for (int64_t plane = 0; plane < e.batch * e.channels; ++plane) {
    const float factor = transform.values()[plane % e.channels];
    const float offset = transform.values()[e.channels + plane % e.channels];
    for (float& x : values.subspan(plane * e.positions, e.positions)) x = x * factor + offset;
  }
}

/// Adds what the user can do about a lack of memory.
template <class Action>
auto with_memory_advice(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    fail(error.code(), "{}. Use a smaller batch, a smaller input or a smaller model", error.what());
  }
}

}  // namespace

Engine::Engine(Model model, const Device& device, NetworkOptions options)
    : model_(std::move(model)),
      device_(device),
      options_(std::move(options)),
      blueprint_(blueprint_for(model_, *Internals::backend(device), options_.fuse)),
      executor_(Internals::backend(device)),
      parameters_(with_memory_advice([&] {
        return ParameterStore(executor_, parameter_layout(blueprint_), blueprint_.recipe.seed,
                              table_splitter(options_.tables, device));
      })),
      state_(executor_.zeros(sizeof(StepState))),
      normalization_(executor_.place(pixel_transform(model_.normalization(), model_.input()[0]))),
      output_(blueprint_.output()) {
  initialize(parameters_, blueprint_);
  if (const Layer* head = blueprint_.nce()) {
    const std::string name = noise_parameter(*head);
    noise_.set(executor_, name, parameters_.value(parameters_.find(name)));
  }
  if (const std::vector<double>& weights = blueprint_.recipe.class_weights; !weights.empty()) {
    class_weights_ = executor_.place(Tensor::from(weights, {std::ssize(weights)}).to(DType::f32));
  }
  const std::optional<LossScaling> scaling = blueprint_.loss_scaling();
  edit_state([&](StepState& state) {
    state = {.seed = blueprint_.recipe.seed,
             .learning_rate = blueprint_.recipe.lr,
             .loss_scale = static_cast<float>(scaling ? scaling->initial : 1),
             .accumulate = blueprint_.recipe.accumulate};
  });
}

void Engine::describe_as(Model model) {
  executor_.upload(normalization_.get(), pixel_transform(model.normalization(), model.input()[0]));
  model_ = std::move(model);
}

std::vector<std::string> Engine::fixed_norms() const {
  std::vector<std::string> names;
  for (const Layer& layer : blueprint_.layers) {
    if (layer.fixed) names.push_back(layer.name);
  }
  return names;
}

void Engine::fix_norms(const std::function<bool(const std::string&)>& has_statistics) {
  const std::vector<std::string> before = fixed_norms();
  const auto is_trained = [&](const std::string& name) {
    return parameters_.is_trained(parameters_.find(name));
  };
  for (Layer& layer : blueprint_.layers) {
    layer.fixed = layer.def->name == "batch_norm" && !is_trained(layer.name + ".weight") &&
                  !is_trained(layer.name + ".bias") && has_statistics(layer.name);
  }
  if (fixed_norms() != before) programs_.clear();
}

StepState Engine::state() {
  StepState state;
  executor_.stream().copy(&state, state_.get(), sizeof state);
  executor_.stream().synchronize();
  return state;
}

void Engine::edit_state(const std::function<void(StepState&)>& edit) {
  StepState edited = state();
  edit(edited);
  executor_.upload(state_.get(), Tensor::view(&edited, state_type().shape, DType::u8));
}

void Engine::set_parameter(std::string_view name, const Tensor& values) {
  const ParameterStore::Entry& entry = parameters_.find(name);
  const Layer* head = blueprint_.nce();
  // Neither may change unless both accept the values.
  if (head != nullptr && name == noise_parameter(*head) && values.shape() == entry.def.type.shape) {
    noise_.set(executor_, entry.def.name, values);
  }
  parameters_.set_value(entry, values);
  weights_changed();
}

void Engine::initialize_from(const Tensor& inputs) {
  if (parameters_.awaiting_data().empty()) return;
  const Tensor examples = checked_inputs(inputs);
  Tensor values = examples.to(DType::f32);
  if (examples.dtype() == DType::u16) {
    for (float& value : values.values()) value = sample_value(static_cast<uint16_t>(value));
  }
  if (is_pixel(examples.dtype())) {
    normalize(values, pixel_transform(model_.normalization(), model_.input()[0]));
  }
  convolt::initialize_from(parameters_, blueprint_, values);
  weights_changed();
}

KernelOptions Engine::kernel_options(Use use, Tuning tuning) const {
  return {.tuning = tuning,
          .tf32 = blueprint_.recipe.precision == Precision::tf32,
          .deterministic = blueprint_.recipe.deterministic,
          .constant_weights = use == Use::inference};
}

Compiled Engine::compile(Graph graph, Use use, bool tune) {
  const KernelOptions kernels = kernel_options(use, tune ? options_.tuning : Tuning::off);
  if (parameters_.has_tables()) split_tables(graph, parameters_);
  return with_memory_advice([&] {
    return convolt::compile(std::move(graph), executor_,
                            {.kernels = kernels, .on_progress = options_.on_tuning});
  });
}

Bindings Engine::bindings() const {
  Bindings bindings = parameters_.bindings();
  bindings.insert(noise_.bindings().begin(), noise_.bindings().end());
  bindings[state_binding] = state_.get();
  bindings[binding::normalization] = normalization_.get();
  bindings[binding::class_weights] = class_weights_.get();
  return bindings;
}

std::shared_ptr<Program> Engine::link(Compiled compiled, Use use, const Bindings& more) {
  return with_memory_advice([&] {
    if (use != Use::inference) prepare_training();
    Bindings bindings = this->bindings();
    bindings.insert(more.begin(), more.end());
    Arena& arena = arena_for(use);
    if (arena.bytes < compiled.plan.bytes) {
      // Or each of these would keep its own, outgrown one.
      std::erase_if(programs_, [&](const Cached& entry) { return entry.arena == &arena; });
      arena = {};
    }
    return std::make_shared<Program>(std::move(compiled), executor_, bindings, arena);
  });
}

std::shared_ptr<Program> Engine::cached(const std::string& key, Use use,
                                        const std::function<Graph()>& graph, bool tune) {
  const auto found = std::ranges::find(programs_, key, &Cached::key);
  if (found != programs_.end()) {
    programs_.splice(programs_.begin(), programs_, found);
  } else {
    if (programs_.size() == most_programs) programs_.pop_back();
    std::shared_ptr<Program> program = link(compile(graph(), use, tune), use);
    programs_.push_front({key, &arena_for(use), std::move(program)});
  }
  return programs_.front().program;
}

std::shared_ptr<Program> Engine::inference(const TensorType& examples, int layer, bool tune,
                                           const TestAugmentation& views) {
  auto program = cached(
      fmt::format("predict {} {} {} {}", layer, views.flip, views.shift, to_string(examples)),
      Use::inference, [&] { return inference_graph(blueprint_, examples, layer, views); }, tune);
  program->set_up(weights_version_);
  return program;
}

std::shared_ptr<Program> Engine::tallying(const TensorType& examples, bool tune) {
  auto program = cached(
      "tally " + to_string(examples), Use::inference,
      [&] { return tally_graph(blueprint_, examples); }, tune);
  program->set_up(weights_version_);
  return program;
}

Tensor Engine::predict(const Tensor& inputs, int layer, bool tune) {
  const Tensor examples = checked_inputs(inputs);
  const auto program = inference(type_of(examples), layer, tune);
  program->write(binding::examples, examples);
  program->run({Segment::forward});
  Tensor outputs = program->read(binding::output);
  check_prediction(examples, outputs);
  return outputs;
}

void Engine::begin_forward() {
  if (manual_.stage != ManualStep::Stage::idle) edit_state([](StepState& state) { ++state.draw; });
  manual_ = {};
}

}  // namespace convolt
