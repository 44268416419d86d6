#pragma once

#include "convolt/dataset.hpp"

namespace convolt {

/// Gives single examples, streamed or not, to any number of threads. `examples` must outlive it.
class ExampleReader {
 public:
  /// Throws `ErrorCode::invalid_argument` unless there is an input for each label.
  explicit ExampleReader(const Examples& examples);

  std::int64_t row_bytes() const { return row_bytes_; }

  /// Throws `ErrorCode::invalid_data`, naming the file, if it can't be read.
  void read(std::int64_t index, void* target) const;

 private:
  const Examples& examples_;
  const Tensor& inputs_;
  std::int64_t row_bytes_ = 0;
};

}  // namespace convolt
