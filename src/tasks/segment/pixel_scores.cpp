#include "tasks/segment/pixel_scores.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "data/fit.hpp"

namespace convolt {
namespace {

/// The two places of a line that a pixel lies between.
struct Neighbours {
  int64_t low;
  int64_t high;
  float share;  ///< Of the higher.

  static Neighbours of(int place, int64_t from, int to) {
    const double position = std::max((place + 0.5) * static_cast<double>(from) / to - 0.5, 0.0);
    const auto low = static_cast<int64_t>(position);
    return {low, std::min(low + 1, from - 1), static_cast<float>(position - low)};
  }

  float mix(float first, float second) const { return (1 - share) * first + share * second; }

  /// An infinite neighbour without a share doesn't count.
  float blend(float first, float second) const { return share == 0 ? first : mix(first, second); }
};

/// For x up to 0, to seven digits. Unlike the C library's, it can run on vectors.
float exp_of_negative(float x) {
  constexpr float rounder =
      0x1.8p23F;  // Adding it leaves the nearest whole number in the low bits.
  const float power = x * std::numbers::log2e_v<float> + rounder;
  const float r = x - (power - rounder) * 0.693359375F + (power - rounder) * 2.12194440e-4F;
  const float series =
      1 + r * (1 + r * (0.5F + r * (1 / 6.F + r * (1 / 24.F + r * (1 / 120.F + r * (1 / 720.F))))));
  const float result = series * std::bit_cast<float>((std::bit_cast<uint32_t>(power) + 127) << 23);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(result) & (x < -87 ? 0 : ~0U));
}

/// How tiles cover one axis of an image.
class TileAxis {
 public:
  TileAxis(int size, int tile) : size_(size), tile_(tile) {
    // Pools and strides see a pixel alike in all tiles that start a multiple of theirs apart.
    const int grain = std::min(32, static_cast<int>(std::bit_floor(std::max(tile / 4U, 1U))));
    step_ = std::max(grain, (tile - tile / 4) / grain * grain);
    for (int start = 0; start + tile < size; start += step_) starts_.push_back(start);
    starts_.push_back(std::max(size - tile, 0));
  }

  int step() const { return step_; }

  /// Those of the tiles that count for a pixel from `first` to before `end`.
  std::vector<int> starts_over(int first, int end) const {
    std::vector<int> starts = starts_;
    std::erase_if(starts, [&](int start) { return start >= end || start + tile_ <= first; });
    return starts;
  }

  /// From a tile's edge inward, it is 0 for a quarter of the overlap, and then rises for a half.
  float weight(int start, int place) const {
    const auto overlap = static_cast<float>(tile_ - step_);
    const auto rise = [&](int distance) {
      return overlap == 0 ? 1
                          : std::clamp((distance + 0.5F - overlap / 4) / (overlap / 2), 0.0F, 1.0F);
    };
    return (start == 0 ? 1 : rise(place)) * (start + tile_ >= size_ ? 1 : rise(tile_ - 1 - place));
  }

 private:
  int size_;
  int tile_;
  int step_;
  std::vector<int> starts_;
};

/// Works through an image in blocks of a bounded size. A tile that reaches into two runs for each.
class Tiler {
 public:
  Tiler(ImageView image, const Shape& input, const ImageFit& fit, int64_t classes,
        const Forward& forward)
      : image_(image),
        tile_(image_size_of(input, image.size.sample_bytes)),
        fit_(fit),
        classes_(classes),
        forward_(forward),
        across_(image.size.width, tile_.width),
        down_(image.size.height, tile_.height) {}

  void run(const VisitScores& visit) {
    constexpr double most_scores = 1 << 24;
    const int steps = static_cast<int>(
        std::max(2.0, std::sqrt(most_scores / (classes_ + 1) / across_.step() / down_.step())));
    const ImageSize size = image_.size;
    for (int top = 0; top < size.height; top += steps * down_.step()) {
      for (int left = 0; left < size.width; left += steps * across_.step()) {
        block_ = {left, top, std::min(steps * across_.step(), size.width - left),
                  std::min(steps * down_.step(), size.height - top)};
        fill_block();
        for (int y = 0; y < block_.height; ++y) visit(left, top + y, block_.width, mean_row(y));
      }
    }
  }

 private:
  /// Each class's weighted sum, and then the sum of the weights.
  float* row(int64_t y) { return &sums_[y * (classes_ + 1) * block_.width]; }

  const float* mean_row(int y) {
    float* scores = row(y);
    const float* weights = scores + classes_ * block_.width;
    for (int64_t c = 0; c < classes_; ++c) {
      for (int x = 0; x < block_.width; ++x) scores[c * block_.width + x] /= weights[x];
    }
    return scores;
  }

