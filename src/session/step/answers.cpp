#include "session/step/answers.hpp"

#include <numeric>
#include <utility>

#include "core/fail.hpp"

namespace convolt {

Examples with_targets(const Tensor& targets) {
  Examples examples{.targets = targets};
  if (!examples.has_targets()) {
    fail(ErrorCode::invalid_argument,
         "the targets have the shape {}; expected a row for each example",
         to_string(targets.shape()));
  }
  return examples;
}

std::vector<int> labels_in(const Tensor& labels) {
  if (!labels.shape().empty() && labels.shape()[0] != labels.size()) {
    fail(ErrorCode::invalid_argument, "the labels are {}; expected one for each example, N or Nx1",
         to_string(labels.shape()));
  }
  const Tensor wide = labels.to(DType::i64);
  std::vector<int> result;
  for (const std::int64_t label : wide.values<std::int64_t>()) {
    if (!std::in_range<int>(label)) fail(ErrorCode::invalid_argument, "{} is no label", label);
    result.push_back(static_cast<int>(label));
  }
  return result;
}

Examples as_answers(const Tensor& answers) {
  const bool are_labels = !is_floating(answers.dtype()) && answers.shape().size() <= 2;
  return are_labels ? Examples{.labels = labels_in(answers)} : with_targets(answers);
}

void write_fields(Program& program, const NamedTensors& fields) {
  for (const auto& [binding, values] : fields) program.write(binding, values);
}

float mean_loss(Program& program) {
  const Tensor tensor = program.read(binding::losses);
  const std::span<const float> losses = tensor.values();
  return static_cast<float>(std::accumulate(losses.begin(), losses.end(), 0.0) /
                            static_cast<double>(losses.size()));
}

}  // namespace convolt
