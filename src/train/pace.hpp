#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>

namespace convolt {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

/// How fast steps go. A look at the loss waits for the device and leaves it idle, so they go in
/// bursts of about a tenth of a second.
class Pace {
 public:
  std::int64_t burst() const { return burst_; }
  std::int64_t steps() const { return steps_; }
  double seconds() const { return seconds_; }
  double examples_per_second() const { return examples_ / seconds_; }

  void record(std::int64_t steps, std::int64_t batch, double seconds) {
    constexpr double wanted_seconds = 0.1;
    constexpr double most_growth = 8;
    steps_ += steps;
    examples_ += steps * batch;
    seconds_ += seconds;
    if (steps < burst_) return;
    const double growth = std::min(wanted_seconds / seconds, most_growth);
    burst_ = std::max<std::int64_t>(1, std::llround(static_cast<double>(steps) * growth));
  }

 private:
  std::int64_t burst_ = 1;
  std::int64_t steps_ = 0;
  std::int64_t examples_ = 0;
  double seconds_ = 0;
};

}  // namespace convolt
