#include "convolt/evaluation.hpp"
#include "core/fail.hpp"
#include "core/internals.hpp"
#include "data/class_order.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/architecture.hpp"
#include "frontends/yaml/module_of.hpp"
#include "ops/nn/softmax.hpp"
#include "session/network_state.hpp"
#include "train/scorer.hpp"

namespace convolt {

Evaluation evaluate(Network& network, const Examples& examples, std::int64_t batch) {
  const Model& model = network.model();
  if (has_other_order(model, examples))
    return evaluate(network, in_order_of(model, examples), batch);
  return Scorer(network, examples, batch).checked_score();
}

std::int64_t inference_batch(const Model& model) {
  const auto module = module_of(model);
  // Its results would depend on where the batches are cut.
  const auto combines_examples = [](const Node& node) {
    return node.op == &softmax_op && node.attrs.get<SoftmaxSettings>().axis == 0;
  };
  if (std::ranges::any_of(module->graph.nodes, combines_examples)) return INT32_MAX;
  const auto size_of_all = [&](const std::vector<Port>& ports) {
    std::int64_t size = 0;
    for (const Port& port : ports) size += module->graph.type(port.value).size();
    return size;
  };
  // Inference keeps few activations, so it fits wherever training does; small inputs can go in
  // much larger batches than that.
  constexpr std::int64_t input_values = 1 << 20;
  const std::int64_t roomy =
      std::min<std::int64_t>(256, input_values / size_of_all(module->inputs));
  // But a sampled loss never makes all of the outputs.
  constexpr std::int64_t output_values = 1 << 27;
  const std::int64_t most = output_values / size_of_all(module->outputs);
  return std::max<std::int64_t>(
      1, std::min(most, std::max<std::int64_t>(roomy, model.recipe().batch)));
}

void check_single_ports(const Model& model) {
  if (const auto& base = Internals::base(model))
    return expect_single_ports(onnx::inputs_of(base->graph()).size(), base->graph().outputs.size());
  const Architecture& architecture = Internals::architecture(model);
  const std::size_t outputs = architecture.sections().outputs.items.size();
  expect_single_ports(architecture.inputs().size(), std::max<std::size_t>(outputs, 1));
}

Shape output_shape(const Model& model) {
  const auto module = module_of(model);
  expect_single_ports(*module);
  return module->shape(module->outputs[0].value);
}

std::string embedding_layer(const Model& model) {
  const auto module = module_of(model);
  if (const ModuleLayer* head = module->head()) {
    for (const auto& [name, value] : module->names) {
      if (value == head->inputs[0]) return name;
    }
  }
  fail(ErrorCode::invalid_model,
       "{} has no head whose input could be its features; name a layer instead", model.origin());
}

std::vector<Prediction> interpret(const Model& model, const Tensor& outputs,
                                  const PredictionOptions& options) {
  return results_of(StepSpec::of(model).expect_objective(), model, {outputs}, options);
}

}  // namespace convolt
