#include "session/frame_feed.hpp"

#include <algorithm>
#include <utility>

#include "core/internals.hpp"
#include "data/fit.hpp"

namespace convolt {
namespace {

/// Whether a row can be copied in one piece, without much else.
bool has_compact_rows(const FrameLayout& layout) {
  return layout.span(1, layout.size.width).bytes <= 2 * layout.size.row_bytes();
}

}  // namespace

std::byte* FrameFeed::Room::at_least(std::int64_t wanted, Backend& backend,
                                     Buffer (Backend::*allocate)(std::size_t)) {
  if (bytes < wanted) {
    const std::int64_t grown = std::max(wanted, bytes + bytes / 2);
    memory = (backend.*allocate)(grown);
    bytes = grown;
  }
  return memory.get();
}

const FrameFeed::Filters& FrameFeed::filters_for(Executor& executor, const Geometry& geometry) {
  if (filters_ && filters_->geometry == geometry) return *filters_;
  filters_.reset();
  const auto& [source, box, target, interpolation] = geometry;
  Filters made{geometry,
               {source.width, box.left, box.right, target.width, interpolation},
               {source.height, box.top, box.bottom, target.height, interpolation}};
  const auto bytes_of = [](const Filter& filter) {
    return filter.runs().size_bytes() + filter.all_weights().size_bytes();
  };
  std::byte* next =
      tables_.at_least(static_cast<std::int64_t>(bytes_of(made.across) + bytes_of(made.down)),
                       executor.backend(), &Backend::allocate);
  const auto uploaded = [&]<class T>(std::span<const T> table) {
    executor.stream().copy(next, table.data(), table.size_bytes());
    return reinterpret_cast<const T*>(std::exchange(next, next + table.size_bytes()));
  };
  // The runs come first, as they need the larger alignment.
  plan_.across = {0, made.across.size(), uploaded(made.across.runs())};
  plan_.down = {0, made.down.size(), uploaded(made.down.runs())};
  plan_.across.weights = uploaded(made.across.all_weights());
  plan_.down.weights = uploaded(made.down.all_weights());
  return filters_.emplace(std::move(made));
}

/// Copies just the pixels that the filters read, and points the plan at the copy.
void FrameFeed::upload(Executor& executor, const FrameLayout& layout, const Filters& filters) {
  const std::int64_t rows = filters.down.end() - filters.down.begin();
  const FrameLayout::Span row = layout.span(1, filters.across.end() - filters.across.begin());
  Backend& backend = executor.backend();
  std::byte* pinned = pinned_.at_least(rows * row.bytes, backend, &Backend::allocate_pinned);
  std::byte* pixels = pixels_.at_least(rows * row.bytes, backend, &Backend::allocate);
  uploader_->upload(executor.stream(),
                    {plan_.pixels + row.start, layout.row_stride, rows, row.bytes}, pinned, pixels);
  plan_.pixels = reinterpret_cast<const std::uint8_t*>(pixels) - row.start;
  plan_.down.stride = row.bytes;
}

void FrameFeed::send(Executor& executor, const Frame& frame, ImageSize size, const ImageFit& fit,
                     void* plan) {
  const FrameLayout layout(frame);
  if (!frame.is_on_gpu() && !has_compact_rows(layout))
    return send(executor, frame_of(PackedFrame(frame).view()), size, fit, plan);
  const Filters& filters = filters_for(
      executor, {layout.size, shown_box(layout.size, size, fit.crop), size, fit.interpolation});
  plan_.pixels = static_cast<const std::uint8_t*>(frame.data) +
                 filters.down.begin() * layout.row_stride +
                 filters.across.begin() * layout.pixel_stride;
  plan_.across.stride = layout.pixel_stride;
  plan_.down.stride = layout.row_stride;
  plan_.channels = layout.size.channels;
  std::ranges::copy(layout.offsets, plan_.offsets);
  std::ranges::copy(fit.background, plan_.background);
  if (frame.is_on_gpu()) {
    executor.stream().wait_for(Internals::executor(*frame.stream).stream());
  } else {
    upload(executor, layout, filters);
  }
  executor.stream().copy(plan, &plan_, sizeof plan_);
}

}  // namespace convolt
