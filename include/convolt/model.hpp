#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "convolt/preprocessing.hpp"
#include "convolt/progress.hpp"
#include "convolt/recipe.hpp"
#include "convolt/setting.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

class Architecture;
struct BackboneReader;
class KeyPlaces;
class OnnxModel;
class Pretrained;
struct Provenance;

/// What a model is about to do with a file of weights.
enum class WeightsUse {
  /// Scoring, predicting or exporting: the weights' classes and preprocessing replace the model's.
  inference,
  /// Training on: they fill in what the model leaves open, and decide the order of its classes.
  training,
  /// Training with a fresh head: the same, but the model keeps its classes.
  fresh_head,
};

/// A network's description: what a model file says. docs/reference/model-files.md lists the layers
/// and their keys. Only one that comes from an ONNX file or from the hub has weights.
///
///     Model model({3, 32, 32}, 10);
///     model.add("conv", {{"channels", 32}, {"kernel", 3}}).add("relu").add("flatten");
///     model.add("linear", {{"features", "classes"}});
///     model.recipe().lr = 0.05;
///
/// A mistake throws `ErrorCode::invalid_model` and leaves the model as it was. Shapes, and whatever
/// is changed through a reference, are checked when a `Network` is made. Copies are independent.
/// Many threads may read one model while none changes it.
class CONVOLT_API Model {
 public:
  /// A model without layers, which leaves its input and classes to the data.
  Model();

  /// A model without layers. `input` is the shape of one example, channels first.
  explicit Model(const Shape& input, int classes = 0);

  /// Reads a model file, FILE.onnx, the model.yaml of a run folder, a folder with a model of
  /// timm's, or else the shipped model of that name. "hf:OWNER/NAME" is a model of timm's on the
  /// Hugging Face hub, which is downloaded unless it is in the hub's cache; `on_download` counts
  /// its MiB.
  static Model load(const std::filesystem::path& path, const ProgressCallback& on_download = {});

  /// Reads the text of a model file; errors call it `origin`. A relative `base` starts there too.
  static Model parse(const std::string& text, const std::string& origin = "model");

  /// Appends a layer, or a use of one of the model's blocks, with the keys of a model file.
  Model& add(std::string_view type, const Settings& keys = {});

  /// Adds an input that layers can name in `from`. A layer without `from` reads the first.
  Model& add_input(const std::string& name, const Shape& shape);

  /// Adds an output: the values of the layer or block `from`. Without any, it is the last layer.
  Model& add_output(const std::string& name, const std::string& from);

  /// Changes any keys of the model file, each given as KEY=VALUE: "train.lr=0.1",
  /// "input=[1,28,28]", "layers.stem.channels=64". An empty value brings back the default.
  Model& set(const std::vector<std::string>& assignments);

  /// The shape of one example, or nothing if the model leaves it to the data. Of several inputs,
  /// these concern the first.
  const Shape& input() const { return input_; }
  Model& set_input(const Shape& input);

  /// Takes the sizes that the model leaves open from these arrays for `Network::run`.
  Model& fit_inputs(const NamedTensors& arrays);

  /// 0 if the model leaves it to the data.
  int class_count() const;
  /// Empty if the classes are only counted.
  const std::vector<std::string>& class_names() const { return class_names_; }
  /// Layers that use `classes` follow both, and the head of its own weights is replaced if it has
  /// another number of outputs. A count drops the names.
  Model& set_class_count(int count);
  Model& set_class_names(const std::vector<std::string>& names);

  /// Gives other names to the classes of trained weights. Where those are called "0", "1" and so
  /// on, class N gets the name at place N. Throws if a name would move to another class.
  Model& rename_classes(const std::vector<std::string>& names);

  /// Takes on the class names and the preprocessing that a safetensors file was saved with, and
  /// remembers what it was trained on. A run's own model.yaml stays as it is.
  ///
  /// `Network::load_weights` does this too. Call it earlier if data is to be read for these
  /// weights, or to change a key afterwards.
  Model& follow_weights(const std::filesystem::path& file, WeightsUse use = WeightsUse::inference);

