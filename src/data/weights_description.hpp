#pragma once

#include "data/provenance.hpp"

namespace convolt {

/// What `weights_metadata` has written. Other programs' weights have none of it.
struct WeightsDescription {
  struct Preprocessing {
    Shape input;
    Normalization normalization;
    ImageFit fit;
  };

  struct TaskKeys {
    std::string name;
    TargetScale scale;
    std::optional<MaskValue> ignored;
    bool tile = false;
  };

  Provenance provenance;
  std::optional<TaskKeys> task;
  std::optional<Preprocessing> preprocessing;

  /// Throws `ErrorCode::invalid_data` if it is damaged.
  static WeightsDescription read(const TensorArchive::Metadata& metadata);
};

}  // namespace convolt
