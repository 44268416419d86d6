#pragma once

#include <cstdint>
#include <optional>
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

/// Random changes to each training image, made on the device.
struct Augmentation {
  bool flip = false;  ///< Mirrors half of the images.
  int shift = 0;      ///< Moves by up to this many pixels on each axis, reflecting the borders.
  int cutout = 0;     ///< Blanks a square with this side.
};

/// The loss is multiplied by a scale so that small gradients survive float16. A step whose
/// gradients overflow changes nothing but the scale. `growth` and `backoff` of 1 fix the scale.
struct LossScaling {
  double initial = 65536;
  int grow_every = 2000;  ///< Clean steps in a row after which the scale grows.
  int shrink_after = 1;   ///< Overflows in a row after which it shrinks.
  double growth = 2;
  double backoff = 0.5;
  double min = 1;
};

/// How a model is trained: the `train` section of a model file.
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
  bool deterministic = false;  ///< The same bits on every run with one machine, build and threads.

  static constexpr int max_milestones = 16;
};

/// 8-bit pixels become (pixel / 255 - mean) / std. Each list has one entry for each channel, or
/// one for all, or none (0 and 1).
struct Normalization {
  std::vector<double> mean;
  std::vector<double> std;
};

}  // namespace convolt
