#pragma once

#include "data/provenance.hpp"
#include "data/rows.hpp"

namespace convolt {

/// What a run folder's trained_on.bin holds.
struct RecordFile {
  TrainingRecord record;
  Indices held_out;  ///< `Dataset::held_out`, for resuming.

  /// Nothing if the folder has none. Throws `ErrorCode::invalid_data` if it is damaged.
  static std::optional<RecordFile> read(const std::filesystem::path& folder);
  void write(const std::filesystem::path& folder) const;
};

/// All that can be found out about what the weights were trained on.
TrainingRecord training_record(const Provenance& provenance);

/// Whether the run that `options` resume or score drew its test examples at random, as far as the
/// answer decides how its data has to be read: a run that lists its examples can be scored on any.
bool was_read_as_one_split(const DataOptions& options);

/// `record` with the examples that a run is about to train on. One that is `resumed` is in it
/// already, unless it has no runs.
TrainingRecord with_run(TrainingRecord record, const Dataset& data, std::uint64_t seed,
                        bool resumed);

}  // namespace convolt
