#pragma once

#include "convolt/evaluation.hpp"

namespace convolt::cli {

/// Prints each class's accuracy beside its row of the confusion matrix. If that would be too wide,
/// it prints the weakest classes with what each is most often taken for.
void print_classes(const std::vector<ClassScore>& classes, const std::vector<std::string>& names);

/// A row for each class, with its `class_metrics`.
void print_class_metrics(const Evaluation& score, const std::vector<std::string>& names);

}  // namespace convolt::cli
