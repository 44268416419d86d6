#include <algorithm>

#include "convolt/training.hpp"
#include "core/fail.hpp"
#include "core/tensor_type.hpp"

namespace convolt {

Model complete(Model model, const Dataset& data) {
  const Tensor& inputs = data.train.inputs;
  if (data.train.size() == 0 || inputs.shape().size() < 2) {
    fail(ErrorCode::invalid_data, "the data has no training examples");
  }
  if (model.input().empty()) model.set_input(without_batch(inputs.shape()));
  if (!data.classes.empty()) model.set_class_names(data.classes);
  if (!data.train.has_targets()) {
    check_classifier(model);
  } else if (data.classes.empty()) {
    const Shape& shape = data.train.targets.shape();
    const int channels = shape.size() > 1 ? static_cast<int>(shape[1]) : 1;
    if (model.class_count() != channels) model.set_class_count(channels);
  }

  Normalization& normalization = model.normalization();
  if (inputs.dtype() == DType::u8 && (normalization.mean.empty() || normalization.std.empty())) {
    Normalization measured = measure_normalization(data.train);
    // A channel that never changes has nothing to scale.
    std::replace(measured.std.begin(), measured.std.end(), 0.0, 1.0);
    if (normalization.mean.empty()) normalization.mean = measured.mean;
    if (normalization.std.empty()) normalization.std = measured.std;
  }
  return model;
}

}  // namespace convolt
