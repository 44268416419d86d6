#pragma once

#include <array>

#include "convolt/model.hpp"
#include "data/fingerprint.hpp"
#include "formats/safetensors.hpp"

namespace convolt {

/// What has to stay the same for a run to be resumed: the whole model file, and the data.
class RunIdentity {
 public:
  /// `model` must outlive this object.
  RunIdentity(const Model& model, const Dataset& data);

  void add_to(TensorArchive& checkpoint) const;

  /// A line for each way in which the checkpoint's run was different.
  std::vector<std::string> changes_from(const TensorArchive& checkpoint) const;

  /// From now on, checkpoints fit data whose files have other contents.
  void expect_mended_files() { compares_inputs_ = false; }

  /// Whether the model has a background of its own, which the checkpoint leaves open.
  bool chooses_background(const TensorArchive& checkpoint) const;

 private:
  bool compares_inputs_ = true;
  const Model& model_;
  std::string model_text_;
  std::array<Fingerprint, 3> splits_;
};

}  // namespace convolt
