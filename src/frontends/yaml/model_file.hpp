#pragma once

#include "convolt/model.hpp"
#include "frontends/yaml/syntax/node.hpp"

namespace convolt {

/// Between a Model and the tree of its file.
struct ModelFile {
  using Base = std::shared_ptr<const OnnxModel>;

  /// `base` is what the key of that name stands for, if the file has it.
  static Model read(const yaml::Node& root, const std::string& origin, Base base);

  /// `Model::parse`; but any `base` is `known`, unless that is null.
  static Model parse(const std::string& text, const std::string& origin, const Base& known);

  /// The model.yaml of a folder, which has its own copy of any base.
  static std::string stored_text(const Model& model);

  /// Writes that copy, if the model has a base.
  static void store_base(const Model& model, const std::filesystem::path& folder);

  /// Layers, blocks, `data` and `train` keep the places that they were read from.
  static yaml::Node write(const Model& model);
};

/// The value of a key, or a null node if there is none.
const yaml::Node& section(const yaml::Node& root, std::string_view name);

}  // namespace convolt
