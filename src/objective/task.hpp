#pragma once

#include "convolt/survey.hpp"
#include "objective/objective.hpp"

namespace convolt {

/// A kind of problem, such as classification. A task is a folder of src/tasks with a line in the
/// table there; docs/extending.md lists where else its name goes.
class Task {
 public:
  virtual ~Task() = default;

  /// The keys of `Evaluation::metrics`. The first picks the best epoch, and higher is better.
  virtual std::vector<std::string> metric_names() const = 0;

  /// Whether arrays of answers are `Examples::targets` to it.
  virtual bool takes_targets() const = 0;

  /// Throws `ErrorCode::invalid_data` if nothing can be learnt from the data.
  virtual void check(const Dataset& data) const = 0;

  /// Fills in what the model leaves to the data's answers, such as its classes.
  virtual void complete(Model& model, const Dataset& data) const = 0;

  /// Fills in an example's answer for a survey, and adds it to the `class_counts`.
  virtual void describe(const Examples& examples, int64_t index, DataSurvey::Example& example,
                        std::vector<int64_t>& class_counts) const = 0;

  /// An example as HTML, and what explains all such pictures.
  virtual std::string picture(const Examples& examples, int64_t index,
                              const std::vector<std::string>& classes, std::string_view text) const;
  virtual std::string legend(const std::vector<std::string>& /*classes*/) const { return {}; }
};

// The table in src/tasks defines these.

/// `name` is a `Model::task_name`.
const Task& task_named(std::string_view name);
const Task& task_of(const Model& model);

/// Null if no task fits the Module. Throws `ErrorCode::invalid_model` if the recipe doesn't.
std::shared_ptr<const Objective> objective_of(const Model& model,
                                              const std::shared_ptr<const Module>& module);

}  // namespace convolt
