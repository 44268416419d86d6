#pragma once

#include <cstddef>
#include <cstdint>

/// Bounds on an ONNX graph, far above real use. docs/reference/onnx.md states them.
namespace convolt::onnx::limits {

constexpr std::int64_t newest_opset = 29;
constexpr std::size_t nodes = 100'000;  ///< Of the Module.
constexpr std::size_t ports = 256;      ///< Inputs, and outputs.
constexpr std::size_t operands = 4096;  ///< Of one node.
constexpr std::size_t axes = 7;         ///< Of a computed tensor, with a size above 1.
constexpr std::size_t rank = 32;
constexpr std::size_t name_bytes = 200;
constexpr std::int64_t example_values = (std::int64_t{1} << 31) - 1;
constexpr std::int64_t window_size = 1 << 20;  ///< Also of a stride, a dilation or a padding.

/// Constants may have so many values in all, and so many more for each that the file stores.
constexpr std::int64_t folded_values = 1 << 25;
constexpr std::int64_t folded_for_each_stored = 16;

}  // namespace convolt::onnx::limits
