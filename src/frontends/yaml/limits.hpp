#pragma once

#include <cstddef>

/// Bounds on a model, far above real use. Together they bound the time and the memory that any
/// model file can cost. docs/reference/model-files.md states them.
namespace convolt::model_limits {

constexpr std::size_t file_bytes = 4 << 20;  ///< Also of all text, with aliases expanded.
constexpr std::size_t values = 200'000;      ///< With aliases expanded.
constexpr std::size_t punctuation = 500'000;
constexpr std::size_t value_depth = 32;
constexpr std::size_t layers = 10'000;  ///< With blocks expanded.
constexpr std::size_t entries =
    50'000;  ///< Layers, left out or not, uses of blocks, and their values.
constexpr int block_depth = 16;
constexpr std::size_t key_values = 256;    ///< In the keys of one layer or block.
constexpr std::size_t scalar_bytes = 200;  ///< Of a name or an expression.
constexpr std::size_t ports = 256;         ///< Inputs, and outputs.
constexpr std::size_t input_axes = 4;
constexpr int input_values = 1 << 30;
constexpr int classes = 100'000'000;

}  // namespace convolt::model_limits
