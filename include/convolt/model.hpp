#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "convolt/recipe.hpp"
#include "convolt/types.hpp"

namespace convolt {

/// A network's description, without weights: what a model file says.
class CONVOLT_API Model {
 public:
  /// Reads a model file, or the model.yaml of a run folder.
  static Model load(const std::filesystem::path& path);

  /// Reads the text of a model file; errors call it `origin`.
  static Model parse(const std::string& text, const std::string& origin = "model");

  /// The shape of one example, or nothing if the model leaves it to the data.
  const Shape& input() const;
  const Normalization& normalization() const;
  const Recipe& recipe() const;

  /// A complete model file that reads back as this model.
  std::string to_yaml() const;
};

}  // namespace convolt
