#include <fmt/core.h>

#include "commands.hpp"
#include "json.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

void print_layers(const Summary& summary, const std::vector<PortInfo>& inputs) {
  const auto count = [](std::int64_t n) { return n > 0 ? with_commas(n) : ""; };
  const auto flops = [](std::int64_t n) {
    return n > 0 ? with_prefix(static_cast<double>(n)) : "";
  };
  Table table("<<<>>", {"layer", "type", "output", "parameters", "FLOPs"});
  for (const PortInfo& input : inputs) table.add({input.name, "", to_string(input.shape)});
  for (const LayerSummary& layer : summary.layers) {
    table.add({layer.name, layer.type, to_string(layer.output), count(layer.parameters),
               flops(layer.flops)});
  }
  table.add({"total", "", "", with_commas(summary.parameters()), flops(summary.flops())});
  table.print();
}

void print_kernels(const Summary& summary) {
  Table table("<<<", {"layer", "kernel", "by"});
  for (const KernelSummary& kernel : summary.kernels) {
    table.add({kernel.layer, kernel.operation, kernel.implementation});
  }
  table.print();
}

}  // namespace

void run_summary(const Arguments& arguments) {
  ProgressBar bar;
  Network network =
      make_network(arguments, load_model(arguments), Device(arguments.device, arguments.cpu), bar);
  const Model& model = network.model();
  const bool has_loss =
      !has_several_ports(network) && (!model.classifies() || is_classifier(model));
  const bool trains = !arguments.infer && has_loss && !network.parameters().empty();
  const Workload workload{model.recipe().batch, trains};
  const Summary summary = summarize(network, workload);
  if (arguments.json) return json::print(summary, workload, network);

  print_layers(summary, network.inputs());
  fmt::print("\n");
  print_kernels(summary);
  fmt::print("\n{} at batch {} on {}: {}, {} for parameters and {} for activations\n",
             trains ? "a training step" : "a prediction", workload.batch, network.device().name(),
             counted(std::ssize(summary.kernels), "kernel", "kernels"),
             as_bytes(summary.parameter_bytes), as_bytes(summary.activation_bytes));
}

}  // namespace convolt::cli
