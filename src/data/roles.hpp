#pragma once

#include "data/hold_out.hpp"
#include "data/splits.hpp"

namespace convolt {

/// A `Dataset`, with what only a survey of the data needs.
struct LoadedData {
  Dataset data;
  bool tests_on_validation = false;     ///< The data calls its test split a validation split.
  std::vector<std::string> unreadable;  ///< Each image that was skipped, with the reason.
};

/// Gives the splits that were found the roles that `Dataset` promises: there is a test split, and
/// nothing else if `options` want no more. `names` are for `hold_out`, of the training split.
///
/// Every example has a label. Files that can't be read take part in a draw, so that mending one
/// moves no other, and are dropped afterwards.
LoadedData assign_roles(Splits<Examples> splits, const SplitNames& names,
                        const DataOptions& options, std::vector<std::string> notes);

/// `Dataset::load`. Unless the options have an input, image files are converted to `file_input`.
LoadedData load_data(const std::filesystem::path& path, DataOptions options,
                     const Shape& file_input = {});

}  // namespace convolt
