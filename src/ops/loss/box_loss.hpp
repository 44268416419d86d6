#pragma once

#include "ops/nn/detect.hpp"
#include "ops/optim/step_state.hpp"

// A detector's loss. As in TOOD (Feng and others, 2021), each true box picks the few points whose
// score and box fit it best already. Such a point learns that box, and as its class's score the
// quality of its fit, as in Generalized Focal Loss (Li and others, 2020). All other scores learn 0.
// The operators are jobs, as items.hpp describes, and have `PyramidSettings`.

namespace convolt {

/// (logits, box rows) -> the `Picks` of each row.
extern const OpDef pick_points_op;

/// (box rows, picks) -> each point's row or -1, and its target score. Both are N × 1 × points.
extern const OpDef match_points_op;

/// Each point's loss is its classes' binary cross-entropy and, weighted by its target score, its
/// box's generalised IoU (Rezatofighi and others, 2019) and the L1 distance of its box's logits.
extern const OpDef box_loss_op;

struct BoxLoss {
  enum Input {
    logits,
    boxes,
    owners,
    targets,
    mean_weight,  ///< One value, which the losses are divided by.
    state,
  };
  enum Output { losses, dlogits };  // Scoring leaves out `dlogits`, `mean_weight` and `state`.

  static constexpr float iou_weight = 5;
  static constexpr float l1_weight = 0.25;
};

/// A box's points, the best first. A fit of 0 marks an unused place.
struct Picks {
  static constexpr int most = 10;

  struct Pick {
    float point;
    float fit;
    float iou;
  };

  CONVOLT_HOST_DEVICE void offer(Pick pick) {
    int place = most;
    for (; place > 0 && picks[place - 1].fit < pick.fit; --place) {
      if (place < most) picks[place] = picks[place - 1];
    }
    if (place < most) picks[place] = pick;
  }

  Pick picks[most];
};

/// Where the points lie that may learn a box: in it, or near one that is too small to have any.
CONVOLT_HOST_DEVICE inline Rect catchment(const Rect& box, const Pyramid& pyramid) {
  const float least = 1.5F * pyramid.finest_stride;
  const float x = box.x1 - box.x0 < least ? (least - (box.x1 - box.x0)) / 2 : 0;
  const float y = box.y1 - box.y0 < least ? (least - (box.y1 - box.y0)) / 2 : 0;
  return {box.x0 - x, box.y0 - y, box.x1 + x, box.y1 + y};
}

/// The logits of a batch.
template <class T>
struct BoxLogits {
  const T* values;
  Extents e;

  CONVOLT_HOST_DEVICE float at(int64_t n, int64_t channel, int point) const {
    return static_cast<float>(values[e.offset(n, channel, point)]);
  }

  /// In strides.
  CONVOLT_HOST_DEVICE float distance(int64_t n, int side, int point) const {
    const float logit = at(n, side, point);
    return box_coding::reach *
               expf(logit > box_coding::most_logit ? box_coding::most_logit : logit) -
           box_coding::overhang;
  }
};

/// An item is a row.
template <class T>
class PickPoints {
 public:
  PickPoints(const Problem& problem, Layout layout)
      : count(problem.input(1).size() / BoxRow::floats),
        pyramid_(problem.attrs.get<PyramidSettings>()),
        logits_{nullptr, problem.input().with(layout).extents()} {}

  void bind(const auto& launch) {
    logits_.values = launch.template input<T>(0);
    boxes_ = launch.template input<BoxRow>(1);
    picks_ = launch.template output<Picks>();
  }

  int64_t count;

  CONVOLT_HOST_DEVICE void operator()(int64_t item) const {
    const BoxRow& box = boxes_[item];
    const Rect area = catchment(box.rect, pyramid_);
    Picks best{};
    for (int i = 0; box.label >= 0 && box.crowd == 0 && i < pyramid_.count; ++i) {
      const Pyramid::Level& level = pyramid_.levels[i];
      const int end_row = place_of(area.y1 / level.stride_y + 1, level.height);
      const int end_column = place_of(area.x1 / level.stride + 1, level.width);
      for (int row = place_of(area.y0 / level.stride_y, level.height); row < end_row; ++row) {
        for (int column = place_of(area.x0 / level.stride, level.width); column < end_column;
             ++column) {
          const GridPoint at = level.point(column, row);
          if (!area.contains(at.x, at.y)) continue;
          best.offer(rate(item / (count / logits_.e.batch),
                          level.first + row * level.width + column, at, box));
        }
      }
    }
    picks_[item] = best;
  }

