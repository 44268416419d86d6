#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "convolt/dataset.hpp"

namespace convolt {

/// What a data set holds, as `convolt data` shows it. Data that comes without splits is all
/// `train`.
struct DataSurvey {
  struct Example {
    std::filesystem::path file;  ///< Empty for a row of an array.
    int width = 0;               ///< Of the upright image, before it is resized; 0 if it is none.
    int height = 0;
    int label = -1;  ///< -1 for an example with targets.
  };

  struct Part {
    std::string name;  ///< "train", "validation" or "test".
    std::vector<Example> examples;
    std::vector<std::int64_t> class_counts;  ///< By label.
  };

  struct Place {
    int split = 0;  ///< In `splits`.
    std::int64_t example = 0;
  };

  std::vector<std::string> classes;
  std::vector<Part> splits;  ///< Those that exist.
  /// The groups of examples whose content is the same.
  std::vector<std::vector<Place>> duplicates;
  /// The images that `skip_unreadable` left out, each with the reason.
  std::vector<std::string> unreadable;
  std::vector<std::string> notes;
};

/// Reads the data as training would, and throws `ErrorCode::invalid_data` where that would refuse
/// it. Unless `options` have an input, image files may differ in size.
///
/// With a `page`, it also writes one self-contained HTML file, which shows examples of each class
/// as the network will see them.
CONVOLT_API DataSurvey survey_data(const std::filesystem::path& path, DataOptions options = {},
                                   const std::filesystem::path& page = {});

}  // namespace convolt
