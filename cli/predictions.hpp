#pragma once

#include <optional>
#include <string>
#include <vector>

#include "convolt/evaluation.hpp"

namespace convolt::cli {

struct PredictedRow {
  std::string file;
  std::optional<std::int64_t> row;  ///< In a .npy batch.
  std::vector<Guess> guesses;       ///< Empty if the values aren't the scores of classes.
  std::vector<float> values;        ///< What a model of targets gives instead.
};

struct Predictions {
  std::vector<PredictedRow> rows;
  Shape shape;  ///< Of the values of all rows together.
};

/// A test example with the model's best guess for it.
struct Sample {
  std::int64_t index = 0;
  std::string name;  ///< Of its true class.
  Guess guess;
  std::string file;  ///< Empty if it has none of its own.
};

}  // namespace convolt::cli
