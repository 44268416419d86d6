#pragma once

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
  std::vector<Box> boxes;      ///< For a task that finds objects.
};

/// How much goes into a `Prediction`.
struct PredictionOptions {
  int top = 1;  ///< The most guesses.
};

}  // namespace convolt
