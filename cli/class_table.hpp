#pragma once

#include "convolt/evaluation.hpp"

namespace convolt::cli {

/// Prints each class's accuracy beside its row of the confusion matrix. If that would be too wide,
/// it prints the weakest classes with what each is most often taken for.
void print_classes(const std::vector<ClassScore>& classes, const std::vector<std::string>& names);

}  // namespace convolt::cli
