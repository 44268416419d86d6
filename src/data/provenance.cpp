// What a file of weights says about them, and how a model follows that.

#include "data/provenance.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "convolt/run_files.hpp"
#include "core/internals.hpp"
#include "core/tensor_type.hpp"
#include "data/class_order.hpp"
#include "data/fit_channels.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr const char* classes_key = "convolt.classes";
constexpr const char* preprocessing_key = "convolt.preprocessing";
constexpr const char* task_key = "convolt.task";
constexpr const char* inputs_key = "convolt.inputs";
constexpr const char* runs_key = "convolt.trained_on";

/// What `normalization` does to pixels whose red and blue have been swapped before.
Normalization after_swap(Normalization normalization) {
  std::ranges::reverse(normalization.mean);
  std::ranges::reverse(normalization.std);
  normalization.bgr = !normalization.bgr;
  return normalization;
}

/// In float32, as a graph has them.
bool have_same_effect(const Normalization& a, const Normalization& b) {
  const auto plain = [](const std::vector<double>& values, float neutral) {
    std::vector<float> result(values.begin(), values.end());
    if (result.empty()) return std::vector{neutral};
    return std::ranges::count(result, result[0]) == std::ssize(result) ? std::vector{result[0]}
                                                                       : result;
  };
  return a.bgr == b.bgr && plain(a.mean, 0) == plain(b.mean, 0) &&
         plain(a.std, 1) == plain(b.std, 1);
}

struct Preprocessing {
  Shape input;
  Normalization normalization;
  ImageFit fit;
  bool normalizes_floats = false;

  static Preprocessing of(const Model& model) {
    const auto& built_in = Internals::built_in_normalization(model);
    if (!built_in) return {model.input(), model.normalization(), model.crop()};
    const std::optional<InputRange>& inputs = provenance_of(model).inputs;
    return {model.input(), model.normalization().bgr ? after_swap(*built_in) : *built_in,
            model.crop(), inputs && !is_pixel(inputs->dtype) && !have_same_effect(*built_in, {})};
  }

  bool is_stated() const {
    return !normalization.mean.empty() || !normalization.std.empty() || normalization.bgr ||
           fit.crop != 0 || fit.background != ImageFit::white ||
           fit.interpolation != Interpolation::bilinear;
  }
};

struct TaskKeys {
  std::string name;
  TargetScale scale;
  std::optional<MaskValue> ignored;
  bool tile = false;
};

struct Description {
  Provenance provenance;
  std::optional<TaskKeys> task;
  std::optional<Preprocessing> preprocessing;
};

template <class Read>
auto read_json(const char* key, const std::string& text, const Read& read) {
  try {
    return read(json::parse(text));
  } catch (const json::exception& error) {
    reject("the metadata '{}' is damaged: {}", key, printable(error.what()));
  }
}

Preprocessing read_preprocessing(const json& object) {
  Preprocessing result;
  object.at("input").get_to(result.input);
  object.at("mean").get_to(result.normalization.mean);
  object.at("std").get_to(result.normalization.std);
  result.normalization.bgr = object.value("bgr", false);
  result.normalizes_floats = object.value("normalizes_floats", false);
  object.at("crop").get_to(result.fit.crop);
  object.at("background").get_to(result.fit.background);
  if (object.value("interpolation", "") == "bicubic")
    result.fit.interpolation = Interpolation::bicubic;
  return result;
}

TaskKeys read_task_keys(const json& object) {
  TaskKeys keys{object.at("name"), {object.at("target_mean"), object.at("target_std")}};
  if (!object.at("ignore").is_null()) keys.ignored = {object.at("ignore").get<std::int32_t>()};
  keys.tile = object.at("tile");
  return keys;
}

