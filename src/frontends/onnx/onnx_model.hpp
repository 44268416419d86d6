#pragma once

#include <mutex>

#include "convolt/preprocessing.hpp"
#include "convolt/recipe.hpp"
#include "data/provenance.hpp"
#include "frontends/onnx/import/import.hpp"

namespace convolt {

/// An ONNX file as the `base` of models. Any thread may use it.
class OnnxModel {
 public:
  /// What a model decides about its base's Module.
  struct Choices {
    onnx::InputSizes sizes;
    int classes = 0;  ///< If the graph has another number of outputs, its head is replaced.
    bool resets_head = false;
    Colours colours = Colours::unknown;

    bool operator==(const Choices&) const = default;
  };

  /// What a model starts with, as far as the file says.
  struct Defaults {
    Shape input;
    int classes = 0;
    std::vector<std::string> class_names;
    Normalization normalization;
    std::optional<Normalization> built_in;  ///< Into the graph, by Convolt's export.
    ImageFit fit;
    Recipe recipe;
    std::string task;
    TargetScale target_scale;  ///< Which the graph then no longer applies.
    std::optional<MaskValue> ignored;
    std::vector<TrainingRecord::Run> runs;
  };

  static bool has_extension(const std::filesystem::path& file);

  /// Reads all of it, with its external data. Errors name the file.
  explicit OnnxModel(const std::filesystem::path& file);
  OnnxModel(onnx::ModelProto proto, std::filesystem::path file);

  const std::filesystem::path& file() const { return file_; }
  const onnx::GraphProto& graph() const { return proto_.graph; }
  const Defaults& defaults() const { return defaults_; }

  /// The last one is remembered. Throws `ErrorCode::invalid_model`, naming the file.
  std::shared_ptr<const onnx::Imported> imported(const Choices& choices) const;

  /// The same without the softmax or the sigmoid that makes its output. Null if there is none.
  std::shared_ptr<const OnnxModel> without_last_activation() const;

  /// The bytes of a file with the same graph and weights, without external data or metadata.
  std::string copy() const;

 private:
  std::filesystem::path file_;
  onnx::ModelProto proto_;
  Defaults defaults_;

  mutable std::mutex mutex_;
  mutable Choices last_choices_;
  mutable std::shared_ptr<const onnx::Imported> last_;
};

}  // namespace convolt
