#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "convolt/tensor.hpp"

namespace convolt {

/// The contents of a safetensors file. Tensors are read as, and written as, channels first.
struct TensorArchive {
  std::map<std::string, Tensor> tensors;
  std::map<std::string, std::string> metadata;
};

/// Throws `ErrorCode::invalid_data`, naming the file, if it is missing or malformed.
TensorArchive read_safetensors(const std::filesystem::path& file);

/// The same for bytes in memory.
TensorArchive parse_safetensors(std::string_view bytes);

/// Replaces `file` in one step: a failure leaves the old one whole.
void write_safetensors(const std::filesystem::path& file, const TensorArchive& archive);

/// Hands the bytes of that file to `take`, in parts that last for the call.
void serialize_safetensors(const TensorArchive& archive,
                           const std::function<void(std::span<const std::string_view>)>& take);

}  // namespace convolt
