#include "tasks/classify/classifier.hpp"

#include <algorithm>
#include <numeric>
#include "core/fail.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/softmax.hpp"

namespace convolt {
namespace {

/// The places of the `count` largest values, the first of equals first, and NaN last.
std::vector<int> largest(std::span<const float> values, std::int64_t count) {
  const auto rank = [&](int i) {
    return std::pair(std::isnan(values[i]) ? INFINITY : -values[i], i);
  };
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + count, order.end(),
                    [&](int a, int b) { return rank(a) < rank(b); });
  order.resize(count);
  return order;
}

/// The softmax of a log_softmax is that of its input, so that needs no case of its own.
bool gives_probabilities(const Module& module, Loss loss) {
  const Node* last = module.producer(module.outputs[0].value);
  if (last != nullptr && last->op == &softmax_op) return !last->attrs.get<SoftmaxSettings>().log;
  // Training by the cross-entropy takes the sigmoid off an imported graph.
  return is_activation(last, Activation::Kind::sigmoid) &&
         (loss == Loss::bce || module.outputs[0].form);
}

}  // namespace

bool is_classifier(const Module& module) {
  return module.graph.type(module.outputs[0].value).extents().positions == 1;
}

int64_t count_classes(const Module& module) {
  const ValueId output = module.outputs[0].value;
  if (!is_classifier(module)) {
    fail(ErrorCode::invalid_model,
         "{}: the last layer gives {}; expected one score for each class, so end with 'flatten' or "
         "'global_avg_pool', and 'linear: {{features: classes}}'; a model that classifies each "
         "pixel needs --set task=segment",
         module.layer_giving(output).origin, to_string(module.shape(output)));
  }
  return module.shape(output)[0];
}

ValueId logits_of(const Module& module, Loss loss) {
  const Node* last = module.producer(module.outputs[0].value);
  const bool is_softmax =
      last != nullptr && last->op == &softmax_op && last->attrs.get<SoftmaxSettings>().axis == 1;
  const bool includes = (is_softmax && loss == Loss::cross_entropy) ||
                        (is_activation(last, Activation::Kind::sigmoid) && loss == Loss::bce);
  return includes ? last->input() : module.outputs[0].value;
}

void check_labels(const Module& module, const std::vector<int>& labels, int64_t count) {
  const int64_t classes = count_classes(module);
  if (std::ssize(labels) != count) {
    fail(ErrorCode::invalid_argument, "there are {} labels for {} examples", labels.size(), count);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (labels[i] < 0 || labels[i] >= classes) {
      fail(ErrorCode::invalid_argument,
           "example {} has the label {}; expected 0 to {}, as the last layer has {} outputs", i,
           labels[i], classes - 1, classes);
    }
  }
}

std::vector<std::string> names_for(std::vector<std::string> names, int64_t count) {
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  names.resize(count);
  return names;
}

PrecisionRecall::PrecisionRecall(double right, double wrong, double missed)
    : precision(right > 0 ? right / (right + wrong) : 0),
      recall(right > 0 ? right / (right + missed) : 0),
      f1(right > 0 ? 2 * right / (2 * right + wrong + missed) : 0) {}

double log_sum_exp(std::span<const float> logits) {
  const double largest = *std::max_element(logits.begin(), logits.end());
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

std::vector<Prediction> predictions_of(const Module& module, Loss loss, const Tensor& outputs,
                                       const std::vector<std::string>& names, int top) {
  const Shape example = module.shape(module.outputs[0].value);
  const int64_t size = element_count(example);
  if (outputs.shape().empty() || outputs.size() != outputs.shape()[0] * size) {
    fail(ErrorCode::invalid_argument, "the outputs have the shape {}; expected Nx{}",
         to_string(outputs.shape()), to_string(example));
  }
  const bool are_probabilities = gives_probabilities(module, loss);
  const Tensor scores = outputs.to(DType::f32).clone();
  std::vector<Prediction> predictions(scores.shape()[0]);
  for (int64_t i = 0; Prediction & prediction : predictions) {
    prediction.values = scores.rows(i++, 1).reshape(example);
    if (top == 0) continue;
    const std::span<const float> row = prediction.values.values();
    const double total = log_sum_exp(row);
    for (const int label : largest(row, std::min<int64_t>(top, size))) {
      const double probability =
          loss == Loss::bce ? 1 / (1 + std::exp(-row[label])) : std::exp(row[label] - total);
      prediction.guesses.push_back(
          {label, label < std::ssize(names) ? names[label] : std::to_string(label),
           are_probabilities ? row[label] : probability});
    }
  }
  return predictions;
}

}  // namespace convolt
