#pragma once

#include "ir/layer.hpp"

namespace convolt {

struct SoftmaxSettings {
  int64_t axis = 1;  ///< From 0 to the rank less 1.
  bool log = false;
};
CONVOLT_ATTRIBUTE(SoftmaxSettings, axis, log)

/// (x) -> y
extern const OpDef softmax_op;

/// (dy, y) -> dx
extern const OpDef softmax_grad_op;

/// The lines along one axis of a dense tensor, as they lie in memory.
struct Lines {
  int64_t count = 1;
  int64_t length = 1;
  int64_t stride = 1;

  static Lines of(const TensorType& type, int64_t axis);

  CONVOLT_HOST_DEVICE int64_t offset(int64_t line, int64_t i) const {
    return (line / stride * length + i) * stride + line % stride;
  }
};

/// For reference loops: the logarithm of the softmax along one line. Its two terms stay apart,
/// since beside a large value the second would be rounded away.
class LogSoftmax {
 public:
  LogSoftmax(std::span<const double> x, const Lines& lines, int64_t line);

  double operator()(double value) const { return value - largest_ - log_sum_; }

 private:
  double largest_;
  double log_sum_ = 0;
};

}  // namespace convolt
