#pragma once

#include "arguments.hpp"
#include "convolt/model.hpp"

namespace convolt::cli {

/// One of the models that `train` was given.
struct TrainingJob {
  Arguments arguments;  ///< As if it were the only one.
  Model model;
  std::string name;
  std::filesystem::path folder;  ///< Empty for a new runs/NAME-N.

  /// Whether the same examples come of reading the data for either.
  bool shares_data_with(const TrainingJob& other) const;
};

/// Refuses whatever can be refused without the data. Jobs that share their data are neighbours.
std::vector<TrainingJob> plan_jobs(const Arguments& arguments);

}  // namespace convolt::cli
