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
  /// on this device, and is to fill `size`. The stream must be waited for before the next call.
  void send(Executor& executor, const Frame& frame, ImageSize size, const ImageFit& fit,
            void* plan);

 private:
  struct Geometry {
    ImageSize source;
    SourceBox box;
    ImageSize target;
    Interpolation interpolation;

    bool operator==(const Geometry&) const = default;
  };

  struct Filters {
    Geometry geometry;
    Filter across;
    Filter down;
  };

  /// Memory that only grows, since freeing any waits for the device.
  struct Room {
    Buffer memory;
    std::int64_t bytes = 0;

    std::byte* at_least(std::int64_t wanted, Backend& backend,
                        Buffer (Backend::*allocate)(std::size_t));
  };

  const Filters& filters_for(Executor& executor, const Geometry& geometry);
  void upload(Executor& executor, const FrameLayout& layout, const Filters& filters);

  std::optional<Filters> filters_;
  FramePlan plan_{};  ///< It points at the tables of those filters.
  Room tables_;
  Room pinned_;
  Room pixels_;
  std::unique_ptr<RowUploader> uploader_ = std::make_unique<RowUploader>();
};

}  // namespace convolt
