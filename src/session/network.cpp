// Network in inference, and its parameters. step/network_steps.cpp has its training.

#include "convolt/network.hpp"
#include "session/network_state.hpp"

namespace convolt {
namespace {

std::vector<PortInfo> describe(const Module& module, const std::vector<Port>& ports) {
  std::vector<PortInfo> infos;
  infos.reserve(ports.size());
  for (const Port& port : ports) {
    const ArrayForm form = port.form.value_or(ArrayForm{module.shape(port.value)});
    infos.push_back({port.name, form.shape, form.has_batch});
  }
  return infos;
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
  return result_for(*state_, frame, options, std::bind_front(&NetworkState::predict, state_.get()));
}

Prediction Network::infer_bytes(std::span<const std::byte> file, const PredictionOptions& options) {
  return result_for(*state_, file, options, std::bind_front(&NetworkState::predict, state_.get()));
}

Prediction Network::infer_file(const std::filesystem::path& image,
                               const PredictionOptions& options) {
  return result_for(*state_, image, options, std::bind_front(&NetworkState::predict, state_.get()));
}

NamedTensors Network::run(const NamedTensors& inputs) {
  const Module& module = state_->module();
  return by_name(module.outputs,
                 state_->predict(checked_inputs(module, inputs), module.output_values()));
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
