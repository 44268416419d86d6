#include "data/hold_out.hpp"

#include <algorithm>
#include <set>

#include "data/class_order.hpp"
#include "data/fingerprint.hpp"
#include "data/originals.hpp"
#include "data/tenth.hpp"
#include "data/training_record.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"

namespace convolt {
namespace {

class Splitter {
 public:
  Splitter(const Examples& all, std::span<const Digest> digests, const SplitNames& names,
           const DataOptions& options)
      : all_(all),
        keys_(names.examples),
        classes_(names.classes),
        options_(options),
        count_(all.size()),
        digests_(digests) {}

  std::optional<HoldOut> of_resumed_run() const {
    const std::optional<RecordFile> stored = RecordFile::read(options_.resume);
    const Indices held = stored ? stored->held_out : tenth_of_version_1(options_.seed);
    if (held.empty() || held.back() >= count_) return std::nullopt;  // It had other data.
    return drawn(held, options_.seed);
  }

  HoldOut for_training(const TrainingRecord& record) const {
    const auto [seen, unseen, unknown] = trained_on(record);
    if (unknown != nullptr && may_be_data_of(*unknown)) {
      reject(
          "there is no test split, and no way to tell which of these examples the starting weights "
          "were trained on: they come with a fingerprint of their data, which this doesn't match, "
          "but without a trained_on.bin that lists it. Start from the weights' run folder, or add "
          "a test split of examples that are new to them");
    }
    // Earlier runs' test examples stay that, but of new ones no more than a tenth is spared.
    std::int64_t earlier = 0;
    for (const TrainingRecord::Run& run : record.runs) earlier = std::max(earlier, run.held_out);
    const std::int64_t wanted =
        std::min(tenth_of(count_), earlier + tenth_of(std::ssize(unseen) - earlier));
    Indices held = draw({all_.labels, keys_.distinct, digests_, seen}, wanted, options_.seed);
    if (held.empty()) held = tenth(options_.seed);
    if (held.empty()) {
      reject(
          "no class has an example to spare for testing{}; add more, or a test split",
          tenth_of_version_1(options_.seed).empty() ? "" : ", since its others are copies of it");
    }
    return drawn(held, options_.seed);
  }

  HoldOut for_scoring(const TrainingRecord& record) const {
    if (record.runs.empty()) {
      HoldOut result = for_training(record);
      result.note += "; no record says what the weights were trained on. " + std::string(advice);
      return result;
    }
    const auto [seen, unseen, unknown] = trained_on(record);
    if (unknown != nullptr) {
      reject(
          "there is no test split, and no way to tell which of these examples the weights were "
          "trained on: they come with a fingerprint of their data, which this doesn't match, but "
          "without a trained_on.bin that lists it. {}",
          advice);
    }
    if (readable(all_, unseen).empty()) {
      reject("there is no test split, and the weights were trained on all {} examples. {}", count_,
             advice);
    }
    return {unseen, fmt::format("there is no test split, so the {} of {} examples that the weights "
                                "weren't trained on are scored",
                                unseen.size(), count_)};
  }

 private:
  static constexpr const char* advice = "To score them all, name the folder or the list 'test'";

  struct Known {
    std::vector<bool> seen;
    Indices unseen;
    /// The last run that may have trained on others of these examples, if there is one.
    const TrainingRecord::Run* unknown = nullptr;
  };

  /// By a class that it shares with the weights, or else by having as many classes and examples.
  bool may_be_data_of(const TrainingRecord::Run& run) const {
    const Provenance& weights = *options_.provenance;
    if (run.count + run.held_out == count_ && weights.classes.size() == classes_.size())
      return true;
    if (are_numerals(weights.classes) || are_numerals(classes_)) return !weights.gets_fresh_head;
    std::set<std::string> known;
    for (const std::string& name : weights.classes) known.insert(case_folded(loose_name(name)));
    known.erase("background");  // Any masks may have that.
    return std::ranges::any_of(
        classes_, [&](const auto& name) { return known.contains(case_folded(loose_name(name))); });
  }

  Indices tenth(std::uint64_t seed) const {
    return draw({all_.labels, keys_.distinct, digests_}, tenth_of(count_), seed);
  }

  /// That took no notice of duplicates.
  Indices tenth_of_version_1(std::uint64_t seed) const {
    return draw({all_.labels, keys_.by_name}, tenth_of(count_), seed);
  }

  HoldOut drawn(const Indices& held, std::uint64_t seed) const {
    return {held, fmt::format(
                      "there is no test split, so {} of {} examples are held out as one (seed {})",
                      held.size(), count_, seed)};
  }

  /// The examples that a run trained on, if this is its data, unchanged.
  Indices recognised(const TrainingRecord::Run& run) const {
    Examples bare = all_;
    if (bare.originals) bare.inputs = bare.inputs.rows(0, 0);
    for (const Indices& held : {tenth(run.seed), tenth_of_version_1(run.seed), Indices()}) {
      Indices kept = readable(all_, complement(held, count_));
      if (std::ssize(kept) == run.count &&
          Fingerprint::of(copy_rows(bare, kept)).inputs == run.checksum) {
        return kept;
      }
    }
    return {};
  }

  Known trained_on(const TrainingRecord& record) const {
    Known result{std::vector<bool>(count_)};
    std::vector<Digest> known = record.digests;
    for (const TrainingRecord::Run& run : record.runs) {
      if (run.listed) continue;
      const Indices kept = recognised(run);
      if (kept.empty()) result.unknown = &run;
      for (const std::int64_t i : kept) known.push_back(digests_[i]);
    }
    std::ranges::sort(known);
    for (std::int64_t i = 0; i < count_; ++i) {
      result.seen[i] = std::ranges::binary_search(known, digests_[i]);
      if (!result.seen[i]) result.unseen.push_back(i);
    }
    if (result.unknown == nullptr || result.unknown == &record.runs.back()) return result;
    // On its own data, the last run has vouched for its tenth, and for nothing else.
    const TrainingRecord::Run& last = record.runs.back();
    if (count_ - std::ssize(result.unseen) >= last.count &&
        std::ssize(readable(all_, result.unseen)) <= last.held_out)
      result.unknown = nullptr;
    return result;
  }

  const Examples& all_;
  const SplitKeys& keys_;
  const std::vector<std::string>& classes_;
  const DataOptions& options_;
  std::int64_t count_;
  std::span<const Digest> digests_;
};

}  // namespace

HoldOut hold_out(const Examples& all, std::span<const Digest> digests, const SplitNames& names,
                 const DataOptions& options) {
  const Splitter splitter(all, digests, names, options);
  if (!options.resume.empty()) {
    if (std::optional<HoldOut> same = splitter.of_resumed_run()) return std::move(*same);
  }
  const TrainingRecord record =
      options.provenance ? training_record(*options.provenance) : TrainingRecord();
  return options.test_only ? splitter.for_scoring(record) : splitter.for_training(record);
}

Indices complement(const Indices& indices, std::int64_t count) {
  Indices others;
  auto next = indices.begin();
  for (std::int64_t i = 0; i < count; ++i) {
    if (next != indices.end() && *next == i) {
      ++next;
    } else {
      others.push_back(i);
    }
  }
  return others;
}

Indices readable(const Examples& examples, Indices indices) {
  if (examples.originals == nullptr) return indices;
  std::erase_if(indices, [&](std::int64_t i) { return examples.originals->facts[i].width == 0; });
  return indices;
}

}  // namespace convolt
