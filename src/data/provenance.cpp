// What a file of weights says about them, and the metadata in which it does.

#include "data/provenance.hpp"

#include <nlohmann/json.hpp>

#include "convolt/run_files.hpp"
#include "core/internals.hpp"
#include "data/built_in_normalization.hpp"
#include "data/weights_description.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using Preprocessing = WeightsDescription::Preprocessing;
using TaskKeys = WeightsDescription::TaskKeys;

constexpr const char* classes_key = "convolt.classes";
constexpr const char* preprocessing_key = "convolt.preprocessing";
constexpr const char* task_key = "convolt.task";
constexpr const char* inputs_key = "convolt.inputs";
constexpr const char* runs_key = "convolt.trained_on";

bool is_stated(const Normalization& normalization, const ImageFit& fit) {
  return !normalization.mean.empty() || !normalization.std.empty() || normalization.bgr ||
         fit.crop != 0 || fit.background != ImageFit::white ||
         fit.interpolation != Interpolation::bilinear;
}

template <class Read>
auto read_json(const char* key, const std::string& text, const Read& read) {
  try {
    return read(json::parse(text));
  } catch (const json::exception& error) {
    reject("the metadata '{}' is damaged: {}", key, printable(error.what()));
  }
}

void read_preprocessing(const json& object, WeightsDescription& weights) {
  Preprocessing& result = weights.preprocessing.emplace();
  object.at("input").get_to(result.input);
  object.at("mean").get_to(result.normalization.mean);
  object.at("std").get_to(result.normalization.std);
  result.normalization.bgr = object.value("bgr", false);
  weights.provenance.normalizes_floats = object.value("normalizes_floats", false);
  object.at("crop").get_to(result.fit.crop);
  object.at("background").get_to(result.fit.background);
  if (object.value("interpolation", "") == "bicubic")
    result.fit.interpolation = Interpolation::bicubic;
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

}  // namespace

const Provenance& provenance_of(const Model& model) {
  static const Provenance unknown;
  const auto& known = Internals::provenance(model);
  return known ? *known : unknown;
}

void set_provenance(Model& model, Provenance provenance) {
  Internals::provenance(model) = std::make_shared<Provenance>(std::move(provenance));
}

bool is_run_folder(const fs::path& folder) {
  std::error_code ignored;
  return fs::exists(folder / run_file::metrics, ignored) &&
         fs::exists(folder / run_file::model, ignored);
}

bool is_in_run_folder(const fs::path& file) {
  return (file.filename() == run_file::weights || file.filename() == run_file::best) &&
         is_run_folder(file.parent_path());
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

WeightsDescription WeightsDescription::read(const TensorArchive::Metadata& metadata) {
  WeightsDescription result;
  Provenance& provenance = result.provenance;
  for (const auto& [key, text] : metadata) {
    if (key == classes_key) {
      read_json(classes_key, text, [&](const json& list) { list.get_to(provenance.classes); });
    } else if (key == preprocessing_key) {
      read_json(preprocessing_key, text,
                [&](const json& object) { read_preprocessing(object, result); });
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

TensorArchive::Metadata weights_metadata(const Model& model) {
  const Provenance& provenance = provenance_of(model);
  const Preprocessing own{model.input(), whole_normalization(model), model.crop()};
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
  if (is_stated(own.normalization, own.fit) || provenance.inputs) {
    const bool normalizes_floats =
        provenance.inputs && provenance.inputs->dtype == DType::f32 && graph_normalizes(model);
    metadata[preprocessing_key] = json{{"input", own.input},
                                       {"mean", own.normalization.mean},
                                       {"std", own.normalization.std},
                                       {"bgr", own.normalization.bgr},
                                       {"normalizes_floats", normalizes_floats},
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

}  // namespace convolt
