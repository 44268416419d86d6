#pragma once

#include <filesystem>
#include <optional>

#include "convolt/model.hpp"
#include "formats/safetensors.hpp"

namespace convolt {

/// The kind and the scale of some inputs. Pixels count from 0 to 1, whatever their depth.
struct InputRange {
  DType dtype = DType::f32;  ///< u8, u16 or f32.
  double min = 0;
  double max = 0;
  double mean = 0;
  double deviation = 0;
  std::int64_t values = 0;  ///< How many were measured. With none, only the kind is known.
  double typical = 0;       ///< The median size of those that aren't 0, which no outlier moves.
  double outside = 0;       ///< The share of them that lie outside 0 to 1.
  double dim = 0;           ///< Nine of ten examples have a value at least this large.
};

/// A checksum of an example's content: an image's own pixels, or a row of an array.
using Digest = std::uint64_t;

/// What some weights were trained on, by their own run and by the runs that it started from.
struct TrainingRecord {
  /// A training split, by its `Fingerprint`, which recognises unchanged data and nothing else.
  struct Run {
    std::int64_t count = 0;
    std::int64_t checksum = 0;
    std::uint64_t seed = 0;
    std::int64_t held_out = 0;  ///< How many other examples were drawn for testing.
    bool listed = false;        ///< Whether `digests` has its examples.

    bool is_like(const Run& other) const {
      return count == other.count && checksum == other.checksum && seed == other.seed;
    }
  };

  std::vector<Run> runs;        ///< The earliest first.
  std::vector<Digest> digests;  ///< Sorted.
};

/// What is known about the weights that a model follows.
struct Provenance {
  std::filesystem::path file;  ///< With links resolved. Empty for weights that came from none.
  TensorArchive::Metadata metadata;  ///< All that the file says, to notice when it has changed.
  std::vector<std::string> classes;  ///< As the file has them.
  std::optional<InputRange> inputs;
  bool pixels_from_floats = false;
  bool normalizes_floats = false;  ///< They were trained on floats, in a graph that did.
  bool gets_fresh_head = false;
  /// Weights are passed on, and must not tell who was in the data, so their file has no digests.
  /// Those stay in the run folder, where `training_record` finds them.
  TrainingRecord record;
};

/// The model's; one that knows nothing if it follows no weights.
const Provenance& provenance_of(const Model& model);
void set_provenance(Model& model, Provenance provenance);

inline const char* name_of(Interpolation interpolation) {
  return interpolation == Interpolation::bicubic ? "bicubic" : "bilinear";
}

/// What a file of the model's weights says about them, for `Model::follow_weights` to read.
TensorArchive::Metadata weights_metadata(const Model& model);

/// The runs as text for metadata, and back. Reading throws `ErrorCode::invalid_data`.
std::string write_runs(const std::vector<TrainingRecord::Run>& runs);
std::vector<TrainingRecord::Run> read_runs(const std::string& text);

bool is_run_folder(const std::filesystem::path& folder);

/// Whether `file` is named as the weights of a run are, and lies in a run's folder.
bool is_in_run_folder(const std::filesystem::path& file);

/// Such a run has no record of its examples.
bool is_run_of_version_1(const std::filesystem::path& folder);

}  // namespace convolt
