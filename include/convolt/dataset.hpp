#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "convolt/preprocessing.hpp"
#include "convolt/progress.hpp"
#include "convolt/recipe.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

class Model;
struct Originals;
struct Provenance;

/// Labelled examples: in host memory, or streamed from where they came from.
struct CONVOLT_API Examples {
  /// N × the input shape: pixels of 8 or 16 bits, channels last, or float32 values, channels first.
  /// N is 0 if the examples are streamed.
  Tensor inputs;
  /// For each example, its place in the list of classes.
  std::vector<int> labels;

  /// The files or arrays that the images were made from. Streaming and `resized_crop` read these,
  /// so reset it if you change `inputs`.
  std::shared_ptr<const Originals> originals;
  /// The most bytes of inputs to keep on a device or in buffers. 0 leaves it to the device's size.
  std::int64_t memory_budget = 0;

  /// In the place of labels, for the losses `mse` and `bce`: N × the model's output, in floats. For
  /// a segmenter, N masks of class numbers, in which 255 or 65,535 marks what is unlabelled if it
  /// is no class. Masks that are streamed have an N of 0. For a detector, N × rows × 6: each row is
  /// x0, y0, x1 and y1 in the input's pixels, the label, and 1 for a crowd or else 0. A row with
  /// the label -1 holds no box.
  Tensor targets;

  /// The names that `labels` stand for, if they are known. Scoring matches them with the model's.
  std::shared_ptr<const std::vector<std::string>> class_names;

  /// Whether `targets` count, and not `labels`.
  bool has_targets() const {
    return !targets.shape().empty() && (!targets.empty() || streams_targets());
  }
  /// Whether they are read from their files as they are needed.
  bool streams_targets() const;
  /// The count of examples.
  std::int64_t size() const;
  /// Whether the inputs are read from their files as they are needed.
  bool is_streamed() const { return originals != nullptr && inputs.empty(); }

  /// The image file of this example. Empty if it came from no file of its own.
  std::filesystem::path file(std::int64_t index) const;

  /// The inputs of `count` examples from `first` on, streamed or not.
  Tensor read(std::int64_t first, std::int64_t count) const;
};

/// How to read a data set. `data_options` fills in what a model decides.
struct DataOptions {
  /// The shape of one example, to which images are converted. If empty, all must have one shape.
  Shape input;
  /// The model's `crop()`.
  ImageFit crop;
  /// The classes of a trained model, to which labels then refer. If empty, the data's own.
  std::vector<std::string> classes;
  /// Picks the tenth that is held out when the data comes without a test split.
  std::uint64_t seed = 0;
  /// Leaves `train` and `validation` empty, to score a model. A folder of classes or a list that is
  /// itself named as a test split is then taken whole. Of other data without a test split, `test`
  /// has every example that the weights weren't trained on, or the tenth if nothing says which.
  bool test_only = false;
  /// Skips images that can't be read, with a note, instead of throwing.
  bool skip_unreadable = false;
  /// Images that would take more bytes than this at the input's size are streamed. 0 stands for
  /// half of the memory that the process may use.
  std::int64_t memory_budget = 0;
  /// Counts files as they are decoded or checked.
  ProgressCallback on_progress;
  /// Takes `train_y.npy` and its kin as `Examples::targets`. Other kinds of data keep their labels.
  bool targets = false;
  /// What an array of floats holds.
  FloatValues floats = FloatValues::automatic;
  /// The order that the data's classes get if these are their names. Otherwise they are sorted.
  std::vector<std::string> class_order;
  /// What the model's weights were trained on, so that none of it is held out.
  std::shared_ptr<const Provenance> provenance;
  /// A run folder that will be resumed. Its order of classes, its split and its normalisation stay.
  std::filesystem::path resume;
  /// The model's `task()`. If it is empty, the data decides.
  std::string task;
  /// The model's `ignored()`.
  std::optional<MaskValue> ignored;
};

/// The splits of a data set. Fill them with `load`, or from memory of your own.
struct CONVOLT_API Dataset {
  Examples train;
  Examples validation;  ///< Empty unless the data has both a validation and a test split.
  Examples test;
  std::vector<std::string> classes;  ///< Their names, by label.
  std::vector<std::string> notes;    ///< What the user should know, such as files skipped.

  /// If `load` drew the test split: the places of its examples among all that were found.
  std::vector<std::int64_t> held_out;
  /// Whether the pixels came from arrays of floats.
  bool pixels_from_floats = false;
  /// Those of a run that will be resumed, which `complete` takes instead of measuring any.
  Normalization normalization;
  std::optional<TargetScale> target_scale;
  /// The task that the files were read for. It is empty for "classify".
  std::string task;
  /// What the masks' files have for unlabelled pixels, if anything.
  std::optional<MaskValue> ignored;

  /// Finds out what `path` holds, and reads it: image folders, image lists, IDX, CIFAR binary or
  /// arrays. docs/reference/data.md describes each. Throws `ErrorCode::invalid_data`, naming the
  /// file at fault.
  static Dataset load(const std::filesystem::path& path, const DataOptions& options = {});
};

/// The mean and deviation of each channel of a batch of pixels, on a scale of 0 to 1. A
/// constant channel gets a deviation of 1.
CONVOLT_API Normalization measure_normalization(const Tensor& images);

/// The same for examples, streamed or not. Of more than 256 MiB, it measures an evenly spaced
/// sample of that size, or of 4,096 images if that is more.
CONVOLT_API Normalization measure_normalization(const Examples& examples);

/// Throws `ErrorCode::invalid_data` if the examples are plainly of another kind or on another scale
/// than those that the model's weights were trained on. Floats that are said to be `raw` pass.
CONVOLT_API void check_inputs(const Model& model, const Examples& examples,
                              FloatValues floats = FloatValues::automatic);

/// How many of the examples the model's weights were trained on, judged by their content. Nothing
/// if no record says.
CONVOLT_API std::optional<std::int64_t> count_overlap(const Model& model, const Examples& examples);

/// Reads a text file with a class's name on each line; a line that starts with "# " is a comment.
/// If two classes have the same name, the later gets its number appended, as in "crane (517)".
/// Throws `ErrorCode::invalid_data` if the file has none.
CONVOLT_API std::vector<std::string> load_class_names(const std::filesystem::path& file);

}  // namespace convolt