void read_inputs(const json& object, Provenance& provenance) {
  const auto type = object.at("type").get<std::string>();
  provenance.inputs = {type == "u8"    ? DType::u8
                       : type == "u16" ? DType::u16
                                       : DType::f32,
                       object.at("min"),
                       object.at("max"),
                       object.at("mean"),
                       object.at("std"),
                       object.at("values"),
                       object.at("typical"),
                       object.at("outside"),
                       object.at("dim")};
  provenance.pixels_from_floats = object.at("from_floats");
}

Description read_metadata(const TensorArchive::Metadata& metadata) {
  Description result;
  Provenance& provenance = result.provenance;
  for (const auto& [key, text] : metadata) {
    if (key == classes_key) {
      read_json(classes_key, text, [&](const json& list) { list.get_to(provenance.classes); });
    } else if (key == preprocessing_key) {
      result.preprocessing = read_json(preprocessing_key, text, read_preprocessing);
    } else if (key == task_key) {
      result.task = read_json(task_key, text, read_task_keys);
    } else if (key == inputs_key) {
      read_json(inputs_key, text, [&](const json& object) { read_inputs(object, provenance); });
    } else if (key == runs_key) {
      provenance.record.runs = read_runs(text);
    }
  }
  for (TrainingRecord::Run& run : provenance.record.runs) run.listed = false;
  return result;
}

/// The weights of a run of format version 1 leave all this to its model.yaml.
Description describe_by(const Model& run) {
  Description result;
  result.provenance.classes = run.class_names();
  result.preprocessing = Preprocessing::of(run);
  if (run.normalization().mean.empty()) result.provenance.inputs = InputRange{DType::f32};
  return result;
}

/// Its normalisation is then that of those weights, and says nothing about any others.
bool has_own_weights(const Model& model) {
  const fs::path file = model.origin();
  return model.has_weights() || (file.filename() == run_file::model &&
                                 is_in_run_folder(file.parent_path() / run_file::weights));
}

/// What is left of the weights' normalisation, if the model's graph has one built in.
Normalization left_to(const Model& model, const Normalization& trained) {
  const auto& built_in = Internals::built_in_normalization(model);
  if (!built_in) return trained;
  if (have_same_effect(trained, *built_in)) return {{0}, {1}};
  if (have_same_effect(trained, after_swap(*built_in))) return {{0}, {1}, true};
  reject(
      "they were trained with another normalisation than {} has built in; use their own model, or "
      "export them",
      model.origin());
}

