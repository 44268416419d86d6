#pragma once

#include <vector>

#include "convolt/tensor.hpp"

namespace convolt {

struct Labels {
  std::vector<int> values;
  int class_count = 0;  ///< Known only for one-hot rows.
};

/// Reads whole numbers of any type, N or N×1, or N one-hot rows. Throws
/// `ErrorCode::invalid_data` with the index of a label that is neither.
Labels to_labels(const Tensor& array);

}  // namespace convolt
