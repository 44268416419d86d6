#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "convolt/model.hpp"
#include "convolt/tensor.hpp"
#include "predictions.hpp"

namespace convolt::cli {

/// The INPUTs of `predict` as batches, in the order given. Files are read as their turn comes, so
/// a folder may be larger than memory.
class PredictInputs {
 public:
  struct Batch {
    Tensor inputs;
    std::vector<PredictedRow> rows;  ///< Where each input came from.
  };

  /// Lists the folders. Throws if a path is missing, or a folder holds no image.
  PredictInputs(const std::vector<std::string>& paths, FloatValues floats);

  /// Tries every image, and tells the user of those that it drops. Throws if none is left.
  void drop_unreadable();

  /// The first example's own shape, for a model that doesn't state its input. Throws if another
  /// has other sides. Its channels may differ, since grey and colour are converted.
  Shape common_shape() const;

  /// The next 1 to `most` examples, converted to the model's input. Some file must be left to do.
  Batch next(const Model& model, std::int64_t most);

  const std::vector<std::filesystem::path>& paths() const { return files_; }
  std::int64_t files() const { return std::ssize(files_); }
  std::int64_t files_done() const { return file_; }

 private:
  Batch next_rows(const Model& model, std::int64_t most);
  Batch next_images(const Model& model, std::int64_t most);

  std::vector<std::filesystem::path> files_;
  FloatValues floats_;
  std::int64_t file_ = 0;
  Tensor array_;  ///< That of `file_`, while `row_` is above 0.
  std::int64_t row_ = 0;
};

}  // namespace convolt::cli
