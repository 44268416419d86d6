#include "data/roles.hpp"

#include <algorithm>

#include "data/digest.hpp"
#include "data/learnable.hpp"
#include "formats/bytes.hpp"

namespace convolt {
namespace {

/// Those of the `indices` that can be used, of which there have to be some.
Indices usable(const Examples& examples, const Indices& indices) {
  Indices rest = readable(examples, indices);
  if (rest.empty() && !indices.empty()) reject("no image of one of the splits can be read");
  return rest;
}

Examples all_but(Examples examples, const Indices& others = {}) {
  const Indices rest = usable(examples, complement(others, examples.size()));
  return keep_rows(std::move(examples), rest);
}

/// Training reports the test split's itself.
void note_validation_overlap(Dataset& data) {
  if (data.validation.size() == 0) return;
  std::vector<Digest> trained = digests_of(data.train);
  std::ranges::sort(trained);
  const auto count = std::ranges::count_if(digests_of(data.validation), [&](Digest digest) {
    return std::ranges::binary_search(trained, digest);
  });
  if (count == 0) return;
  data.notes.push_back(
      fmt::format("{} of the {} validation examples are also in the training split, which flatters "
                  "the scores that pick the best epoch",
                  count, data.validation.size()));
}

}  // namespace

LoadedData assign_roles(Splits<Examples> splits, const SplitNames& names,
                        const DataOptions& options, std::vector<std::string> notes) {
  LoadedData loaded;
  Dataset& data = loaded.data;
  data.notes = std::move(notes);
  loaded.tests_on_validation = splits.test.size() == 0 && splits.validation.size() > 0;
  if (loaded.tests_on_validation) std::swap(splits.test, splits.validation);
  if (splits.test.size() > 0) {
    data.test = all_but(std::move(splits.test));
  } else {
    const std::vector<Digest> digests = digests_of(splits.train);
    // Such data has nothing to hold out either, but this tells the cause.
    if (!options.test_only && options.resume.empty()) {
      expect_different_originals(splits.train, digests);
    }
    HoldOut test = hold_out(splits.train, digests, names, options);
    const Indices rows = usable(splits.train, test.held);
    data.test = options.test_only ? keep_rows(splits.train, rows) : copy_rows(splits.train, rows);
    data.held_out = std::move(test.held);
    data.notes.push_back(std::move(test.note));
  }
  if (options.test_only) return loaded;
  data.train = all_but(std::move(splits.train), data.held_out);
  data.validation = all_but(std::move(splits.validation));
  note_validation_overlap(data);
  return loaded;
}

}  // namespace convolt
