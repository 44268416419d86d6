#pragma once

#include <span>
#include <string>

#include "data/provenance.hpp"
#include "data/rows.hpp"

namespace convolt {

/// The test split of data that comes without one.
struct HoldOut {
  Indices held;  ///< In order.
  std::string note;
};

/// For each file, what its chance of being held out follows from. Arrays have none.
struct SplitKeys {
  /// Its class and its name. Runs of format version 1 were split by these.
  std::vector<std::string> by_name;
  /// The same, and its folders too where a name repeats, as in patient1/scan.png.
  std::vector<std::string> distinct;
};

struct SplitNames {
  const SplitKeys& examples;
  const std::vector<std::string>& classes;
};

/// For training, that is a seeded tenth, with equal examples on one side and, if possible, none
/// that the weights were trained on before. For scoring, it is all that they weren't trained on.
/// `digests` are `digests_of(all)`. Throws `ErrorCode::invalid_data` if there is none.
HoldOut hold_out(const Examples& all, std::span<const Digest> digests, const SplitNames& names,
                 const DataOptions& options);

/// The places below `count` that aren't among the rising `indices`.
Indices complement(const Indices& indices, std::int64_t count);

/// Those of the `indices` whose files could be decoded.
Indices readable(const Examples& examples, Indices indices);

}  // namespace convolt
