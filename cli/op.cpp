#include <fmt/core.h>

#include "commands.hpp"
#include "convolt/error.hpp"
#include "convolt/files.hpp"
#include "layer_arrays.hpp"

namespace convolt::cli {
namespace {

[[noreturn]] void refuse_operands(const std::string& message) {
  throw Error(ErrorCode::invalid_argument, message);
}

std::filesystem::path file_of(const std::string& operand) {
  return operand.substr(operand.find('=') + 1);
}

NamedTensors load_operands(const std::vector<std::string>& operands) {
  NamedTensors arrays;
  for (const std::string& operand : operands) {
    const std::size_t sign = operand.find('=');
    if (sign == std::string::npos)
      refuse_operands(fmt::format("expected NAME=FILE, such as x=x.npy, but found '{}'", operand));
    const std::string name = operand.substr(0, sign);
    if (name == "y") refuse_operands("'y' is the result; it goes to --out");
    if (!arrays.emplace(name, load_npy(file_of(operand))).second)
      refuse_operands(fmt::format("'{}' is given twice", name));
  }
  return arrays;
}

/// Of "x", or else of "x0", "x1" and so on.
std::vector<TensorSpec> input_specs(const Arguments& arguments, const NamedTensors& given) {
  const auto first = given.contains("x") ? given.find("x") : given.find("x0");
  if (first == given.end()) refuse_operands("the layer's input is missing; give it as x=FILE.npy");
  const DType dtype = chosen_dtype(arguments, first->second.dtype());
  std::vector<TensorSpec> specs{{first->second.shape(), dtype}};
  while (first->first == "x0") {
    const auto next = given.find(fmt::format("x{}", specs.size()));
    if (next == given.end()) break;
    specs.push_back({next->second.shape(), dtype});
  }
  return specs;
}

void spare_operands(const Arguments& arguments, const NamedTensors& results) {
  for (const auto& result : results) {
    const auto target = std::filesystem::path(arguments.out) / (result.first + ".npy");
    for (const std::string& operand : arguments.inputs) {
      std::error_code missing;
      if (!std::filesystem::equivalent(file_of(operand), target, missing)) continue;
      refuse_operands(fmt::format("the result '{}' would replace {}; choose another --out",
                                  result.first, operand));
    }
  }
}

}  // namespace

void run_op(const Arguments& arguments) {
  const NamedTensors given = load_operands(arguments.inputs);
  const auto dy = given.find("dy");
  const DeviceStream stream(Device(arguments.device, arguments.cpu));
  Operator layer(stream, arguments.layer, input_specs(arguments, given),
                 {.gradients = dy != given.end(),
                  .training = arguments.train,
                  .seed = arguments.seed,
                  .tuning = arguments.tuning.value_or(Tuning::off),
                  .deterministic = arguments.deterministic});
  NamedTensors results = run_forward(layer, stream, given, arguments.train);
  if (dy != given.end()) results.merge(run_backward(layer, stream, dy->second));
  spare_operands(arguments, results);
  report_files(arguments, save_arrays(output_folder(arguments), results), stream.device());
}

}  // namespace convolt::cli
