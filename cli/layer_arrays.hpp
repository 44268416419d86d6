#pragma once

#include <filesystem>
#include <map>

#include "arguments.hpp"
#include "convolt/operator.hpp"

/// What `op`, `vectors` and `run` share: operands as arrays on the host.
namespace convolt::cli {

/// --dtype, or `fallback` without it.
DType chosen_dtype(const Arguments& arguments, DType fallback);

/// Returns "y", and in training the new statistics: "new_running_mean".
NamedTensors run_forward(Operator& layer, const DeviceStream& stream, const NamedTensors& given,
                         bool training);

/// Returns every gradient of the last forward pass.
NamedTensors run_backward(Operator& layer, const DeviceStream& stream, const Tensor& dy);

/// --out, which is made if need be.
std::filesystem::path output_folder(const Arguments& arguments);

/// Writes NAME.npy for each, and returns the files.
std::vector<std::filesystem::path> save_arrays(const std::filesystem::path& folder,
                                               const NamedTensors& arrays);

void report_files(const Arguments& arguments, const std::vector<std::filesystem::path>& files,
                  const Device& device);

}  // namespace convolt::cli
