#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/text_encoding.hpp"

namespace convolt {

enum class DataSplit { train, validation, test };

/// The split that "train", "Val", "testing" and the like stand for.
inline std::optional<DataSplit> split_named(std::string_view name) {
  const std::string word = lower_case(name);
  if (word == "train" || word == "training") return DataSplit::train;
  if (word == "val" || word == "valid" || word == "validation") return DataSplit::validation;
  if (word == "test" || word == "testing") return DataSplit::test;
  return std::nullopt;
}

}  // namespace convolt
