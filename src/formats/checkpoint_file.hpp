#pragma once

#include "formats/safetensors.hpp"

/// A checkpoint is a safetensors archive behind a header of 24 bytes, little-endian:
///
///     "CONVOLT\n"   CRC-32 of all that follows it (4)   version (4)   the archive's length (8)
///
/// Every version keeps this header, so damage is never taken for a newer format.
namespace convolt {

constexpr std::uint32_t checkpoint_version = 2;

/// Replaces `file` in one step: a failure leaves the old one whole.
void write_checkpoint_file(const std::filesystem::path& file, const TensorArchive& archive);

/// Throws `ErrorCode::invalid_data`, naming the file, if it is cut short, has changed in any bit,
/// or is of a later version. One of an earlier version comes back as today's.
TensorArchive read_checkpoint_file(const std::filesystem::path& file);

/// The same for bytes in memory.
TensorArchive parse_checkpoint(std::string_view bytes);

}  // namespace convolt
