#include "session/network_state.hpp"

#include <algorithm>

#include "core/convert.hpp"
#include "core/fail.hpp"
#include "session/tables.hpp"
#include "session/weights/initialization.hpp"

namespace convolt {
namespace {

Target target_for(const Recipe& recipe, const Backend& backend, bool fuse) {
  Target target{.rewrites = fuse ? backend.rewrites() : std::vector<Rewrite>()};
  if (recipe.deterministic) std::erase(target.rewrites, Rewrite::tensor_core_attention);
  switch (recipe.precision) {
    case Precision::automatic: target.dtype = backend.preferred_dtype(); break;
    case Precision::f16: target.dtype = DType::f16; break;
    case Precision::bf16: target.dtype = DType::bf16; break;
    case Precision::f32:
    case Precision::tf32: break;
  }
  return target;
}

Session::Options session_options(const StepSpec& spec, const NetworkOptions& options) {
  return {.target = spec.target,
          .kernels = {.tuning = options.tuning,
                      .tf32 = spec.recipe.precision == Precision::tf32,
                      .deterministic = spec.recipe.deterministic},
          .on_tuning = options.on_tuning};
}

/// A checked batch as the first layer reads it: float32, channels first.
Tensor as_read(const Tensor& batch, const Normalization& normalization) {
  Tensor result = batch.to(DType::f32);
  if (!is_pixel(batch.dtype())) return result;
  const Extents e = type_of(result).extents();
  const Tensor transform = pixel_transform(normalization, e.channels);
  for (int64_t plane = 0; plane < e.batch * e.channels; ++plane) {
    const float factor = transform.values()[plane % e.channels];
    const float offset = transform.values()[e.channels + plane % e.channels];
    for (float& x : result.values().subspan(plane * e.positions, e.positions)) {
      x = (batch.dtype() == DType::u16 ? sample_value(static_cast<uint16_t>(x)) : x) * factor +
          offset;
    }
  }
  for (int64_t n = 0; n < e.batch && normalization.bgr; ++n) {
    const auto red = result.values().begin() + n * 3 * e.positions;
    std::swap_ranges(red, red + e.positions, red + 2 * e.positions);
  }
  return result;
}

}  // namespace

NetworkState::NetworkState(Model given, const Device& device, const NetworkOptions& options)
    : NetworkState(given,
                   StepSpec::of(given, target_for(given.recipe(), *Internals::backend(device),
                                                  options.fuse)),
                   device, options) {}

NetworkState::NetworkState(Model& given, StepSpec spec, const Device& device,
                           const NetworkOptions& options)
    : session(spec.module, device, session_options(spec, options)),
      training(session, std::move(spec), table_splitter(options.tables, device)) {
  describe_as(std::move(given));
}

void NetworkState::describe_as(Model other) {
  session.set_constant(binding::normalization,
                       pixel_transform(other.normalization(), other.input()[0]));
  model = std::move(other);
}

void NetworkState::initialize_from(const Tensors& inputs) {
  const std::set<std::string> waiting = session.weights().awaiting_data();
  for (const std::string& name : waiting) {
    const auto batch = [&](std::size_t port) {
      return as_read(inputs[port], model.normalization());
    };
    session.set_parameter(name, whitened(module(), session.weights().find(name).def, batch));
  }
}

Tensors NetworkState::predict(const Tensors& inputs, const ValueIds& values) {
  training.use_average();
  const auto program = session.inference(types_of(inputs), values);
  write_inputs(*program, inputs);
  program->run({Segment::forward});
  const Tensors outputs = read_outputs(*program, values.size());
  check_prediction(session.target().dtype, inputs, outputs);
  return outputs;
}

void check_options(const PredictionOptions& options) {
  if (options.top < 1)
    fail(ErrorCode::invalid_argument, "'top' is {}; expected 1 or more", options.top);
  if (const double threshold = options.threshold.value_or(0); !(threshold >= 0 && threshold <= 1))
    fail(ErrorCode::invalid_argument, "'threshold' is {}; expected 0 to 1", threshold);
}

std::vector<Prediction> results_of(const Objective& objective, const Model& model,
                                   const Tensors& outputs, const PredictionOptions& options) {
  check_options(options);
  return objective.results(outputs, model.class_names(), options);
}

}  // namespace convolt
