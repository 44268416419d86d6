#include "data/fingerprint.hpp"

#include <algorithm>

#include "core/parallel.hpp"
#include "data/digest.hpp"
#include "data/originals.hpp"
#include "formats/checksum.hpp"
#include "formats/file.hpp"
#include "formats/stored_array.hpp"

namespace convolt {
namespace {

template <class T>
std::uint32_t checksum_of(const std::vector<T>& values) {
  return checksum({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
}

std::uint32_t checksum_of(const Tensor& tensor) {
  constexpr std::size_t piece = 1 << 22;
  const std::string_view bytes = bytes_of(tensor);
  std::vector<std::uint32_t> sums((bytes.size() + piece - 1) / piece);
  run_tasks(std::ssize(sums),
            [&](std::int64_t i) { sums[i] = checksum(bytes.substr(i * piece, piece)); });
  return checksum_of(sums);
}

std::uint32_t checksum_of_files(const std::vector<std::filesystem::path>& files) {
  std::vector<std::uint32_t> sums(std::min<std::size_t>(files.size(), 256));
  run_tasks(std::ssize(sums), [&](std::int64_t i) {
    sums[i] = parse_file(files[i * files.size() / sums.size()],
                         [](std::string_view bytes) { return checksum(bytes); });
  });
  std::uint32_t sum = checksum_of(sums);
  for (const std::filesystem::path& file : files) sum = checksum(file.filename().native(), sum);
  return sum;
}

std::uint32_t checksum_of_inputs(const Examples& examples) {
  const Originals* originals = examples.originals.get();
  if (originals == nullptr) return checksum_of(examples.inputs);
  return originals->files.empty() ? checksum_of(originals->images)
                                  : checksum_of_files(originals->files);
}

std::uint32_t checksum_of_pixels(const Examples& examples) {
  const bool has_files = examples.originals != nullptr && !examples.originals->files.empty();
  return has_files ? checksum_of(digests_of(examples)) : 0;
}

std::uint32_t checksum_of_answers(const Examples& examples) {
  if (examples.originals == nullptr || examples.originals->masks.empty())
    return examples.has_targets() ? checksum_of(examples.targets) : checksum_of(examples.labels);
  std::vector<std::uint32_t> sums;
  for (const MaskFile& mask : examples.originals->masks) sums.push_back(mask.checksum);
  return checksum_of(sums);
}

}  // namespace

Fingerprint Fingerprint::of(const Examples& examples) {
  return {examples.size(), checksum_of_answers(examples), checksum_of_inputs(examples),
          checksum_of_pixels(examples)};
}

}  // namespace convolt
