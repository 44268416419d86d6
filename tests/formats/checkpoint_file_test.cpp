#include "formats/checkpoint_file.hpp"

#include "formats/bytes.hpp"
#include "formats/checksum.hpp"
#include "formats/file.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

std::string checkpoint_bytes() {
  const TempDir dir;
  TensorArchive archive;
  archive.tensors["a"] = Tensor::from<float>({1, 2, 3}, {3});
  archive.tensors["empty"] = Tensor();
  write_checkpoint_file(dir / "file", archive);
  return read_file(dir / "file");
}

testing::AssertionResult checkpoint_refused(const std::string& bytes, std::string_view cause) {
  return fails_with(ErrorCode::invalid_data, {cause}, [&] { parse_checkpoint(bytes); });
}

TEST(CheckpointFile, NoticesEveryFlippedBitAndEveryCut) {
  const std::string bytes = checkpoint_bytes();
  EXPECT_EQ(parse_checkpoint(bytes).tensors.at("a").values()[2], 3);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    ASSERT_TRUE(checkpoint_refused(bytes.substr(0, i), "cut short")) << i;
    for (int bit = 0; bit < 8; ++bit) {
      std::string flipped = bytes;
      flipped[i] = static_cast<char>(flipped[i] ^ 1 << bit);
      ASSERT_TRUE(checkpoint_refused(flipped, "damaged")) << i;
    }
  }
  EXPECT_TRUE(checkpoint_refused(bytes + " ", "damaged"));
}

TEST(CheckpointFile, TellsALaterVersionFromDamage) {
  std::string bytes = checkpoint_bytes();
  bytes[12] = 3;
  bytes.replace(8, 4, bytes_of(checksum(bytes.substr(12)), 4));
  EXPECT_TRUE(checkpoint_refused(bytes, "format version 3"));
}

}  // namespace
}  // namespace convolt::test