 private:
  CONVOLT_HOST_DEVICE static int place_of(float position, int size) {
    return static_cast<int>(fminf(fmaxf(position, 0), static_cast<float>(size)));
  }

  /// The fit is the root of the score, times the sixth power of the IoU.
  CONVOLT_HOST_DEVICE Picks::Pick rate(int64_t n, int point, GridPoint at,
                                       const BoxRow& box) const {
    const auto length = [&](int side) { return at.stride * logits_.distance(n, side, point); };
    const float iou =
        box.rect.iou({at.x - length(0), at.y - length(1), at.x + length(2), at.y + length(3)});
    const float logit = logits_.at(n, box_coding::sides + static_cast<int>(box.label), point);
    const float score = 1 / (1 + expf(-(logit + box_coding::prior)));
    const float cube = (iou + 0.01F) * (iou + 0.01F) * (iou + 0.01F);
    return {static_cast<float>(point), sqrtf(score + 1e-9F) * cube * cube, iou};
  }

  Pyramid pyramid_;
  BoxLogits<T> logits_;
  const BoxRow* boxes_ = nullptr;
  Picks* picks_ = nullptr;
};

/// An item is a point. Of several boxes that have picked it, it takes the one that it overlaps
/// most. Without any, it takes a crowd that it lies in, with a target of 0.
class MatchPoints {
 public:
  MatchPoints(const Problem& problem, Layout)
      : count(problem.output().size()),
        pyramid_(problem.attrs.get<PyramidSettings>()),
        rows_(problem.input().shape[1] / BoxRow::floats) {}

  void bind(const auto& launch) {
    boxes_ = launch.template input<BoxRow>(0);
    picks_ = launch.template input<Picks>(1);
    owners_ = launch.template output<float>(0);
    targets_ = launch.template output<float>(1);
  }

  int64_t count;

  CONVOLT_HOST_DEVICE void operator()(int64_t item) const {
    const int64_t first = item / pyramid_.points * rows_;
    const auto point = static_cast<int>(item % pyramid_.points);
    const GridPoint at = pyramid_.point(point);
    int owner = -1;
    float iou = -1;
    float target = 0;
    for (int row = 0; row < rows_; ++row) {
      const BoxRow& box = boxes_[first + row];
      if (box.label < 0 || !catchment(box.rect, pyramid_).contains(at.x, at.y)) continue;
      if (box.crowd != 0 && owner < 0) owner = row;
      const Picks::Pick* picks = picks_[first + row].picks;
      const Picks::Pick* own = nullptr;
      float quality = 0.1F;  // A box that no point overlaps yet is learnt too.
      for (int i = 0; i < Picks::most && picks[i].fit > 0; ++i) {
        quality = picks[i].iou > quality ? picks[i].iou : quality;
        if (static_cast<int>(picks[i].point) == point) own = &picks[i];
      }
      if (own == nullptr || own->iou <= iou) continue;
      owner = row;
      iou = own->iou;
      target = quality * own->fit / picks[0].fit;
    }
    owners_[item] = static_cast<float>(owner);
    targets_[item] = target;
  }

 private:
  Pyramid pyramid_;
  int64_t rows_;
  const BoxRow* boxes_ = nullptr;
  const Picks* picks_ = nullptr;
  float* owners_ = nullptr;
  float* targets_ = nullptr;
};

/// An item is a point.
template <class T>
class PointLosses {
 public:
  PointLosses(const Problem& problem, Layout layout)
      : count(problem.output().size()),
        pyramid_(problem.attrs.get<PyramidSettings>()),
        logits_{nullptr, problem.input().with(layout).extents()},
        rows_(problem.input(BoxLoss::boxes).shape[1] / BoxRow::floats) {}

  void bind(const auto& launch) {
    logits_.values = launch.template input<T>(BoxLoss::logits);
    boxes_ = launch.template input<BoxRow>(BoxLoss::boxes);
    owners_ = launch.template input<float>(BoxLoss::owners);
    targets_ = launch.template input<float>(BoxLoss::targets);
    mean_weight_ = launch.template input<float>(BoxLoss::mean_weight);
    state_ = launch.template input<StepState>(BoxLoss::state);
    losses_ = launch.template output<float>(BoxLoss::losses);
    dlogits_ = launch.template output<T>(BoxLoss::dlogits);
  }

  int64_t count;

