#include "train/step_timing.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "session/network_state.hpp"

namespace convolt {

double median_ms(const std::function<double(int64_t)>& time, double seconds) {
  constexpr int rounds = 7;
  const auto per_step = [&](int64_t steps) { return time(steps) / static_cast<double>(steps); };
  const double rough = per_step(1) < 1e-3 ? per_step(16) : per_step(1);
  const auto steps = std::max<int64_t>(1, static_cast<int64_t>(seconds / rounds / (rough + 1e-9)));
  std::array<double, rounds> times{};
  for (double& result : times) result = per_step(steps);
  std::sort(times.begin(), times.end());
  return times[rounds / 2] * 1e3;
}

TrainingTimer::TrainingTimer(NetworkState& network, std::function<void(int64_t)> take_steps)
    : network_(network), take_steps_(std::move(take_steps)) {}

double TrainingTimer::time(int64_t steps) {
  const auto set_clean_run = [&](int32_t run) {
    network_.training.edit_state([&](StepState& state) { state.clean_run = run; });
  };
  for (;; --retakes_left_) {
    const int64_t before = network_.training.state().skipped_steps;
    set_clean_run(std::numeric_limits<int32_t>::min());
    const double seconds = network_.session.executor().stream().time([&] { take_steps_(steps); });
    set_clean_run(0);
    const int64_t skipped = network_.training.state().skipped_steps - before;
    if (skipped == 0 || retakes_left_ == 0) {
      skipped_steps_ += skipped;
      return seconds;
    }
  }
}

}  // namespace convolt
