#pragma once

#include "frontends/onnx/import/import.hpp"
#include "frontends/yaml/model_file.hpp"

// The key `base` of a model file, which stands for the graph and the weights of another model.

namespace convolt {

/// The model that `key` names, with a run's weights. That is at `path`, or if nothing is there, a
/// shipped model or one on the hub.
Model load_base(const yaml::Node& key, const std::filesystem::path& beside_file,
                const ProgressCallback& on_download = {});

/// Reads a file that has the key. A relative path starts beside `origin`.
Model read_on_base(yaml::Node root, const std::string& origin);

/// Refuses the sections whose place the base takes.
void expect_no_layers(const yaml::Node& root);

/// `ModelFile::read`, with an ONNX file's own values for the keys that the file leaves out.
Model read_with_defaults(yaml::Node root, const std::string& origin, const ModelFile::Base& base);

/// Whether the keys in `root` show that the graph classifies photos, and not digits, signals or
/// arrays, which a flip or a shift might spoil.
bool classifies_photos(const OnnxModel& base, const yaml::Node& root);

/// The graph of an imported model, with the input and the head that the model asks for.
std::shared_ptr<const onnx::Imported> import_base(const Model& model);

}  // namespace convolt
