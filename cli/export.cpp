#include <fmt/core.h>

#include "commands.hpp"
#include "convolt/onnx.hpp"
#include "json.hpp"
#include "setup.hpp"
#include "text.hpp"

namespace convolt::cli {

void run_export(const Arguments& arguments) {
  check_output(arguments.output, ".onnx", {arguments.model, weights_file(arguments)});
  // Nothing runs, so no GPU need be opened.
  Network network(load_trained_model(arguments), Device("ref"));
  load_trained_weights(arguments, network, arguments.layer);
  export_onnx(network, arguments.output, arguments.layer);

  const Model& model = network.model();
  const bool normalizes = !model.normalization().mean.empty() || !model.normalization().std.empty();
  if (arguments.json) return json::print_export(arguments.output, model.input(), normalizes);
  const std::vector<PortInfo> inputs = network.inputs();
  std::string shapes;
  for (const PortInfo& input : inputs) {
    shapes += fmt::format("{}Nx{}", shapes.empty() ? "" : " and ", to_string(input.shape));
    if (inputs.size() > 1) shapes += fmt::format(" as '{}'", input.name);
  }
  fmt::print("saved {} ({}); it takes {}, {}\n", printable(arguments.output),
             as_bytes(static_cast<std::int64_t>(std::filesystem::file_size(arguments.output))),
             shapes,
             normalizes ? "pixels from 0 to 1, and normalises them" : "and normalises nothing");
}

}  // namespace convolt::cli
