#pragma once

#include "frontends/onnx/import/import.hpp"
#include "frontends/yaml/model_file.hpp"

// The key `base` of a model file, which stands for the graph and the weights of an ONNX file.

namespace convolt {

/// A relative path starts in `folder`.
ModelFile::Base load_base(const yaml::Node& key, const std::filesystem::path& folder);

/// Refuses the sections whose place the base takes.
void expect_no_layers(const yaml::Node& root);

/// `ModelFile::read`, with the base's own values for the keys that the file leaves out.
Model read_with_defaults(yaml::Node root, const std::string& origin, const ModelFile::Base& base);

/// The graph of an imported model, with the input and the head that the model asks for.
std::shared_ptr<const onnx::Imported> import_base(const Model& model);

}  // namespace convolt
