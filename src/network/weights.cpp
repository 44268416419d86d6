// Network's files: weights as safetensors, and the folder that holds them with their model.

#include "network/weights.hpp"

#include <algorithm>

#include "convolt/run_files.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"
#include "formats/file.hpp"
#include "formats/safetensors.hpp"
#include "network/engine.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

bool fits(const Tensor& found, const ParameterInfo& parameter) {
  return found.shape() == parameter.shape && is_floating(found.dtype());
}

std::string layer_of(const ParameterInfo& parameter) {
  return parameter.name.substr(0, parameter.name.rfind('.'));
}

std::vector<std::string> unexpected_in(const TensorArchive& archive,
                                       const std::vector<ParameterInfo>& parameters) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : archive.tensors) {
    const bool known = std::ranges::count(parameters, name, &ParameterInfo::name) > 0;
    if (!known && !name.ends_with("num_batches_tracked")) names.push_back(name);
  }
  return names;
}

/// Sets all of the parameters or none.
void set_parameters(Network& network, const std::vector<ParameterInfo>& parameters,
                    const TensorArchive& archive, const fs::path& file) {
  for (const ParameterInfo& info : parameters) {
    if (find_not_finite(archive.tensors.at(info.name).to(DType::f32))) {
      fail(ErrorCode::invalid_data, "{}: {} holds NaN or an infinity", file.string(), info.name);
    }
  }
  for (const ParameterInfo& info : parameters)
    network.set_parameter(info.name, archive.tensors.at(info.name));
}

/// A line for each way in which the archive differs from the parameters; empty if it doesn't.
std::string differences(const std::vector<ParameterInfo>& parameters, TensorArchive archive) {
  std::vector<std::string> missing;
  std::vector<std::string> misshapen;
  const std::vector<std::string> unexpected = unexpected_in(archive, parameters);
  for (const ParameterInfo& parameter : parameters) {
    const auto entry = archive.tensors.extract(parameter.name);
    if (entry.empty()) {
      missing.push_back(parameter.name);
    } else if (const Tensor& found = entry.mapped(); !fits(found, parameter)) {
      misshapen.push_back(fmt::format("{} is {} {}, not floating-point {}", parameter.name,
                                      name_of(found.dtype()), to_string(found.shape()),
                                      to_string(parameter.shape)));
    }
  }
  const auto line = [](const char* title, const std::vector<std::string>& names) {
    return names.empty() ? "" : fmt::format("\n  {}: {}", title, list_names(names, 8));
  };
  return line("missing", missing) + line("unexpected", unexpected) +
         line("of another shape or type", misshapen);
}

}  // namespace

Tensor parameter_to_save(Network& network, const std::string& name) {
  Tensor values = network.parameter(name);
  if (find_not_finite(values)) {
    fail(ErrorCode::diverged, "{} holds NaN or an infinity, so nothing is written", name);
  }
  return values;
}

Network Network::load(const fs::path& folder, const Device& device, NetworkOptions options) {
  std::error_code ignored;
  if (!fs::is_directory(folder, ignored)) {
    fail(ErrorCode::invalid_data, "{} is not a folder; expected one with {} and {}",
         folder.string(), run_file::model, run_file::weights);
  }
  Network network(Model::load(folder), device, std::move(options));
  if (!network.parameters().empty()) network.load_weights(folder / run_file::weights);
  return network;
}

void Network::load_weights(const fs::path& file) {
  const TensorArchive archive = read_safetensors(file);
  const std::vector<ParameterInfo> expected = parameters();
  if (const std::string text = differences(expected, archive); !text.empty()) {
    fail(ErrorCode::invalid_data, "{} doesn't fit the model{}", file.string(), text);
  }
  set_parameters(*this, expected, archive, file);
}

WeightsMatch Network::load_matching_weights(const fs::path& file) {
  const TensorArchive archive = read_safetensors(file);
  const std::vector<ParameterInfo> expected = parameters();
  std::vector<std::string> fresh;
  const auto is_fresh = [&](const ParameterInfo& info) {
    return std::find(fresh.begin(), fresh.end(), layer_of(info)) != fresh.end();
  };
  for (const ParameterInfo& info : expected) {
    const auto found = archive.tensors.find(info.name);
    const bool matches = found != archive.tensors.end() && fits(found->second, info);
    if (!matches && !is_fresh(info)) fresh.push_back(layer_of(info));
  }
  if (!fresh.empty() && std::all_of(expected.begin(), expected.end(), is_fresh)) {
    fail(ErrorCode::invalid_data, "{} fits no layer of the model{}", file.string(),
         differences(expected, archive));
  }
  if (!expected.empty() && !is_fresh(expected.back())) fresh.push_back(layer_of(expected.back()));
  std::vector<ParameterInfo> loaded = expected;
  std::erase_if(loaded, is_fresh);
  set_parameters(*this, loaded, archive, file);
  return {std::move(fresh), unexpected_in(archive, expected)};
}

void Network::save_weights(const fs::path& file) {
  TensorArchive archive{.metadata = {{"format", "pt"}}};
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
  replace_file(folder / run_file::model, model().to_yaml());
}

}  // namespace convolt
