#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "formats/text_encoding.hpp"

namespace convolt {

enum class Split { train, validation, test };

/// The split that "train", "Val", "testing" and the like stand for.
inline std::optional<Split> split_named(std::string_view name) {
  const std::string word = lower_case(name);
  if (word == "train" || word == "training") return Split::train;
  if (word == "val" || word == "valid" || word == "validation") return Split::validation;
  if (word == "test" || word == "testing") return Split::test;
  return std::nullopt;
}

}  // namespace convolt
