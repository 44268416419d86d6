#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "convolt/dataset.hpp"
#include "convolt/true_box.hpp"

namespace convolt {

/// What a data set holds, as `convolt data` shows it. Data that comes without splits is all
/// `train`.
struct DataSurvey {
  struct Example {
    std::filesystem::path file;  ///< Empty for a row of an array.
    int width = 0;               ///< Of the upright image, before it is resized; 0 if it is none.
    int height = 0;
    // Its answer, in the member that the task has.
    int label = -1;
    std::optional<std::vector<int>> labels;
    std::vector<float> values;
    std::filesystem::path mask;
    std::optional<std::vector<TrueBox>> boxes;
  };

  struct Part {
    std::string name;  ///< "train", "validation" or "test".
    std::vector<Example> examples;
    std::vector<std::int64_t> class_counts;  ///< By label: of examples, pixels or boxes.
  };

  struct Place {
    int split = 0;  ///< In `splits`.
    std::int64_t example = 0;
  };

  std::string task;  ///< That of the options or the data. Empty if neither has one.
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