  void fill_block() {
    constexpr int64_t usual_batch = 4;
    sums_.assign((classes_ + 1) * block_.width * block_.height, 0);
    std::vector<PixelRect> tiles;
    for (const int top : down_.starts_over(block_.top, block_.top + block_.height)) {
      for (const int left : across_.starts_over(block_.left, block_.left + block_.width))
        tiles.push_back({left, top, tile_.width, tile_.height});
    }
    for (std::span<const PixelRect> rest = tiles; !rest.empty();) {
      const int64_t count = std::ssize(rest) >= usual_batch ? usual_batch : 1;
      Tensor batch = make_image_batch(count, tile_);
      for (int64_t i = 0; i < count; ++i)
        fit_part(cut_tile(image_, rest[i]).view(), tile_, fit_, batch.rows(i, 1).data());
      const Tensor scores = forward_(batch)[0];
      for (int64_t i = 0; i < count; ++i) add(rest[i], scores.rows(i, 1));
      rest = rest.subspan(count);
    }
  }

  void add(const PixelRect& tile, const Tensor& scores) {
    const int first = std::max(block_.left - tile.left, 0);
    const int end = std::min(block_.left + block_.width - tile.left, tile.width);
    std::vector<float> weights(tile.width);
    for (int x = first; x < end; ++x) weights[x] = across_.weight(tile.left, x);
    stretch_scores(scores, tile.width, tile.height, [&](int, int y, int, const float* values) {
      const int own = tile.top + y - block_.top;
      const float weight = down_.weight(tile.top, y);
      if (own < 0 || own >= block_.height || weight == 0) return;
      for (int64_t c = 0; c <= classes_; ++c) {
        float* sums = row(own) + c * block_.width;
        for (int x = first; x < end; ++x) {
          sums[tile.left - block_.left + x] +=
              weight * weights[x] * (c < classes_ ? values[c * tile.width + x] : 1);
        }
      }
    });
  }

  const ImageView image_;
  const ImageSize tile_;
  const ImageFit& fit_;
  const int64_t classes_;
  const Forward& forward_;
  const TileAxis across_;
  const TileAxis down_;
  PixelRect block_;
  std::vector<float> sums_;
};

}  // namespace

void stretch_scores(const Tensor& scores, int width, int height, const VisitScores& visit) {
  const int64_t classes = scores.shape()[1];
  const int64_t own_width = scores.shape().back();
  const int64_t own_height = scores.size() / classes / own_width;
  std::vector<Neighbours> columns;
  columns.reserve(width);
  for (int x = 0; x < width; ++x) columns.push_back(Neighbours::of(x, own_width, width));
  std::vector<float> line(own_width);
  std::vector<float> row(classes * width);
  for (int y = 0; y < height; ++y) {
    const Neighbours rows = Neighbours::of(y, own_height, height);
    for (int64_t c = 0; c < classes; ++c) {
      const float* above = &scores.values()[(c * own_height + rows.low) * own_width];
      const float* below = above + (rows.high - rows.low) * own_width;
      float* result = &row[c * width];
      float* blended = own_width == width ? result : line.data();
      if (rows.share == 0) {
        std::copy_n(above, own_width, blended);
      } else {
#pragma omp simd
        for (int64_t x = 0; x < own_width; ++x) blended[x] = rows.mix(above[x], below[x]);
      }
      for (int x = 0; own_width != width && x < width; ++x)
        result[x] = columns[x].blend(line[columns[x].low], line[columns[x].high]);
    }
    visit(0, y, width, row.data());
  }
}

void scores_in_tiles(ImageView image, const Shape& input, const ImageFit& fit, int64_t classes,
                     const Forward& forward, const VisitScores& visit) {
  Tiler(image, input, fit, classes, forward).run(visit);
}

void pick_classes(int64_t classes, int count, const float* scores, std::vector<float>& best,
                  std::int32_t* picked) {
  best.assign(scores, scores + count);
  std::fill_n(picked, count, 0);
  for (std::int32_t c = 1; c < classes; ++c) {
    const float* own = scores + int64_t{c} * count;
    float* highest = best.data();
#pragma omp simd
    for (int x = 0; x < count; ++x) {
      const float score = own[x];
      const float before = highest[x];
      const std::int32_t leader = picked[x];
      picked[x] = std::max(leader, c & -static_cast<std::int32_t>(score > before));
      highest[x] = std::max(before, score);
    }
  }
}

void sum_exponentials(int64_t classes, const float* scores, const std::vector<float>& best,
                      std::vector<float>& sums) {
  const std::size_t count = best.size();
  sums.assign(count, 0);
  const float* highest = best.data();
  float* totals = sums.data();
  for (int64_t c = 0; c < classes; ++c, scores += count) {
#pragma omp simd
    for (std::size_t x = 0; x < count; ++x) totals[x] += exp_of_negative(scores[x] - highest[x]);
  }
}

}  // namespace convolt
