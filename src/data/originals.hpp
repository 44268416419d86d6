#pragma once

#include "convolt/dataset.hpp"

namespace convolt {

/// A split's images before they were converted to the model's input: files, or else an array.
struct Originals {
  std::vector<std::filesystem::path> files;
  Tensor images;  ///< N×C×H×W, 8-bit, channels last.
  double crop = 0;

  std::int64_t size() const { return files.empty() ? images.shape()[0] : std::ssize(files); }
};

/// Whether so many bytes of pixels may be held in host memory, or have to be streamed.
bool fits_budget(std::int64_t bytes, const DataOptions& options);

}  // namespace convolt
