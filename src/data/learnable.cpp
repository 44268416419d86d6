#include "data/learnable.hpp"

#include <algorithm>

#include "core/tensor_type.hpp"
#include "data/example_reader.hpp"
#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

[[noreturn]] void reject_identical(const Examples& examples) {
  const char* cause =
      !examples.file(0).empty()
          ? "copies of one file, such as a placeholder for a failed download, or images that are "
            "blank against 'data.background' or within 'data.crop'"
      : is_pixel(examples.inputs.dtype())
          ? "an array that was never filled, or floats from 0 to 1 that were cast to integers"
          : "an array that was never filled, or was filled from one example";
  reject("all {} training examples are identical, so nothing can be learnt. The likely cause is {}",
         examples.size(), cause);
}

void expect_different_inputs(const Examples& examples) {
  if (examples.size() < 2) return;
  const ExampleReader reader(examples);
  std::vector<std::byte> first(reader.row_bytes());
  std::vector<std::byte> other(reader.row_bytes());
  reader.read(0, first.data());
  for (std::int64_t i = examples.size() - 1; i > 0; --i) {
    reader.read(i, other.data());
    if (other != first) return;
  }
  reject_identical(examples);
}

void expect_several_classes(const Dataset& data) {
  const std::vector<int>& labels = data.train.labels;
  if (labels.empty() || std::ranges::count(labels, labels[0]) < std::ssize(labels)) return;
  const bool has_name = labels[0] >= 0 && labels[0] < std::ssize(data.classes);
  reject(
      "the training data has only one class, '{}', and the loss cross_entropy needs two or more "
      "to tell apart. Check that each class has a folder or a label of its own",
      has_name ? printable(data.classes[labels[0]]) : std::to_string(labels[0]));
}

}  // namespace

void expect_learnable(const Dataset& data, bool takes_targets) {
  expect_different_inputs(data.train);
  if (!takes_targets && !data.train.has_targets()) expect_several_classes(data);
}

void expect_different_originals(const Examples& examples, std::span<const Digest> digests) {
  if (digests.size() > 1 && std::ranges::count(digests, digests[0]) == std::ssize(digests)) {
    reject_identical(examples);
  }
}

}  // namespace convolt
