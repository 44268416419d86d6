#pragma once

#include <string>
#include <vector>

#include "convolt/dataset.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {

using Ints = std::vector<int>;
using Names = std::vector<std::string>;

/// A tensor's values in memory order.
Ints values_of(const Tensor& tensor);

/// The first value of each example, which is how these tests tell them apart.
Ints marks_of(const Examples& examples);

/// Holds if one of the notes contains `part`.
testing::AssertionResult has_note(const Dataset& data, std::string_view part);

/// A temporary folder in which to lay out a data set.
class DataDir : public TempDir {
 public:
  /// A grey image of one pixel, whatever the name's extension.
  std::filesystem::path image(const std::filesystem::path& name, int mark) const;

  Dataset load(const DataOptions& options = {}) const { return Dataset::load(path(), options); }

  /// Holds if loading is refused with a message that contains each of `parts`.
  testing::AssertionResult refuses(std::initializer_list<std::string_view> parts,
                                   const DataOptions& options = {}) const;
};

}  // namespace convolt::test
