#pragma once

#include <set>

#include "formats/safetensors.hpp"
#include "ir/module.hpp"

namespace convolt {

/// A file of weights that a model brings for its layers.
class Pretrained {
 public:
  /// Reads all of it. Refuses values that aren't finite. It was trained on this `input`.
  Pretrained(const std::filesystem::path& file, Shape input);

  const std::filesystem::path& file() const { return file_; }
  const TensorArchive& archive() const { return archive_; }

  /// Those with these names, for a model that has further layers, which start untrained.
  Pretrained part(const std::set<std::string>& names) const;

  /// Makes them the starting values of the Module's parameters. The head's start at 0 if it
  /// `resets_head`, or has another number of outputs. Colour filters are summed for a grey input,
  /// and a position embedding is resized for other images. Throws if anything else doesn't fit.
  void attach(Module& module, bool resets_head) const;

 private:
  std::filesystem::path file_;
  Shape input_;
  TensorArchive archive_;
  bool is_part_ = false;
};

/// A grey image gives these filters, of this shape, what its copy in all three colours gives the
/// `colour` ones.
Tensor summed_over_colours(const Tensor& colour, const Shape& shape);

}  // namespace convolt