  CONVOLT_HOST_DEVICE void operator()(int64_t item) const {
    const Extents& e = logits_.e;
    const int64_t n = item / pyramid_.points;
    const auto point = static_cast<int>(item % pyramid_.points);
    const auto owner = static_cast<int>(owners_[item]);
    const BoxRow box = owner >= 0 ? boxes_[n * rows_ + owner] : BoxRow{{}, -1, 0};
    const float target = targets_[item];
    const float mean_weight = dlogits_ == nullptr ? 1 : *mean_weight_;
    const float scale =
        dlogits_ == nullptr ? 0 : state_->loss_scale / (mean_weight * static_cast<float>(e.batch));
    const auto write_slope = [&](int64_t channel, float scaled) {
      if (dlogits_ != nullptr) dlogits_[e.offset(n, channel, point)] = static_cast<T>(scaled);
    };

    float slopes[box_coding::sides] = {0, 0, 0, 0};
    float loss = target > 0 ? target * box_loss(n, point, box.rect, slopes) : 0;
    for (int side = 0; side < box_coding::sides; ++side)
      write_slope(side, scale * target * slopes[side]);
    for (int64_t channel = box_coding::sides; channel < e.channels; ++channel) {
      const bool is_own = static_cast<int>(box.label) == channel - box_coding::sides;
      const float weight = is_own && box.crowd != 0 ? 0 : 1;
      const float wanted = is_own ? target : 0;
      const float logit = logits_.at(n, channel, point) + box_coding::prior;
      const float small = expf(-fabsf(logit));
      loss += weight * (log1pf(small) + ((logit > 0 ? 1 : 0) - wanted) * logit);
      const float score = (logit > 0 ? 1 : small) / (1 + small);
      write_slope(channel, scale * weight * (score - wanted));
    }
    losses_[item] = loss / mean_weight;
  }

 private:
  /// Also writes its `slopes` by the logits. Lengths are in strides, outward from the point.
  CONVOLT_HOST_DEVICE float box_loss(int64_t n, int point, const Rect& box, float* slopes) const {
    using namespace box_coding;
    const GridPoint at = pyramid_.point(point);
    const float wanted[sides] = {(at.x - box.x0) / at.stride, (at.y - box.y0) / at.stride,
                                 (box.x1 - at.x) / at.stride, (box.y1 - at.y) / at.stride};
    float found[sides];
    for (int side = 0; side < sides; ++side) found[side] = logits_.distance(n, side, point);
    // Along x and y: the predicted box, its intersection with the true one, and their hull.
    float own[2];
    float inner[2];
    float outer[2];
    for (int a = 0; a < 2; ++a) {
      own[a] = fmaxf(found[a] + found[a + 2], 0);
      inner[a] = fmaxf(fminf(found[a], wanted[a]) + fminf(found[a + 2], wanted[a + 2]), 0);
      outer[a] = fmaxf(found[a], wanted[a]) + fmaxf(found[a + 2], wanted[a + 2]) + 1e-6F;
    }
    const float shared = inner[0] * inner[1];
    const float either = own[0] * own[1] + box.area() / (at.stride * at.stride) - shared + 1e-6F;
    const float hull = outer[0] * outer[1];
    float loss = BoxLoss::iou_weight * (2 - shared / either - either / hull);
    for (int side = 0; side < sides; ++side) {
      const int a = side % 2;
      const bool is_short = found[side] < wanted[side];
      const float by_shared = is_short && inner[a] > 0 ? inner[1 - a] : 0;
      const float by_either = (own[a] > 0 ? own[1 - a] : 0) - by_shared;
      const float by_hull = is_short ? 0 : outer[1 - a];
      const float rise = (by_shared - shared * by_either / either) / either +
                         (by_either - either * by_hull / hull) / hull;
      const float logit = logits_.at(n, side, point);
      const float error = logit - logf(fmaxf(wanted[side] + overhang, 0.05F) / reach);
      loss += BoxLoss::l1_weight * fabsf(error);
      slopes[side] =
          copysignf(BoxLoss::l1_weight, error) -
          (logit > most_logit ? 0 : BoxLoss::iou_weight * rise * (found[side] + overhang));
    }
    return loss;
  }

  Pyramid pyramid_;
  BoxLogits<T> logits_;
  int64_t rows_;
  const BoxRow* boxes_ = nullptr;
  const float* owners_ = nullptr;
  const float* targets_ = nullptr;
  const float* mean_weight_ = nullptr;
  const StepState* state_ = nullptr;
  float* losses_ = nullptr;
  T* dlogits_ = nullptr;
};

}  // namespace convolt
