#pragma once

#include "convolt/dataset.hpp"
#include "convolt/true_box.hpp"
#include "data/fit.hpp"
#include "ops/rect.hpp"

// An example's image and boxes in their own pixels: those of its file, or else of the input.

namespace convolt {

/// Whether the boxes were read from files, and so are in `Originals::boxes` too.
bool has_box_files(const Examples& examples);

/// Throws unless the examples' targets are rows of boxes, in so many classes. Returns them as
/// float32.
Tensor checked_boxes(const Examples& examples, int64_t classes);

/// Those of an example of such targets, without the empty ones.
std::vector<BoxRow> rows_of(const Tensor& targets, int64_t index);

/// The examples must have passed `checked_boxes`.
std::vector<TrueBox> true_boxes(const Examples& examples, int64_t index);

/// `input` is the size of the model's.
ImageSize scene_size(const Examples& examples, int64_t index, ImageSize input);

}  // namespace convolt
