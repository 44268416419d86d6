#pragma once

#include "convolt/prediction.hpp"
#include "convolt/recipe.hpp"
#include "ir/module.hpp"

namespace convolt {

// What the tasks share whose output may be a score for each class.

/// Whether the output is one value for each class, and not a feature map.
bool is_classifier(const Module& module);

/// Throws `ErrorCode::invalid_model` unless it is.
int64_t count_classes(const Module& module);

/// The value that `loss` reads: the output, unless the loss includes the last node. The
/// cross-entropy includes a softmax over the classes, and `bce` a sigmoid.
ValueId logits_of(const Module& module, Loss loss);

/// Throws unless there is a label for each of `count` examples, and each is a class of the Module.
void check_labels(const Module& module, const std::vector<int>& labels, int64_t count);

/// The model's `names`, and numbers for those of so many classes that have none.
std::vector<std::string> names_for(std::vector<std::string> names, int64_t count);

/// From the counts of true positives, false positives and false negatives. Each is 0 if it would
/// divide by 0.
struct PrecisionRecall {
  PrecisionRecall(double right, double wrong, double missed);

  double precision;
  double recall;
  double f1;
};

double log_sum_exp(std::span<const float> logits);

/// For each row of `outputs`, the values themselves and the `top` likeliest classes. With a `top`
/// of 0, the Module needn't be a classifier.
std::vector<Prediction> predictions_of(const Module& module, Loss loss, const Tensor& outputs,
                                       const std::vector<std::string>& names, int top);

}  // namespace convolt
