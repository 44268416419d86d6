#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "convolt/progress.hpp"
#include "convolt/recipe.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

/// Labelled examples in host memory.
struct Examples {
  /// N × the input shape: 8-bit pixels, channels last, or float32 values, channels first.
  Tensor inputs;
  /// For each example, its place in the list of classes.
  std::vector<int> labels;

  std::int64_t size() const { return static_cast<std::int64_t>(labels.size()); }
};

struct DataOptions {
  /// The shape of one example, to which images are converted. If empty, all must have one shape.
  Shape input;
  /// The classes of a trained model, to which labels then refer. If empty, the data's own.
  std::vector<std::string> classes;
  /// Picks the tenth that is held out when the data comes without a test split.
  std::uint64_t seed = 0;
  /// Leaves `train` and `validation` empty, to score a model. A folder of classes or a list that is
  /// itself named as a test split is then taken whole.
  bool test_only = false;
  /// Passes over images that can't be read, with a note, instead of throwing.
  bool skip_unreadable = false;
  /// Counts files as they are decoded.
  ProgressCallback on_progress;
};

struct CONVOLT_API Dataset {
  Examples train;
  Examples validation;  ///< Empty unless the data has both a validation and a test split.
  Examples test;
  std::vector<std::string> classes;
  std::vector<std::string> notes;  ///< What the user should know, such as files passed over.

  /// Finds out what `path` holds, and reads it: image folders, image lists, IDX, CIFAR binary or
  /// arrays. docs/data.md describes each. Throws `ErrorCode::invalid_data`, naming the file at
  /// fault.
  static Dataset load(const std::filesystem::path& path, const DataOptions& options = {});
};

/// The mean and deviation of each channel of a batch of 8-bit images, on a scale of 0 to 1. A
/// constant channel gets a deviation of 1.
CONVOLT_API Normalization measure_normalization(const Tensor& images);

}  // namespace convolt
