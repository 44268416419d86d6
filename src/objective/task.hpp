#pragma once

#include "objective/objective.hpp"

namespace convolt {

/// A kind of problem, such as classification. A task is a folder of src/tasks with a line in the
/// table there.
class Task {
 public:
  virtual ~Task() = default;

  /// The keys of `Evaluation::metrics`. The first picks the best epoch, and higher is better.
  virtual std::vector<std::string> metric_names() const = 0;

  /// Says how its data is to be read.
  virtual void configure(DataOptions& options) const = 0;

  /// Throws `ErrorCode::invalid_data` if nothing can be learnt from the data.
  virtual void check(const Dataset& data) const = 0;

  /// Fills in what the model leaves to the data's answers, such as its classes.
  virtual void complete(Model& model, const Dataset& data) const = 0;
};

// The table in src/tasks defines these two.

const Task& task_of(const Model& model);

/// Null if no task fits the Module. Throws `ErrorCode::invalid_model` if the recipe doesn't.
std::shared_ptr<const Objective> objective_of(const Model& model,
                                              const std::shared_ptr<const Module>& module);

}  // namespace convolt
