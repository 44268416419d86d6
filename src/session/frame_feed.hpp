#pragma once

#include <optional>

#include "data/filter.hpp"
#include "data/frame.hpp"
#include "data/resize.hpp"
#include "ops/input/fit_frame.hpp"
#include "runtime/executor.hpp"
#include "session/row_upload.hpp"

namespace convolt {

/// Brings frames to a device for `fit_frame_op`. It keeps the memory that they pass through, and
/// the filters for the last size of frame.
class FrameFeed {
 public:
  /// Enqueues the copies that write the plan for a frame to `plan`. The frame lies on the host or
  /// on this device, and is to fill `size`. The stream must be waited for before the next call,
  /// and the result is best kept until then.
  std::unique_ptr<RowUpload> send(Executor& executor, const Frame& frame, ImageSize size,
                                  const ImageFit& fit, void* plan);

 private:
  struct Geometry {
    ImageSize source;
    SourceBox box;
    ImageSize target;
    Interpolation interpolation;

    bool operator==(const Geometry&) const = default;
  };

  /// A filter, with its tables on the device.
  struct Axis {
    Axis(Executor& executor, Filter made);

    FramePlan::Axis plan(std::int64_t stride) const;

    Filter filter;
    Buffer runs;
    Buffer weights;
  };

  struct Filters {
    Geometry geometry;
    Axis across;
    Axis down;
  };

  const Filters& filters_for(Executor& executor, const Geometry& geometry);
  std::unique_ptr<RowUpload> upload(Executor& executor, const FrameLayout& layout,
                                    const Filters& filters);

  std::optional<Filters> filters_;
  FramePlan plan_{};
  Buffer pinned_;
  Buffer pixels_;  ///< On the device, and as large as `pinned_`.
  std::int64_t capacity_ = 0;
};

}  // namespace convolt