  /// Whether its graph comes from an ONNX file.
  bool is_imported() const { return base_ != nullptr; }

  /// Whether it brings weights, which a `Network` then starts with.
  bool has_weights() const { return base_ != nullptr || pretrained_ != nullptr; }

  /// Lets the head of such a model start untrained.
  Model& reset_head();

  /// The layers for whose parameters it brings no weights.
  std::vector<std::string> untrained_layers() const;

  /// Throws `ErrorCode::invalid_argument` unless it brings all the weights that its outputs need,
  /// or else those that `layer` does.
  void expect_weights(std::string_view layer = {}) const;

  /// Puts a classifier's layers, with its weights and its normalisation, before those of this model
  /// that read a backbone. `name` is as for `load`.
  Model& set_backbone(const std::filesystem::path& name, const ProgressCallback& on_download = {});

  /// The key `task`: "classify", "multilabel", "regress", "segment" or "detect". Empty leaves it to
  /// the data and the loss.
  const std::string& task() const { return task_; }

  /// That, or else the task that its loss stands for.
  std::string task_name() const;

  /// Also sets the task's loss, and drops the settings that can't go with it.
  Model& set_task(const std::string& name);

  /// Whether it learns to give each example one class.
  bool classifies() const { return task_ != "segment" && recipe_.loss == Loss::cross_entropy; }

  /// `data.mean`, `data.std` and `data.bgr`.
  const Normalization& normalization() const { return normalization_; }
  Normalization& normalization() { return normalization_; }

  /// `data.target_mean` and `data.target_std`.
  const TargetScale& target_scale() const { return target_scale_; }
  TargetScale& target_scale() { return target_scale_; }

  /// `data.ignore`: what marks unlabelled pixels in masks. Unset leaves it to the data.
  const std::optional<MaskValue>& ignored() const { return ignored_; }
  std::optional<MaskValue>& ignored() { return ignored_; }

  /// `data.max_boxes`: the most boxes that a detector's training step takes in one image. 0 stands
  /// for 100.
  int max_boxes() const { return max_boxes_; }
  int& max_boxes() { return max_boxes_; }

  /// `data.crop`, together with `data.background`, `data.interpolation` and `data.tile`.
  ImageFit crop() const;
  Model& set_crop(double share);
  Model& set_background(ImageFit::Rgb colour);
  Model& set_interpolation(Interpolation interpolation);
  Model& set_tile(bool tile);

  /// The section `train`.
  const Recipe& recipe() const { return recipe_; }
  Recipe& recipe() { return recipe_; }

  /// What errors call this model: its file, as a rule.
  const std::string& origin() const { return origin_; }

  /// A complete model file that reads back as this model.
  std::string to_yaml() const;

 private:
  friend struct Internals;
  friend struct ModelFile;

  std::string origin_ = "model";
  std::string task_;
  Shape input_;
  std::vector<std::string> class_names_;
  Normalization normalization_;
  std::optional<Normalization> built_in_;  ///< That the graph of its base applies, if it is known.
  ImageFit fit_;
  TargetScale target_scale_;
  std::optional<MaskValue> ignored_;
  int max_boxes_ = 0;
  Recipe recipe_;
  std::shared_ptr<Architecture> architecture_;    ///< Shared by copies until one of them changes.
  std::shared_ptr<const OnnxModel> base_;         ///< In the place of layers.
  std::shared_ptr<const Pretrained> pretrained_;  ///< Weights for its layers.
  std::map<std::string, Shape> arrays_;           ///< Those of `fit_inputs`, for the base.
  std::shared_ptr<const KeyPlaces> key_places_;   ///< As they were read, if they were.
  std::shared_ptr<const Provenance> provenance_;  ///< Of its weights, if it follows any.
  std::shared_ptr<const BackboneReader> backbone_reader_;  ///< For `set_backbone`.
};

}  // namespace convolt
