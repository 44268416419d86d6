#pragma once

#include "convolt/prediction.hpp"
#include "data/fit.hpp"
#include "objective/objective.hpp"
#include "ops/nn/suppress.hpp"

// What follows a detector's last layer in its programs, and how to read the results.

namespace convolt {

/// The binding of the examples' `BoxWindow`s.
inline constexpr const char* box_windows = ":windows";

/// For an `image` that was letterboxed to the `input`.
BoxWindow box_window(ImageSize image, ImageSize input, double threshold);

/// The best boxes of each class in a detector's `output`, up to so many `places`.
ValueId add_suppression(Graph& graph, ValueId output, int64_t places);

/// One example's row of that as a list without names, the best first, with at most `most` boxes of
/// a class.
std::vector<Box> kept_boxes(const Tensor& row, int64_t classes, int64_t most = INT64_MAX);

/// Whether all places of some class are taken, so that boxes may be missing.
bool fills_its_places(const Tensor& row, int64_t classes);

/// The same row for one example's `output` in host memory, with a place for every point.
Tensor suppress_on_host(const Tensor& output, const BoxWindow& window);

/// For each point, its row of the `boxes` and its target score; see ops/loss/box_loss.hpp.
struct Assignment {
  ValueId owners;
  ValueId targets;
};
Assignment add_assignment(Graph& graph, Segment segment, const PyramidSettings& pyramid,
                          ValueId logits, ValueId boxes);

/// `start` and the sum over the points, as a float32 for each example and channel.
ValueId add_point_sums(Graph& graph, Segment segment, const char* name, ValueId values,
                       double start = 0);

}  // namespace convolt
