#include <algorithm>

#include "convolt/training.hpp"
#include "core/fail.hpp"
#include "core/internals.hpp"
#include "core/tensor_type.hpp"
#include "data/input_range.hpp"
#include "data/learnable.hpp"
#include "frontends/yaml/key_places.hpp"
#include "frontends/yaml/layers.hpp"

namespace convolt {
namespace {

/// Class weights go by the model's own names, where it has them.
void adopt_classes(Model& model, const std::vector<std::string>& classes) {
  std::vector<double>& weights = model.recipe().class_weights;
  const std::vector<std::string>& own = model.class_names();
  const yaml::Place place = KeyPlaces(model)["train.class_weights"];
  if (!weights.empty() && weights.size() != classes.size()) {
    yaml::fail_at(place,
                  "'train.class_weights' has {} values; expected one for each of the {} classes",
                  weights.size(), classes.size());
  }
  if (!weights.empty() && weights.size() == own.size()) {
    const std::vector<double> given = weights;
    for (std::size_t i = 0; i < classes.size(); ++i) {
      const auto found = std::ranges::find(own, classes[i]);
      if (found == own.end()) {
        yaml::fail_at(place,
                      "'class_weights' go by the model's classes, which lack the data's '{}'",
                      classes[i]);
      }
      weights[i] = given[found - own.begin()];
    }
  }
  model.set_class_names(classes);
}

void check_outputs(const Model& model, const std::vector<int>& labels) {
  const std::int64_t outputs = output_shape(model)[0];
  const int needed = *std::ranges::max_element(labels) + 1;
  if (outputs >= needed) return;
  fail(ErrorCode::invalid_model,
       "{}: the last layer has {} outputs, but the data has {} classes; write 'features: classes'",
       layers_of(model).back().origin, outputs, needed);
}

/// 12 bits in a 16-bit file span a sixteenth of its range. Under a normalisation that was made for
/// photographs, the network would see next to nothing of them.
bool is_too_faint(const Normalization& measured, const std::vector<double>& stated) {
  return !stated.empty() && std::ranges::max(measured.std) < std::ranges::min(stated) / 8;
}

bool is_too_loud(const Normalization& measured, const std::vector<double>& stated) {
  return !stated.empty() && std::ranges::min(measured.std) > std::ranges::max(stated) * 6;
}

Normalization normalization_for(const Dataset& data, const Model& model) {
  Normalization stated = model.normalization();
  const DType dtype = data.train.inputs.dtype();
  // Floats go in as they are, and what is made from the run, such as an export, must know that.
  if (!is_pixel(dtype)) return {};
  const bool is_foreign = is_on_another_scale(model, data.train);
  const bool may_misfit = dtype == DType::u16 || is_foreign;
  if (!may_misfit && !stated.mean.empty() && !stated.std.empty()) return stated;
  const bool is_known = !data.normalization.mean.empty() && !data.normalization.std.empty();
  Normalization measured = is_known ? data.normalization : measure_normalization(data.train);
  if (may_misfit && is_too_faint(measured, stated.std)) return measured;
  if (is_foreign && is_too_loud(measured, stated.std)) return measured;
  if (stated.mean.empty()) stated.mean = measured.mean;
  if (stated.std.empty()) stated.std = measured.std;
  return stated;
}

}  // namespace

DataOptions data_options(const Model& model, DataOptions options) {
  options.input = model.input();
  options.crop = model.crop();
  options.seed = model.recipe().seed;
  options.targets = model.recipe().loss != Loss::cross_entropy;
  options.class_order = model.class_names();
  options.provenance = Internals::provenance(model);
  return options;
}

Model complete(Model model, const Dataset& data) {
  const Tensor& inputs = data.train.inputs;
  if (data.train.size() == 0 || inputs.shape().size() < 2) {
    fail(ErrorCode::invalid_data, "the data has no training examples");
  }
  expect_learnable(data, model.recipe().loss != Loss::cross_entropy);
  if (model.input().empty()) model.set_input(without_batch(inputs.shape()));
  if (!data.classes.empty()) adopt_classes(model, data.classes);
  if (!data.train.has_targets()) {
    check_classifier(model);
    check_outputs(model, data.train.labels);
  } else if (data.classes.empty()) {
    const Shape& shape = data.train.targets.shape();
    const int channels = shape.size() > 1 ? static_cast<int>(shape[1]) : 1;
    if (model.class_count() != channels) model.set_class_count(channels);
  }
  model.normalization() = normalization_for(data, model);
  return model;
}

}  // namespace convolt
