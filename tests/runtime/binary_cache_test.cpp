#include "runtime/binary_cache.hpp"

#include <gtest/gtest.h>

#include "support/files.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

TEST(BinaryCache, GivesBackOnlyWhatWasStoredWhole) {
  const TempDir dir;
  const BinaryCache cache(dir / "kernels");
  const std::string code("a\0b\n", 4);
  EXPECT_EQ(cache.find("key"), std::nullopt);
  cache.store("key", code);
  EXPECT_EQ(cache.find("key"), code);
  EXPECT_EQ(cache.find("ke"), std::nullopt);

  const fs::path file = fs::directory_iterator(dir / "kernels")->path();
  for (auto size = fs::file_size(file); size-- > 0;) {
    fs::resize_file(file, size);
    EXPECT_EQ(cache.find("key"), std::nullopt) << size;
  }
  cache.store("key", code);
  EXPECT_EQ(cache.find("key"), code);
}

TEST(BinaryCache, GoesOnWithoutAFolderThatItCanWrite) {
  const TempDir dir;
  dir.write("file", "");
  for (const fs::path& folder : {fs::path(), dir / "file" / "kernels"}) {
    const BinaryCache cache(folder);
    cache.store("key", "code");
    EXPECT_EQ(cache.find("key"), std::nullopt);
  }
}

}  // namespace
}  // namespace convolt::test
