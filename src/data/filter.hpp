#pragma once

#include <span>
#include <vector>

#include "convolt/preprocessing.hpp"
#include "ops/input/pixels.hpp"

namespace convolt {

/// Resizes one axis of an image, as Pillow does: for each target pixel, it has the weights of a run
/// of source pixels.
class Filter {
 public:
  /// The target shows the source between `from` and `to`.
  Filter(int source_size, float from, float to, int target_size, Interpolation interpolation);

  int size() const { return static_cast<int>(runs_.size()); }

  /// The source pixels that are read at all.
  int begin() const { return runs_.front().first; }
  int end() const { return runs_.back().first + runs_.back().count; }

  /// Where the run of target pixel `i` starts, counted from `begin`.
  int offset(int i) const { return runs_[i].first - begin(); }

  std::span<const std::int32_t> weights(int i) const {
    return all_weights().subspan(runs_[i].weights, runs_[i].count);
  }

  std::span<const pixel::FilterRun> runs() const { return runs_; }
  std::span<const std::int32_t> all_weights() const { return weights_; }

 private:
  void add_run(double centre, double stretch, int source_size);

  bool is_cubic_;
  std::vector<pixel::FilterRun> runs_;
  std::vector<std::int32_t> weights_;
};

}  // namespace convolt
