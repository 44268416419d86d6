// Network's files: weights as safetensors, and the folder that holds them with their model.

#include "session/weights/weights.hpp"

#include <algorithm>

#include "convolt/run_files.hpp"
#include "core/convert.hpp"
#include "core/fail.hpp"
#include "data/built_in_normalization.hpp"
#include "data/class_order.hpp"
#include "data/provenance.hpp"
#include "formats/file.hpp"
#include "formats/safetensors.hpp"
#include "frontends/hub/timm.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/model_file.hpp"
#include "session/network_state.hpp"
#include "session/weights/weights_match.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// The network's model as it follows the weights, within what the network's layers allow.
Model following(const Model& own, const fs::path& file, const TensorArchive& archive,
                bool fresh_head) {
  std::error_code ignored;
  const Provenance& known = provenance_of(own);
  Model model = own;
  if (known.file != fs::canonical(file, ignored) || known.metadata != archive.metadata) {
    model.follow_weights(file, fresh_head ? WeightsUse::fresh_head : WeightsUse::inference);
    model.set_input(own.input());
    if (own.class_count() != 0 && model.class_count() != own.class_count()) {
      own.class_names().empty() ? model.set_class_count(own.class_count())
                                : model.set_class_names(own.class_names());
    }
  }
  if (model.normalization().bgr != own.normalization().bgr) {
    fail(ErrorCode::invalid_data, "{} was trained with 'data.bgr: {}'; give the model that key too",
         file.string(), model.normalization().bgr);
  }
  if (provenance_of(model).normalizes_floats && !graph_normalizes(model)) {
    fail(
        ErrorCode::invalid_data,
        "{} was trained in an ONNX file that normalises floats, which {} doesn't; use that file as "
        "the model",
        file.string(), model.origin());
  }
  if (!fresh_head) {
    in_file(file, [&] { check_renaming(provenance_of(model).classes, model.class_names()); });
  }
  return model;
}

/// Sets all of the parameters or none.
void set_parameters(NetworkState& state, const std::map<std::string, Tensor>& tensors, Model model,
                    const fs::path& file) {
  for (const auto& [name, values] : tensors) {
    if (find_not_finite(values.to(DType::f32))) {
      fail(ErrorCode::invalid_data, "{}: {} holds NaN or an infinity", file.string(), name);
    }
  }
  state.describe_as(std::move(model));
  for (const auto& [name, values] : tensors) state.training.set_parameter(name, values);
  state.training.fix_norms_among(
      [&](const ParameterDef& def) { return tensors.contains(def.name); });
}

}  // namespace

Tensor parameter_to_save(Network& network, const std::string& name) {
  Tensor values = network.parameter(name);
  if (find_not_finite(values)) {
    fail(ErrorCode::diverged, "{} holds NaN or an infinity, so nothing is written", name);
  }
  return values;
}

Network Network::load(const fs::path& path, const Device& device, NetworkOptions options) {
  std::error_code ignored;
  if (!fs::exists(path / run_file::model, ignored)) {
    if (!OnnxModel::has_extension(path) && !names_timm_model(path)) {
      fail(ErrorCode::invalid_data,
           "{} is not a folder with {} and {}, nor FILE.onnx or hf:OWNER/NAME", path.string(),
           run_file::model, run_file::weights);
    }
    Model model = Model::load(path);
    model.expect_weights();
    return Network(std::move(model), device, std::move(options));
  }
  Network network(Model::load(path), device, std::move(options));
  if (!network.parameters().empty()) network.load_weights(path / run_file::weights);
  return network;
}

void Network::load_weights(const fs::path& file) {
  const TensorArchive archive = read_safetensors(file);
  const WeightsMatcher matcher(state_->module(), archive);
  if (const std::string text = matcher.differences(); !text.empty()) {
    fail(ErrorCode::invalid_data, "{} doesn't fit the model{}", file.string(), text);
  }
  set_parameters(*state_, matcher.tensors_for({}), following(model(), file, archive, false), file);
}

WeightsMatch Network::load_matching_weights(const fs::path& file, const MatchOptions& options) {
  const TensorArchive archive = read_safetensors(file);
  const WeightsMatcher matcher(state_->module(), archive);
  if (!matcher.fits_any_layer()) {
    fail(ErrorCode::invalid_data, "{} fits no layer of the model{}", file.string(),
         matcher.differences());
  }
  if (const std::string text = matcher.differences_in_body(); !text.empty() && !options.partial) {
    fail(ErrorCode::invalid_data,
         "{} differs from the model outside its head, so it is likely that of another network; "
         "--partial-weights loads whatever fits{}",
         file.string(), text);
  }
  WeightsMatch match = matcher.match(options.fresh_head);
  const bool keeps_head = match.fresh_layers.empty() ||
                          state_->module().parameters.back().layer != match.fresh_layers.back();
  set_parameters(*state_, matcher.tensors_for(match),
                 following(model(), file, archive, !keeps_head), file);
  return match;
}

void Network::save_weights(const fs::path& file) {
  TensorArchive archive{.metadata = weights_metadata(model())};
  for (const ParameterInfo& info : parameters()) {
    archive.tensors[info.name] = parameter_to_save(*this, info.name);
  }
  write_safetensors(file, archive);
}

void Network::save(const fs::path& folder) {
  std::error_code error;
  if (fs::exists(folder / run_file::metrics, error)) {
    fail(ErrorCode::invalid_argument,
         "{} holds a training run, whose weights this would overwrite; choose another folder",
         folder.string());
  }
  fs::create_directories(folder, error);
  if (error) fail(ErrorCode::io, "can't make the folder {}: {}", folder.string(), error.message());
  save_weights(folder / run_file::weights);
  ModelFile::store_base(model(), folder);
  replace_file(folder / run_file::model, ModelFile::stored_text(model()));
}

}  // namespace convolt