void take_preprocessing(Model& model, Preprocessing trained, WeightsUse use) {
  const bool replaces = use == WeightsUse::inference;
  const Shape& own = model.input();
  // A model without a task may give maps, and then runs at any size.
  const bool resizes = own.size() == 3 && trained.input.size() == 3 && own[0] == trained.input[0];
  if (own.empty() || (replaces && (model.classifies() || !model.task().empty()) && resizes))
    model.set_input(trained.input);

  trained.normalization = left_to(model, trained.normalization);
  Normalization& normalization = model.normalization();
  const bool gives_way = replaces || has_own_weights(model);
  const bool bgr = trained.normalization.bgr || (normalization.bgr && !gives_way);
  const bool is_open = normalization.mean.empty() && normalization.std.empty();
  if (gives_way || is_open) normalization = std::move(trained.normalization);
  normalization.bgr = bgr;
  if (gives_way || is_open || bgr) fit_channels(normalization, model.input());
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
void take_task(Model& model, const TaskKeys& trained, WeightsUse use) {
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

const Provenance& provenance_of(const Model& model) {
  static const Provenance unknown;
  const auto& known = Internals::provenance(model);
  return known ? *known : unknown;
}

void set_provenance(Model& model, Provenance provenance) {
  Internals::provenance(model) = std::make_shared<Provenance>(std::move(provenance));
}

bool is_in_run_folder(const fs::path& file) {
  std::error_code ignored;
  return (file.filename() == run_file::weights || file.filename() == run_file::best) &&
         fs::exists(file.parent_path() / run_file::metrics, ignored) &&
         fs::exists(file.parent_path() / run_file::model, ignored);
}

bool is_run_of_version_1(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / run_file::metrics, ignored) &&
         !fs::exists(folder / run_file::trained_on, ignored);
}

std::string write_runs(const std::vector<TrainingRecord::Run>& runs) {
  json list = json::array();
  for (const TrainingRecord::Run& run : runs) {
    list.push_back({{"count", run.count},
                    {"checksum", run.checksum},
                    {"seed", run.seed},
                    {"held_out", run.held_out},
                    {"listed", run.listed}});
  }
  return list.dump();
}

std::vector<TrainingRecord::Run> read_runs(const std::string& text) {
  return read_json(runs_key, text, [](const json& list) {
    std::vector<TrainingRecord::Run> runs;
    for (const json& run : list) {
      runs.push_back({run.at("count"), run.at("checksum"), run.at("seed"), run.at("held_out"),
                      run.at("listed")});
    }
    return runs;
  });
}

TensorArchive::Metadata weights_metadata(const Model& model) {
  const Provenance& provenance = provenance_of(model);
  const Preprocessing own = Preprocessing::of(model);
  TensorArchive::Metadata metadata{{"format", "pt"}};
  if (!model.class_names().empty()) metadata[classes_key] = json(model.class_names()).dump();
  if (!model.task().empty()) {
    const std::optional<MaskValue>& ignored = model.ignored();
    metadata[task_key] = json{
        {"name", model.task()},
        {"target_mean", model.target_scale().mean},
        {"target_std", model.target_scale().std},
        {"ignore", ignored ? json(ignored->code) : json()},
        {"tile",
         own.fit.tile}}.dump();
  }
  // Where the model states nothing, a loop of the user's own may have done the preprocessing.
  if (own.is_stated() || provenance.inputs) {
    metadata[preprocessing_key] = json{{"input", own.input},
                                       {"mean", own.normalization.mean},
                                       {"std", own.normalization.std},
                                       {"bgr", own.normalization.bgr},
                                       {"normalizes_floats", own.normalizes_floats},
                                       {"crop", own.fit.crop},
                                       {"background", own.fit.background},
                                       {"interpolation", name_of(own.fit.interpolation)}}
                                      .dump();
  }
  if (const std::optional<InputRange>& range = provenance.inputs) {
    metadata[inputs_key] = json{{"type", name_of(range->dtype)},
                                {"min", range->min},
                                {"max", range->max},
                                {"mean", range->mean},
                                {"std", range->deviation},
                                {"values", range->values},
                                {"typical", range->typical},
                                {"outside", range->outside},
                                {"dim", range->dim},
                                {"from_floats", provenance.pixels_from_floats}}
                               .dump();
  }
  if (!provenance.record.runs.empty()) metadata[runs_key] = write_runs(provenance.record.runs);
  return metadata;
}

Model& Model::follow_weights(const fs::path& file, WeightsUse use) {
  const TensorArchive::Metadata metadata = read_safetensors_metadata(file);
  std::error_code ignored;
  const fs::path real = fs::canonical(file, ignored);
  const fs::path beside = real.parent_path() / run_file::model;
  Description weights = in_file(file, [&] { return read_metadata(metadata); });
  if (!weights.preprocessing && weights.provenance.record.runs.empty() && is_in_run_folder(real)) {
    weights = describe_by(load(real.parent_path()));
  }
  weights.provenance.file = real;
  weights.provenance.normalizes_floats =
      weights.preprocessing && weights.preprocessing->normalizes_floats;
  weights.provenance.metadata = metadata;
  weights.provenance.gets_fresh_head = use == WeightsUse::fresh_head;

  Model changed = *this;
  const bool is_own = fs::equivalent(origin_, beside, ignored);
  in_file(file, [&] {
    if (weights.task && !is_own) take_task(changed, *weights.task, use);
    if (weights.preprocessing && !is_own) take_preprocessing(changed, *weights.preprocessing, use);
    if (!is_own) take_classes(changed, weights.provenance.classes, use);
  });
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
