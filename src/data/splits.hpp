#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convolt/dataset.hpp"

namespace convolt {

enum class Split { train, validation, test };

inline constexpr std::array all_splits{Split::train, Split::validation, Split::test};

/// Fill what holds one of these by assignment. If braces leave out a nested aggregate and a later
/// initialiser throws, GCC 12 destroys that aggregate's members twice.
template <class Part>
struct Splits {
  Part train;
  Part validation;
  Part test;

  Part& operator[](Split split) {
    return split == Split::train ? train : split == Split::test ? test : validation;
  }
  const Part& operator[](Split split) const { return const_cast<Splits&>(*this)[split]; }
};

/// Where each split is kept; empty if it is missing.
using SplitPaths = Splits<std::filesystem::path>;

/// The split that "train", "Val", "testing" and the like stand for.
std::optional<Split> split_named(std::string_view name);

/// The runs of letters and digits in a name, in lower case.
std::vector<std::string> words_of(std::string_view name);

/// Records `path` as a split's. Throws `ErrorCode::invalid_data` if there already is another.
void claim(std::filesystem::path& slot, const std::filesystem::path& path);

/// The indices of the examples that stay for training and of those held out, each in order.
struct HoldOut {
  std::vector<std::int64_t> kept;
  std::vector<std::int64_t> held;
};

/// Holds out a seeded tenth, but never a class's last example. Throws if that leaves none.
///
/// An example's chance follows from its entry in `names`, or without any from its index. So when
/// named examples come or go, the others stay where they were, but for those at the tenth's edge.
HoldOut hold_out(const std::vector<int>& labels, const std::vector<std::string>& names,
                 std::uint64_t seed);

/// What the user should know about a hold-out.
std::string describe(const HoldOut& parts, const DataOptions& options);

/// Gives the splits that were found the roles that `Dataset` promises: there is a test split, and
/// nothing else if `options` want no more. A Part has `labels`, and `select` picks from one.
/// `names` are for `hold_out`, of the training split.
template <class Part, class Select>
void assign_roles(Splits<Part>& splits, const DataOptions& options, const Select& select,
                  std::vector<std::string>& notes, const std::vector<std::string>& names = {}) {
  if (splits.test.labels.empty()) std::swap(splits.test, splits.validation);
  if (splits.test.labels.empty()) {
    const HoldOut parts = hold_out(splits.train.labels, names, options.seed);
    splits.test = select(splits.train, parts.held);
    splits.train = select(splits.train, parts.kept);
    notes.push_back(describe(parts, options));
  }
  if (options.test_only) splits.train = splits.validation = {};
}

}  // namespace convolt
