#include "formats/checkpoint_file.hpp"

#include <cmath>

#include "formats/bytes.hpp"
#include "formats/checksum.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

constexpr std::string_view signature = "CONVOLT\n";
constexpr std::size_t header_bytes = 24;

/// Version 1 gave each batch that waited for an update the same weight, and kept neither the
/// patience nor the first step's loss, for which the first epoch's has to do. Its model had no
/// background.
void upgrade_from_version_1(TensorArchive& checkpoint) {
  const auto first_of = [&](const char* name, double fallback) {
    const auto found = checkpoint.tensors.find(name);
    const bool has_one = found != checkpoint.tensors.end() && !found->second.empty();
    return Tensor::from<double>(
        {has_one ? found->second.to(DType::f64).values<double>()[0] : fallback}, {1});
  };
  checkpoint.tensors["state/gathered_weight"] = first_of("state/gathered", 0);
  checkpoint.tensors["history/first_loss"] = first_of("history/epochs/train_loss", NAN);
  checkpoint.metadata["background"] = "open";
  checkpoint.tensors["history/patience"] = Tensor({1}, DType::f64);
}

}  // namespace

void write_checkpoint_file(const std::filesystem::path& file, const TensorArchive& archive) {
  serialize_safetensors(archive, [&](std::span<const std::string_view> contents) {
    std::size_t length = 0;
    for (const std::string_view part : contents) length += part.size();
    const std::string fields = bytes_of(checkpoint_version, 4) + bytes_of(length, 8);
    std::uint32_t sum = checksum(fields);
    for (const std::string_view part : contents) sum = checksum(part, sum);

    const std::string header = std::string(signature) + bytes_of(sum, 4) + fields;
    std::vector<std::string_view> parts{header};
    parts.insert(parts.end(), contents.begin(), contents.end());
    replace_file(file, parts);
  });
}

TensorArchive read_checkpoint_file(const std::filesystem::path& file) {
  return parse_file(file, parse_checkpoint);
}

TensorArchive parse_checkpoint(std::string_view bytes) {
  if (bytes.size() < header_bytes) {
    reject("the checkpoint is damaged: it is cut short after {} bytes", bytes.size());
  }
  ByteReader reader(bytes);
  if (reader.take(signature.size()) != signature) {
    reject("the checkpoint is damaged, or this isn't one: its signature is wrong");
  }
  const auto stated = reader.read<std::uint32_t>();
  const bool intact = checksum(reader.rest()) == stated;
  const auto version = reader.read<std::uint32_t>();
  const auto length = reader.read<std::uint64_t>();
  if (reader.rest().size() < length) {
    reject("the checkpoint is damaged: it is cut short, with {} of {} bytes", reader.rest().size(),
           length);
  }
  if (!intact) reject("the checkpoint is damaged: its checksum doesn't match its contents");
  if (version < 1 || version > checkpoint_version) {
    reject("the checkpoint has the format version {}, and this Convolt reads up to version {}",
           version, checkpoint_version);
  }
  TensorArchive checkpoint = parse_safetensors(reader.rest());
  if (version == 1) upgrade_from_version_1(checkpoint);
  return checkpoint;
}

}  // namespace convolt
