#pragma once

#include <cstdint>

/// Bounds on what a file may claim, far above real use. docs/reference/data.md states them.
namespace convolt::limits {

constexpr std::int64_t image_pixels = 250'000'000;
constexpr std::int64_t image_side = 1'000'000;
constexpr int jpeg_scans = 200;
constexpr int tiff_channels = 8;
constexpr std::int64_t npy_header_bytes = 1 << 16;
constexpr std::int64_t safetensors_header_bytes = 1 << 24;
constexpr int array_axes = 32;
constexpr int csv_columns = 1 << 14;
constexpr std::int64_t onnx_entries = 500'000;  ///< Nodes, attributes and tensors.
constexpr int onnx_depth = 16;
constexpr int json_depth = 32;
constexpr int xml_depth = 32;
constexpr std::int64_t label_file_bytes = 1 << 26;  ///< One image's, or a data.yaml.
constexpr int boxes = 20'000;                       ///< In one image.
constexpr int classes = 100'000;

}  // namespace convolt::limits
