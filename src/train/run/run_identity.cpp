#include "train/run/run_identity.hpp"

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "formats/stored_array.hpp"
#include "frontends/yaml/compare.hpp"
#include "frontends/yaml/model_file.hpp"
#include "session/weights/snapshot.hpp"

namespace convolt {
namespace {

constexpr std::array split_names{"training", "validation", "test"};

/// No checksum has this value.
constexpr std::int64_t any_inputs = -1;

std::string key_of(std::size_t split) { return fmt::format("data/{}", split_names[split]); }
std::string pixels_key_of(std::size_t split) { return key_of(split) + "/pixels"; }

}  // namespace

RunIdentity::RunIdentity(const Model& model, const Dataset& data)
    : model_(model),
      model_text_(ModelFile::stored_text(model)),
      splits_{Fingerprint::of(data.train), Fingerprint::of(data.validation),
              Fingerprint::of(data.test)} {}

void RunIdentity::add_to(TensorArchive& checkpoint) const {
  checkpoint.tensors["model"] =
      Tensor::view(model_text_.data(), {std::ssize(model_text_)}, DType::u8).clone();
  for (std::size_t i = 0; i < splits_.size(); ++i) {
    const Fingerprint& split = splits_[i];
    checkpoint.tensors[key_of(i)] = Tensor::from<std::int64_t>(
        {split.count, split.labels, compares_inputs_ ? std::int64_t{split.inputs} : any_inputs},
        {3});
    if (compares_inputs_) checkpoint.metadata[pixels_key_of(i)] = std::to_string(split.pixels);
  }
}

bool RunIdentity::chooses_background(const TensorArchive& checkpoint) const {
  return checkpoint.metadata.contains("background") && model_.crop().background != ImageFit::white;
}

std::vector<std::string> RunIdentity::changes_from(const TensorArchive& checkpoint) const {
  std::vector<std::string> changes;
  for (std::size_t i = 0; i < splits_.size(); ++i) {
    const Tensor stored = tensor_in(checkpoint, key_of(i)).reshape({3});
    const std::span<const std::int64_t> before = stored.values<std::int64_t>();
    const Fingerprint& now = splits_[i];
    const auto pixels = checkpoint.metadata.find(pixels_key_of(i));
    const bool has_other_pixels =
        pixels != checkpoint.metadata.end() && pixels->second != std::to_string(now.pixels);
    if (before[0] != now.count) {
      changes.push_back(fmt::format("the {} data had {} examples, and has {} now", split_names[i],
                                    before[0], now.count));
    } else if (before[1] != now.labels) {
      changes.push_back(fmt::format("the {} data has other labels", split_names[i]));
    } else if (has_other_pixels || (before[2] != now.inputs && before[2] != any_inputs)) {
      changes.push_back(fmt::format("the {} data has other files or values", split_names[i]));
    }
  }
  const std::string text(bytes_of(tensor_in(checkpoint, "model")));
  Model before = ModelFile::parse(text, "its model", Internals::base(model_));
  if (chooses_background(checkpoint)) before.set_background(model_.crop().background);
  for (const std::string& change : list_changes(before, model_)) {
    changes.push_back("the model's " + change);
  }
  return changes;
}

}  // namespace convolt
