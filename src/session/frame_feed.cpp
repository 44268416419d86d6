#include "session/frame_feed.hpp"

#include <algorithm>

#include "core/internals.hpp"
#include "data/fit.hpp"

namespace convolt {
namespace {

template <class T>
Buffer uploaded(Executor& executor, std::span<const T> values) {
  Buffer memory = executor.backend().allocate(values.size_bytes());
  executor.upload(memory.get(),
                  Tensor::view(values.data(), {std::ssize(std::as_bytes(values))}, DType::u8));
  return memory;
}

/// Whether a row can be copied in one piece, without much else.
bool has_compact_rows(const FrameLayout& layout) {
  return layout.span(1, layout.size.width).bytes <= 2 * layout.size.row_bytes();
}

}  // namespace

FrameFeed::Axis::Axis(Executor& executor, Filter made)
    : filter(std::move(made)),
      runs(uploaded(executor, filter.runs())),
      weights(uploaded(executor, filter.all_weights())) {}

FramePlan::Axis FrameFeed::Axis::plan(std::int64_t stride) const {
  return {stride, filter.size(), reinterpret_cast<const pixel::FilterRun*>(runs.get()),
          reinterpret_cast<const std::int32_t*>(weights.get())};
}

const FrameFeed::Filters& FrameFeed::filters_for(Executor& executor, const Geometry& geometry) {
  if (filters_ && filters_->geometry == geometry) return *filters_;
  const auto& [source, box, target, interpolation] = geometry;
  Axis across(executor, {source.width, box.left, box.right, target.width, interpolation});
  Axis down(executor, {source.height, box.top, box.bottom, target.height, interpolation});
  return filters_.emplace(Filters{geometry, std::move(across), std::move(down)});
}

/// Copies just the pixels that the filters read, and points the plan at the copy.
std::unique_ptr<RowUpload> FrameFeed::upload(Executor& executor, const FrameLayout& layout,
                                             const Filters& filters) {
  const std::int64_t rows = filters.down.filter.end() - filters.down.filter.begin();
  const FrameLayout::Span row =
      layout.span(1, filters.across.filter.end() - filters.across.filter.begin());
  const std::int64_t bytes = rows * row.bytes;
  if (capacity_ < bytes) {
    const std::int64_t capacity = std::max(bytes, capacity_ + capacity_ / 2);
    capacity_ = 0;
    pinned_ = executor.backend().allocate_pinned(capacity);
    pixels_ = executor.backend().allocate(capacity);
    capacity_ = capacity;
  }
  const RowUpload::Rows source{plan_.pixels + row.start, layout.row_stride, rows, row.bytes};
  plan_.pixels = reinterpret_cast<const std::uint8_t*>(pixels_.get()) - row.start;
  plan_.down.stride = row.bytes;
  return std::make_unique<RowUpload>(executor.stream(), source, pinned_.get(), pixels_.get());
}

std::unique_ptr<RowUpload> FrameFeed::send(Executor& executor, const Frame& frame, ImageSize size,
                                           const ImageFit& fit, void* plan) {
  const FrameLayout layout(frame);
  if (!frame.is_on_gpu() && !has_compact_rows(layout))
    return send(executor, frame_of(PackedFrame(frame).view()), size, fit, plan);
  const Filters& filters = filters_for(
      executor, {layout.size, shown_box(layout.size, size, fit.crop), size, fit.interpolation});
  plan_ = {.pixels = static_cast<const std::uint8_t*>(frame.data) +
                     filters.down.filter.begin() * layout.row_stride +
                     filters.across.filter.begin() * layout.pixel_stride,
           .across = filters.across.plan(layout.pixel_stride),
           .down = filters.down.plan(layout.row_stride),
           .channels = layout.size.channels};
  std::ranges::copy(layout.offsets, plan_.offsets);
  std::ranges::copy(fit.background, plan_.background);
  std::unique_ptr<RowUpload> pending;
  if (frame.is_on_gpu()) {
    executor.stream().wait_for(Internals::executor(*frame.stream).stream());
  } else {
    pending = upload(executor, layout, filters);
  }
  executor.stream().copy(plan, &plan_, sizeof plan_);
  return pending;
}

}  // namespace convolt
