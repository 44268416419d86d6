#pragma once

#include <filesystem>
#include <map>

#include "arguments.hpp"
#include "convolt/operator.hpp"

/// What `op` and `vectors` share: a layer's operands as arrays on the host.
namespace convolt::cli {

using Arrays = std::map<std::string, Tensor, std::less<>>;

/// --dtype, or `fallback` without it.
DType chosen_dtype(const Arguments& arguments, DType fallback);

/// Returns "y", and in training the new statistics: "new_running_mean".
Arrays run_forward(Operator& layer, const DeviceStream& stream, const Arrays& given, bool training);

/// Returns every gradient of the last forward pass.
Arrays run_backward(Operator& layer, const DeviceStream& stream, const Tensor& dy);

/// --out, which is made if need be.
std::filesystem::path output_folder(const Arguments& arguments);

/// Writes NAME.npy for each, and returns the files.
std::vector<std::filesystem::path> save_arrays(const std::filesystem::path& folder,
                                               const Arrays& arrays);

void report_files(const Arguments& arguments, const std::vector<std::filesystem::path>& files,
                  const Device& device);

}  // namespace convolt::cli
