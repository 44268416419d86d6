#pragma once

#include <cstdint>
#include <functional>

namespace convolt {

struct NetworkState;

/// The time of one step: the median of seven rounds that share `seconds`. `time(n)` takes n steps
/// and returns their seconds.
double median_ms(const std::function<double(std::int64_t)>& time, double seconds);

/// Times rounds of training steps. A step that overflows does less work, and gradients can grow at
/// any time, so a round with such a step is taken again at the lower loss scale that it leaves.
class TrainingTimer {
 public:
  /// `take_steps(n)` enqueues n steps of `network`.
  TrainingTimer(NetworkState& network, std::function<void(std::int64_t)> take_steps);

  /// In seconds. The loss scale doesn't grow meanwhile, or overflows would never end.
  double time(std::int64_t steps);

  /// Those in the rounds that were kept, once the retakes were used up.
  std::int64_t skipped_steps() const { return skipped_steps_; }

 private:
  NetworkState& network_;
  std::function<void(std::int64_t)> take_steps_;
  int retakes_left_ = 16;  // Enough to halve the default scale down to 1.
  std::int64_t skipped_steps_ = 0;
};

}  // namespace convolt
