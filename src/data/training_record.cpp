#include "data/training_record.hpp"

#include <algorithm>

#include "convolt/run_files.hpp"
#include "data/digest.hpp"
#include "data/fingerprint.hpp"
#include "formats/bytes.hpp"
#include "formats/checkpoint_file.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

std::span<const std::int64_t> numbers_in(const TensorArchive& archive, const std::string& name) {
  const auto found = archive.tensors.find(name);
  if (found == archive.tensors.end()) reject("it lacks '{}'", name);
  return found->second.values<std::int64_t>();
}

/// A run of format version 1 has only its checkpoint's fingerprint. Without that, it matches no
/// data.
TrainingRecord::Run run_in_checkpoint(const fs::path& file) try {
  const TensorArchive checkpoint = read_checkpoint_file(file);
  const std::span<const std::int64_t> split = numbers_in(checkpoint, "data/training");
  const std::span<const std::int64_t> seed = numbers_in(checkpoint, "state/seed");
  if (split.size() != 3 || seed.size() != 1) return {};
  return {split[0], split[2], static_cast<std::uint64_t>(seed[0]), split[0] / 9 + 1};
} catch (const Error&) {
  return {};
}

}  // namespace

std::optional<RecordFile> RecordFile::read(const fs::path& folder) {
  const fs::path file = folder / run_file::trained_on;
  if (std::error_code ignored; !fs::exists(file, ignored)) return std::nullopt;
  TensorArchive archive = read_checkpoint_file(file);
  return in_file(file, [&] {
    const std::span<const std::int64_t> digests = numbers_in(archive, "digests");
    const std::span<const std::int64_t> held_out = numbers_in(archive, "held_out");
    RecordFile stored;
    stored.record.runs = read_runs(archive.metadata["runs"]);
    stored.record.digests.assign(digests.begin(), digests.end());
    stored.held_out.assign(held_out.begin(), held_out.end());
    return stored;
  });
}

void RecordFile::write(const fs::path& folder) const {
  TensorArchive archive;
  archive.metadata["runs"] = write_runs(record.runs);
  archive.tensors["digests"] =
      Tensor::view(record.digests.data(), {std::ssize(record.digests)}, DType::i64);
  archive.tensors["held_out"] = Tensor::view(held_out.data(), {std::ssize(held_out)});
  write_checkpoint_file(folder / run_file::trained_on, archive);
}

TrainingRecord training_record(const Provenance& provenance) {
  const TrainingRecord& known = provenance.record;
  if (provenance.file.empty() || !known.digests.empty()) return known;
  if (known.runs.empty() && !is_in_run_folder(provenance.file)) return known;
  const fs::path folder = provenance.file.parent_path();
  std::optional<RecordFile> stored = RecordFile::read(folder);
  // The weights may have been put beside the record of another run.
  if (stored && !stored->record.runs.empty() &&
      (known.runs.empty() || known.runs.back().is_like(stored->record.runs.back()))) {
    return std::move(stored->record);
  }
  if (!known.runs.empty()) return known;
  return {.runs = {run_in_checkpoint(folder / run_file::checkpoint)}};
}

bool was_read_as_one_split(const DataOptions& options) {
  if (!options.resume.empty()) {
    const std::optional<RecordFile> stored = RecordFile::read(options.resume);
    return !stored || !stored->held_out.empty();
  }
  if (!options.test_only || !options.provenance) return false;
  const TrainingRecord record = training_record(*options.provenance);
  return !record.runs.empty() && !record.runs.back().listed && record.runs.back().held_out > 0;
}

TrainingRecord with_run(TrainingRecord record, const Dataset& data, std::uint64_t seed,
                        bool resumed) {
  if (!resumed || record.runs.empty()) {
    const Fingerprint split = Fingerprint::of(data.train);
    const TrainingRecord::Run run{split.count, split.inputs, seed, std::ssize(data.held_out), true};
    std::erase_if(record.runs,
                  [&](const TrainingRecord::Run& other) { return other.is_like(run); });
    record.runs.push_back(run);
  }
  std::vector<Digest>& digests = record.digests;
  std::ranges::copy(digests_of(data.train), std::back_inserter(digests));
  std::ranges::sort(digests);
  digests.erase(std::unique(digests.begin(), digests.end()), digests.end());
  return record;
}

std::optional<std::int64_t> count_overlap(const Model& model, const Examples& examples) {
  const TrainingRecord record = training_record(provenance_of(model));
  if (record.runs.empty() || !std::ranges::all_of(record.runs, &TrainingRecord::Run::listed)) {
    return std::nullopt;
  }
  return std::ranges::count_if(digests_of(examples), [&](Digest digest) {
    return std::ranges::binary_search(record.digests, digest);
  });
}

}  // namespace convolt
