#include "layer_arrays.hpp"

#include <fmt/core.h>

#include "convolt/error.hpp"
#include "convolt/files.hpp"
#include "json.hpp"
#include "text.hpp"

namespace convolt::cli {
namespace {

using Role = OperandInfo::Role;

DeviceTensor place(const DeviceStream& stream, const Tensor& values, const TensorSpec& spec) {
  return DeviceTensor::from(stream, values.to(spec.dtype, spec.layout));
}

}  // namespace

DType chosen_dtype(const Arguments& arguments, DType fallback) {
  for (const DType dtype : {DType::f16, DType::bf16, DType::f32, DType::f64}) {
    if (name_of(dtype) == arguments.dtype) return dtype;
  }
  return fallback;
}

NamedTensors run_forward(Operator& layer, const DeviceStream& stream, const NamedTensors& given,
                         bool training) {
  std::vector<Operand> operands{{"y", DeviceTensor(stream, layer.spec("y"))}};
  for (const auto& [name, values] : given) {
    if (name != "dy") operands.push_back({name, place(stream, values, layer.spec(name))});
  }
  layer.forward(operands);
  NamedTensors results{{"y", operands[0].tensor.read(stream)}};
  for (const OperandInfo& info : layer.operands()) {
    if (!training || info.role != Role::statistic) continue;
    for (const auto& [name, tensor] : operands) {
      if (name == info.name) results["new_" + info.name] = tensor.read(stream);
    }
  }
  return results;
}

NamedTensors run_backward(Operator& layer, const DeviceStream& stream, const Tensor& dy) {
  std::vector<Operand> operands{{"dy", place(stream, dy, layer.spec("dy"))}};
  for (const OperandInfo& info : layer.operands()) {
    if (info.role == Role::gradient)
      operands.push_back({info.name, DeviceTensor(stream, info.spec)});
  }
  layer.backward(operands);
  NamedTensors results;
  for (const auto& [name, tensor] : std::span(operands).subspan(1)) {
    results.emplace(name, tensor.read(stream));
  }
  return results;
}

std::filesystem::path output_folder(const Arguments& arguments) {
  std::error_code error;
  std::filesystem::create_directories(arguments.out, error);
  if (error) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("can't make the folder {}: {}", arguments.out, error.message()));
  }
  return arguments.out;
}

std::vector<std::filesystem::path> save_arrays(const std::filesystem::path& folder,
                                               const NamedTensors& arrays) {
  std::vector<std::filesystem::path> files;
  for (const auto& [name, values] : arrays)
    save_npy(files.emplace_back(folder / (name + ".npy")), values);
  return files;
}

void report_files(const Arguments& arguments, const std::vector<std::filesystem::path>& files,
                  const Device& device) {
  if (arguments.json) return json::print(files, device);
  for (const std::filesystem::path& file : files) fmt::print("{}\n", printable(file.string()));
}

}  // namespace convolt::cli
