#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>
#include "convolt/tensor.hpp"

namespace convolt {

/// A class that a model offers for an example.
struct Guess {
  int label = 0;
  std::string name;        ///< The label as text, if the model has no name for it.
  double probability = 0;  ///< From 0 to 1.
};

/// An object that a model has found, in pixels from the image's left and top edges.
struct Box {
  float x0 = 0;
  float y0 = 0;
  float x1 = 0;
  float y1 = 0;
  int label = 0;
  std::string name;
  double score = 0;  ///< From 0 to 1.
};

/// What a model says about one example. Each task fills in the members that it has.
struct Prediction {
  std::vector<Guess> guesses;  ///< Of a model with classes: the likeliest, best first.
  Tensor values;               ///< The model's output for the example, as it is.
  Tensor mask;                 ///< For a task that gives each pixel a class: i32, height × width.
  std::vector<Box> boxes;      ///< For a task that finds objects: the best first.
};

/// How much goes into a `Prediction`.
struct PredictionOptions {
  int top = 1;  ///< The most guesses of a classifier.
  /// The score that a label of the task "multilabel" or a box has to exceed: by default 0.5 for the
  /// first and 0.25 for the second.
  std::optional<double> threshold;
};

/// Writes a `Prediction::mask` as a PNG: with the classes as the indices of a palette, or as 16-bit
/// grey if there are more than 256 `classes`, which are the model's names or numbers for them.
CONVOLT_API void save_mask(const std::filesystem::path& file, const Tensor& mask,
                           const std::vector<std::string>& classes);

/// Writes a JPEG of an `image` file, tinted in the colours of its mask's classes.
CONVOLT_API void save_overlay(const std::filesystem::path& file, const std::filesystem::path& image,
                              const Tensor& mask, const std::vector<std::string>& classes);

/// Writes a JPEG of an `image` file with boxes drawn on it, each with its name and its score.
CONVOLT_API void save_boxes(const std::filesystem::path& file, const std::filesystem::path& image,
                            const std::vector<Box>& boxes);

}  // namespace convolt
