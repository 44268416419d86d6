// Network in inference, and its parameters. step/network_steps.cpp has its training.

#include "convolt/network.hpp"
#include "session/image_inference.hpp"
#include "session/on_stream.hpp"

namespace convolt {
namespace {

std::vector<PortInfo> describe(const Module& module, const std::vector<Port>& ports) {
  std::vector<PortInfo> infos;
  infos.reserve(ports.size());
  for (const Port& port : ports) {
    const ArrayForm form = port.form.value_or(ArrayForm{module.shape(port.value)});
    infos.push_back({port.name, form.shape, form.has_batch, form.dtype});
  }
  return infos;
}

Session& for_inference(NetworkState& network) {
  network.training.use_average();
  return network.session;
}

Inferrer inferrer_of(NetworkState& network) {
  return {network, std::bind_front(&NetworkState::predict, &network),
          [&network](const auto& use) { use(for_inference(network)); }};
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): its signature is public
Network::Network(Model model, const Device& device, NetworkOptions options)
    : state_(std::make_unique<NetworkState>(std::move(model), device, options)) {}

Network::Network(Network&&) noexcept = default;
Network& Network::operator=(Network&&) noexcept = default;
Network::~Network() = default;

const Model& Network::model() const { return state_->model; }
const Device& Network::device() const { return state_->session.device(); }

std::vector<PortInfo> Network::inputs() const {
  return describe(state_->module(), state_->module().inputs);
}
std::vector<PortInfo> Network::outputs() const {
  return describe(state_->module(), state_->module().outputs);
}

Tensor Network::predict(const Tensor& inputs, std::string_view layer) {
  const ValueId value = find_result(state_->module(), layer);
  return state_->predict({checked_input(state_->module(), inputs)}, {value})[0];
}

std::vector<Prediction> Network::infer(const Tensor& inputs, const PredictionOptions& options) {
  const Objective& objective = state_->objective();
  const Module& module = state_->module();
  return results_of(objective, model(),
                    state_->predict({checked_input(module, inputs)}, module.output_values()),
                    options);
}

Prediction Network::infer_frame(const Frame& frame, const PredictionOptions& options) {
  return result_for(inferrer_of(*state_), frame, options);
}

Prediction Network::infer_bytes(std::span<const std::byte> file, const PredictionOptions& options) {
  return result_for(inferrer_of(*state_), file, options);
}

Prediction Network::infer_file(const std::filesystem::path& image,
                               const PredictionOptions& options) {
  return result_for(inferrer_of(*state_), image, options);
}

NamedTensors Network::run(const NamedTensors& inputs) {
  const Module& module = state_->module();
  return by_name(module.outputs,
                 state_->predict(checked_inputs(module, inputs), module.output_values()));
}

void Network::predict_on(const DeviceStream& stream, const DeviceTensor& inputs,
                         const DeviceTensor& outputs, std::string_view layer) {
  DeviceInference(state_->module(), stream, inputs, outputs, layer)
      .enqueue(for_inference(*state_), std::identity());
}

void Network::run_on(const DeviceStream& stream, const NamedDeviceTensors& inputs,
                     const NamedDeviceTensors& outputs) {
  DeviceInference(state_->module(), stream, inputs, outputs)
      .enqueue(for_inference(*state_), std::identity());
}

std::vector<ParameterInfo> Network::parameters() const {
  const ParameterStore& weights = state_->session.weights();
  std::vector<ParameterInfo> result;
  for (const ParameterStore::Entry& entry : weights.layout().entries) {
    const bool trainable = entry.def.is_trainable();
    result.push_back(
        {entry.def.name, entry.def.type.shape, trainable, trainable && !weights.is_trained(entry)});
  }
  return result;
}

Tensor Network::parameter(std::string_view name) {
  ParameterStore& weights = state_->session.weights();
  state_->training.use_average();
  return weights.value(weights.find(name));
}

void Network::set_parameter(std::string_view name, const Tensor& values) {
  state_->training.set_parameter(name, values);
}

}  // namespace convolt
