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
  using Metadata = std::map<std::string, std::string>;

  std::map<std::string, Tensor> tensors;
  Metadata metadata;
};

/// Throws `ErrorCode::invalid_data`, naming the file, if it is missing or malformed.
TensorArchive read_safetensors(const std::filesystem::path& file);

/// The same for the metadata alone.
TensorArchive::Metadata read_safetensors_metadata(const std::filesystem::path& file);

/// `read_safetensors` for bytes in memory.
TensorArchive parse_safetensors(std::string_view bytes);

/// Replaces `file` in one step: a failure leaves the old one whole.
void write_safetensors(const std::filesystem::path& file, const TensorArchive& archive);

/// Hands the bytes of that file to `take`, in parts that last for the call.
void serialize_safetensors(const TensorArchive& archive,
                           const std::function<void(std::span<const std::string_view>)>& take);

}  // namespace convolt
