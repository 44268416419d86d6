#pragma once

#include "data/file_set.hpp"
#include "data/masks/mask.hpp"

namespace convolt {

/// Reads every mask of the set, and decides what the values mean. Fills in the set's classes, and
/// what each `MaskFile` has shown.
std::shared_ptr<const MaskCoding> survey_masks(FileSet& set, const DataOptions& options);

/// The same for masks that came in float32 arrays from these `files`, whose values it replaces by
/// their classes. `data` has any names that came with them, and gets its `classes` and `ignored`.
void code_mask_arrays(Splits<Examples>& splits, const Splits<std::filesystem::path>& files,
                      const DataOptions& options, Dataset& data);

/// The `targets` for examples whose originals have masks: in the inputs' size, or without rows if
/// those are streamed. Throws `ErrorCode::invalid_data` if a mask has other proportions than its
/// image.
Tensor fit_masks(const Examples& examples);

/// An example's mask in its own size. A value of its `targets` past the `classes` is unlabelled.
Mask mask_of(const Examples& examples, std::int64_t index, std::int64_t classes);

/// Adds the pixels of an example's mask, at its own size, to the `counts` of their classes.
void add_pixel_counts(const Examples& examples, std::int64_t index,
                      std::vector<std::int64_t>& counts);

/// How many pixels each of so many classes has in the masks, at their own sizes.
std::vector<std::int64_t> count_pixels(const Examples& examples, std::int64_t classes);

}  // namespace convolt
