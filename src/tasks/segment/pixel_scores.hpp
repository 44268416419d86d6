#pragma once

#include "convolt/preprocessing.hpp"
#include "formats/image/image.hpp"
#include "objective/metrics.hpp"

/// The ways from a network's scores to those of an image's own pixels. Neither holds all of them at
/// once.
namespace convolt {

/// Takes the scores of some pixels of row `y`, from column `x` on. They lie class by class, with
/// `count` for each.
using VisitScores = std::function<void(int x, int y, int count, const float* scores)>;

/// Stretches one example's float32 scores, channels first, to this size, as PyTorch's bilinear
/// interpolation does. Any axes before the last count as rows.
void stretch_scores(const Tensor& scores, int width, int height, const VisitScores& visit);

/// Runs a network on tiles of an image that overlap by a quarter, and blends their scores. The
/// outermost pixels of a tile, which lack their surroundings, don't count unless they are the
/// image's too.
void scores_in_tiles(ImageView image, const Shape& input, const ImageFit& fit, int64_t classes,
                     const Forward& forward, const VisitScores& visit);

/// Writes the class with the highest score, and of equals the first, for each of those pixels.
/// Leaves that score in `best`.
void pick_classes(int64_t classes, int count, const float* scores, std::vector<float>& best,
                  std::int32_t* picked);

/// For each of those pixels, the sum over the classes of exp(score - best).
void sum_exponentials(int64_t classes, const float* scores, const std::vector<float>& best,
                      std::vector<float>& sums);

}  // namespace convolt
