#pragma once

#include "arguments.hpp"
#include "convolt/training.hpp"

namespace convolt::cli {

/// One of the models that `train` was given.
struct TrainingJob {
  Arguments arguments;  ///< As if it were the only one.
  Model model;
  std::string name;
  std::filesystem::path folder;    ///< Empty for a new runs/NAME-N.
  std::filesystem::path followed;  ///< The weights that `model` follows, if any.
  bool resumes = false;            ///< It carries on from a checkpoint.

  /// The part of the options for reading its data that neither the model nor a flag decides.
  DataOptions reading() const { return {.resume = resumes ? folder : ""}; }

  /// Whether the same examples come of reading the data for either.
  bool shares_data_with(const TrainingJob& other) const;
};

/// The job of a rank other than the first, which needn't see the weights or the run folder.
TrainingJob worker_job(Arguments arguments);

/// Refuses whatever can be refused without the data. Jobs that share their data are neighbours.
std::vector<TrainingJob> plan_jobs(const Arguments& arguments);

}  // namespace convolt::cli
