#pragma once

#include <cstring>
#include <type_traits>

#include "ir/problem.hpp"
#include "ops/input/pixels.hpp"

namespace convolt {

/// (a `FramePlan`) -> one image of up to four channels, u8 or u16, channels last. It has the bits
/// of `fit_image`. The frame's size is no part of the problem, so one program serves all frames.
extern const OpDef fit_frame_op;

/// Where a frame lies in a device's memory, and how it is to be resized.
struct FramePlan {
  struct Axis {
    int64_t stride;  ///< In bytes.
    int size;        ///< Of the part of the result that the frame fills. The rest is black.
    const pixel::FilterRun* runs;
    const int32_t* weights;
  };

  const uint8_t* pixels;  ///< The first one that the filters read.
  Axis across;
  Axis down;
  int channels;
  int64_t offsets[4];  ///< Of a pixel's samples, with red first.
  uint8_t background[3];
};

/// A job, as items.hpp describes, whose item is a pixel of the result. It filters each row that it
/// needs by itself, and so needs no memory that would grow with the frame.
template <class Sample>
class FitFrame {
 public:
  FitFrame(const Problem& problem, Layout)
      : count(problem.output().extents().positions),
        channels_(static_cast<int>(problem.output().shape[1])),
        width_(problem.output().shape[3]) {}

  void bind(const auto& launch) {
    plan_ = launch.template input<FramePlan>();
    image_ = launch.template output<Sample>();
  }

  int64_t count;

  CONVOLT_HOST_DEVICE void operator()(int64_t item) const {
    const FramePlan plan = *plan_;
    const int64_t x = item % width_;
    const int64_t y = item / width_;
    const bool is_filled = x < plan.across.size && y < plan.down.size;
    const Pixel result = !is_filled ? Pixel{} : blend(plan.down, y, plan.pixels, [&](auto* row) {
      return blend(plan.across, x, row, [&](auto* at) { return read(plan, at); });
    });
    for (int c = 0; c < most_channels; ++c) {
      if (c < channels_) image_[item * channels_ + c] = static_cast<Sample>(result.samples[c]);
    }
  }

 private:
  static constexpr int most_channels = 4;
  using Sum = std::conditional_t<sizeof(Sample) == 1, int32_t, int64_t>;

  struct Pixel {
    uint32_t samples[most_channels];
  };

  template <class Read>
  CONVOLT_HOST_DEVICE static Pixel blend(const FramePlan::Axis& axis, int64_t place,
                                         const uint8_t* start, const Read& read) {
    const pixel::FilterRun run = axis.runs[place];
    start += (run.first - axis.runs[0].first) * axis.stride;
    Sum sums[most_channels];
    for (Sum& sum : sums) sum = pixel::one_half;
    for (int tap = 0; tap < run.count; ++tap) {
      const Sum weight = axis.weights[run.weights + tap];
      const Pixel source = read(start + tap * axis.stride);
      for (int c = 0; c < most_channels; ++c)
        sums[c] += weight * static_cast<Sum>(source.samples[c]);
    }
    Pixel result;
    for (int c = 0; c < most_channels; ++c) result.samples[c] = pixel::from_sum<Sample>(sums[c]);
    return result;
  }

  /// In the result's channels.
  CONVOLT_HOST_DEVICE Pixel read(const FramePlan& plan, const uint8_t* at) const {
    Pixel result{};
    uint32_t* const own = result.samples;
    for (int c = 0; c < most_channels; ++c) {
      Sample sample = 0;
      if (c < plan.channels) memcpy(&sample, at + plan.offsets[c], sizeof sample);
      own[c] = sample;
    }
    if (plan.channels == channels_) return result;
    if (plan.channels < 3) {
      own[3] = own[1];
      own[1] = own[2] = own[0];
    }
    for (int c = 0; c < 3; ++c) {
      if (plan.channels % 2 == 0) own[c] = pixel::over<Sample>(own[c], own[3], plan.background[c]);
    }
    if (channels_ == 1) own[0] = pixel::luma(own[0], own[1], own[2]);
    return result;
  }

  int channels_;
  int64_t width_;
  const FramePlan* plan_ = nullptr;
  Sample* image_ = nullptr;
};

}  // namespace convolt
