// How a model takes on what a file of weights says about them.

#include "convolt/run_files.hpp"
#include "data/built_in_normalization.hpp"
#include "data/class_order.hpp"
#include "data/fit_channels.hpp"
#include "data/weights_description.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// The weights of a run of format version 1 leave all this to its model.yaml.
WeightsDescription describe_by(const Model& run) {
  WeightsDescription result;
  result.provenance.classes = run.class_names();
  result.preprocessing = {run.input(), run.normalization(), run.crop()};
  if (run.normalization().mean.empty()) result.provenance.inputs = InputRange{DType::f32};
  return result;
}

/// Its normalisation is then that of those weights, and says nothing about any others.
bool has_own_weights(const Model& model) {
  const fs::path file = model.origin();
  return model.has_weights() ||
         (file.filename() == run_file::model && is_run_folder(file.parent_path()));
}

void take_preprocessing(Model& model, const WeightsDescription::Preprocessing& trained,
                        WeightsUse use) {
  const bool replaces = use == WeightsUse::inference;
  const Shape& own = model.input();
  // A model without a task may give maps, and then runs at any size.
  const bool resizes = own.size() == 3 && trained.input.size() == 3 && own[0] == trained.input[0];
  if (own.empty() || (replaces && (model.classifies() || !model.task().empty()) && resizes))
    model.set_input(trained.input);

  const Normalization wanted = normalization_left_to(model, trained.normalization);
  Normalization& normalization = model.normalization();
  if (replaces || has_own_weights(model)) normalization = {};
  const bool is_open = normalization.mean.empty() && normalization.std.empty();
  if (is_open) normalization = {wanted.mean, wanted.std, normalization.bgr};
  normalization.bgr |= wanted.bgr;
  if (is_open || normalization.bgr) fit_channels(normalization, model.input());
  // Another task that starts from a classifier's weights still has to see all of its images.
  const bool takes_crop = model.task().empty() || model.classifies();
  if (replaces || (model.crop().crop == 0 && takes_crop)) model.set_crop(trained.fit.crop);
  if (replaces || model.crop().interpolation == Interpolation::bilinear)
    model.set_interpolation(trained.fit.interpolation);
  if (trained.fit.lacks_background) return;
  if (replaces || model.crop().background == ImageFit::white) {
    model.set_background(trained.fit.background);
  }
}

/// To train on, a model keeps its own task, or leaves it to its data.
void take_task(Model& model, const WeightsDescription::TaskKeys& trained, WeightsUse use) {
  if (use == WeightsUse::inference) model.set_task(trained.name).set_tile(trained.tile);
  if (use == WeightsUse::fresh_head || model.task() != trained.name) return;
  model.target_scale() = trained.scale;
  if (use == WeightsUse::inference) model.ignored() = trained.ignored;
}

void take_classes(Model& model, const std::vector<std::string>& trained, WeightsUse use) {
  const std::vector<std::string>& own = model.class_names();
  if (trained.empty() || use == WeightsUse::fresh_head) return;
  if (own.size() == trained.size() && are_numerals(trained) && !are_numerals(own)) {
    reorder_classes(model, named_by_number(trained, own));
  } else if (have_same_names(own, trained)) {
    reorder_classes(model, trained);
  } else if (use == WeightsUse::inference || own.empty()) {
    model.set_class_names(trained);
  }
}

}  // namespace

Model& Model::follow_weights(const fs::path& file, WeightsUse use) {
  const TensorArchive::Metadata metadata = read_safetensors_metadata(file);
  std::error_code ignored;
  const fs::path real = fs::canonical(file, ignored);
  const fs::path beside = real.parent_path() / run_file::model;
  WeightsDescription weights = in_file(file, [&] { return WeightsDescription::read(metadata); });
  if (!weights.preprocessing && weights.provenance.record.runs.empty() && is_in_run_folder(real)) {
    weights = describe_by(load(real.parent_path()));
  }
  weights.provenance.file = real;
  weights.provenance.metadata = metadata;
  weights.provenance.gets_fresh_head = use == WeightsUse::fresh_head;

  Model changed = *this;
  if (const bool is_own = fs::equivalent(origin_, beside, ignored); !is_own) {
    in_file(file, [&] {
      if (weights.task) take_task(changed, *weights.task, use);
      if (weights.preprocessing) take_preprocessing(changed, *weights.preprocessing, use);
      take_classes(changed, weights.provenance.classes, use);
    });
  }
  changed.fit_.lacks_background =
      weights.preprocessing && weights.preprocessing->fit.lacks_background &&
      use != WeightsUse::fresh_head && changed.fit_.background == ImageFit::white;
  set_provenance(changed, std::move(weights.provenance));
  return *this = std::move(changed);
}

Model& Model::rename_classes(const std::vector<std::string>& names) {
  const std::vector<std::string>& trained = provenance_of(*this).classes;
  const bool by_number = trained.size() == names.size() && are_numerals(trained);
  check_renaming(trained, names);
  return set_class_names(by_number && !are_numerals(names) ? named_by_number(trained, names)
                                                           : names);
}

}  // namespace convolt
