#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace convolt {

/// The type that a network computes in. Master weights and saved weights are always float32.
enum class Precision {
  automatic,  ///< `f16` on a GPU, `f32` elsewhere.
  f32,
  tf32,  ///< float32, with products rounded to 10 bits on a GPU's tensor cores.
  f16,
  bf16,
};

/// How the learning rate changes from step to step, after the warm-up.
enum class Schedule {
  constant,
  linear,  ///< Down to 0.
  cosine,  ///< Down to 0.
  step,    ///< Multiplied by `gamma` at each of the `milestones`.
};

/// How gradients change the weights. docs/reference/training.md has the formulas.
enum class Optimizer {
  sgd,
  adamw,
  muon,  ///< For the weights of inner convolutions and linear layers. SGD takes the rest.
};

/// What training minimises: always the mean over the batch.
enum class Loss {
  cross_entropy,
  bce,  ///< Binary cross-entropy, on logits.
  mse,
};

/// How the weights of convolutions and linear layers start. docs/reference/training.md has the
/// formulas.
enum class Initialization {
  pytorch,
  he,
  xavier,
  normal,    ///< With a deviation of 1.
  zeros,     ///< In a group, this one also sets biases and batch norm's parameters.
  identity,  ///< The first filters pass their input on; the others start as PyTorch's do.
  whiten,    ///< Decorrelates patches of the training data. Only for a first convolution.
};

/// The limits of a random crop's area, as shares of the original image's.
struct CropArea {
  double min = 0.08;
  double max = 1;

  bool operator==(const CropArea&) const = default;
};

/// The limits of a random zoom. Above 1, a part of the image fills the input.
struct ScaleRange {
  double min = 1;
  double max = 1;

  bool operator==(const ScaleRange&) const = default;
};

/// How far an image's colours may change. The first three are multiplied by up to 1 ± so much.
struct ColorJitter {
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;
  double hue = 0;  ///< As a share of the colour circle, up to a half.

  bool operator==(const ColorJitter&) const = default;
};

/// Random changes to each training image.
struct Augmentation {
  bool flip = false;  ///< Mirrors half of the images.
  int shift = 0;      ///< Moves by up to this many pixels on each axis, reflecting the borders.
  int cutout = 0;     ///< Blanks a square with this side.
  bool alternate = false;  ///< With `flip`: each image is mirrored in every other epoch.
  /// A random part of the original image, stretched to the input. It is cut on the host, before
  /// the other changes.
  std::optional<CropArea> resized_crop;

  bool vertical_flip = false;  ///< Turns half of the images upside down.
  double rotate = 0;           ///< By up to so many degrees either way, reflecting the borders.
  ScaleRange scale;
  ColorJitter color;
  /// These two mix each image and its answer with another's of the batch: by blending, and by
  /// pasting a box. The share is drawn from Beta(this, this).
  double mixup = 0;
  double cutmix = 0;
  double mosaic = 0;  ///< For a detector: the share of the inputs that are made of four images.

  bool operator==(const Augmentation&) const = default;
};

/// Further views of each image whose logits are averaged when a model is scored.
struct TestAugmentation {
  bool flip = false;  ///< Each view is also mirrored.
  int shift = 0;      ///< Two views, moved this far either way along the diagonal, weigh half.
};

/// What a `ParameterGroup` can pick parameters by.
enum class ParameterKind {
  conv,         ///< A convolution's weight.
  linear,       ///< A linear layer's weight.
  bias,         ///< The bias of either.
  norm_weight,  ///< The scale of a batch norm or a group norm.
  norm_bias,    ///< And its shift.
};

/// Settings for some of the parameters. What is unset stays as the recipe or an earlier group has
/// it.
struct ParameterGroup {
  std::vector<std::string> match;   ///< Names, in which `*` stands for any text. Empty: all.
  std::vector<ParameterKind> kind;  ///< Narrows `match` down. Empty: all.

  std::optional<bool> frozen;  ///< No gradient is computed, and the values stay.
  std::optional<Initialization> init;
  std::optional<Optimizer> optimizer;
  std::optional<double> lr;
  std::optional<double> momentum;
  std::optional<bool> nesterov;
  std::optional<double> weight_decay;
  std::optional<Schedule> schedule;
  std::optional<int> epochs;     ///< The schedule runs its course in so many, and then holds.
  std::optional<double> max_lr;  ///< Takes the place of a higher rate, such as the recipe's.
};

/// The loss is multiplied by a scale so that small gradients survive float16. A step whose
/// gradients overflow changes nothing but the scale. `growth` and `backoff` of 1 fix the scale.
struct LossScaling {
  double initial = 65536;  ///< The scale at the start.
  int grow_every = 2000;   ///< Clean steps in a row after which the scale grows.
  int shrink_after = 1;    ///< Overflows in a row after which it shrinks.
  double growth = 2;       ///< The factor by which it grows,
  double backoff = 0.5;    ///< and that by which it shrinks,
  double min = 1;          ///< down to this.
};

/// How a model is trained: the `train` section of a model file. Members have the names of its keys,
/// and docs/reference/training.md has their meanings and limits.
struct Recipe {
  int epochs = 10;
  int batch = 128;
  double lr = 0.01;
  std::uint64_t seed = 0;
  double momentum = 0;
  bool nesterov = false;
  double weight_decay = 0;
  double label_smoothing = 0;
  Schedule schedule = Schedule::constant;
  double warmup = 0;  ///< The share of the steps in which the rate rises from 0.
  double gamma = 0.1;
  std::vector<int> milestones;  ///< Counts of finished epochs; `max_milestones` at most.
  bool shuffle = true;
  Augmentation augment;
  Precision precision = Precision::automatic;
  std::optional<LossScaling> loss_scale;  ///< Unset: the defaults under `f16`, else no scaling.
  bool recompute = false;  ///< Computes cheap layers again in the backward pass, to save memory.
  bool deterministic = false;  ///< The same bits on every run with one machine, build and threads.

  Optimizer optimizer = Optimizer::sgd;
  double beta1 = 0.9;  ///< This and the next two are AdamW's.
  double beta2 = 0.999;
  double eps = 1e-8;
  std::optional<double> clip_norm;  ///< The most that the norm of all gradients together may be.
  int accumulate = 1;               ///< The batches whose mean gradient makes one update.
  Initialization init = Initialization::pytorch;
  std::vector<ParameterGroup> groups;

  Loss loss = Loss::cross_entropy;
  std::vector<double> class_weights;  ///< For the cross-entropy: none, or one for each class.

  TestAugmentation test_augment;
  int evaluate_every = 1;  ///< Epochs between scoring and saving. 0: only after the last.

  /// `class_weights: balanced`. `complete` then counts the classes, and replaces their weights.
  bool balance_classes = false;
  /// The decay of an average of the weights, which predicts and is saved in their place. 0: none.
  double ema = 0;
  double dice = 0;  ///< The weight of the Dice loss that a segmenter adds to its cross-entropy.

  static constexpr int max_milestones = 16;
};

/// Pixels are scaled to run from 0 to 1, and then become (pixel - mean) / std. Each list has one
/// entry for each channel, or one for all, or none (0 and 1).
struct Normalization {
  std::vector<double> mean;
  std::vector<double> std;
  bool bgr = false;  ///< Red and blue then swap places. The lists still have red first.
};

/// A model's output is its last layer's, times `std`, plus `mean`. Each list has one entry for each
/// channel, or none.
struct TargetScale {
  std::vector<double> mean;
  std::vector<double> std;
};

}  // namespace convolt
