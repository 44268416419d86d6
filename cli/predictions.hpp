#pragma once

#include <optional>
#include <string>
#include <vector>

#include "convolt/evaluation.hpp"

namespace convolt::cli {

struct PredictedRow {
  std::string file;
  std::optional<std::int64_t> row;  ///< In a .npy batch.
  bool has_guesses = false;  ///< The values are the scores of classes, of which none may count.
  std::vector<Guess> guesses;
  std::vector<float> values;  ///< What a model of targets gives instead.
  std::string mask;           ///< The file in which it was saved.
  std::optional<std::vector<Box>> boxes;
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
