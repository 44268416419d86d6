#include "formats/file.hpp"

#include <sys/resource.h>

#include <csignal>

#include "support/errors.hpp"
#include "support/files.hpp"

namespace convolt::test {
namespace {

namespace fs = std::filesystem;

TEST(File, ReadsSmallAndMappedFiles) {
  const TempDir dir;
  for (const std::size_t size : {0, 5, 17 << 20}) {
    const std::string contents = size == 0 ? "" : std::string(size, 'a') + "end";
    const fs::path file = dir.write("a", contents);
    EXPECT_TRUE(FileBytes(file).view() == contents);
    EXPECT_EQ(read_file(file, 3), contents.substr(0, 3));
  }
}

TEST(File, NamesWhatItCannotRead) {
  const TempDir dir;
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"gone.npy", "No such file"},
                         [&] { read_file(dir / "gone.npy"); }));
  EXPECT_TRUE(fails_with(ErrorCode::invalid_data, {"directory"}, [&] { read_file(dir.path()); }));
}

TEST(File, ReplacesWhatALinkLeadsTo) {
  const TempDir dir;
  fs::create_symlink(dir.write("real", "old"), dir / "link");
  replace_file(dir / "link", "new");
  EXPECT_TRUE(fs::is_symlink(dir / "link"));
  EXPECT_EQ(read_file(dir / "real"), "new");
}

/// Makes this process's writes fail past a size, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &before_);
    const rlimit limit{bytes, before_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &before_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  void (*handler_)(int);
  rlimit before_{};
};

TEST(File, AFailedWriteLeavesTheOldFileAndNothingElse) {
  const TempDir dir;
  const fs::path file = dir.write("weights", "old");
  EXPECT_TRUE(fails_with(ErrorCode::io, {"weights", "can't be written"}, [&] {
    const FileSizeLimit limit(10);
    replace_file(file, std::string(100, 'a'));
  }));
  EXPECT_EQ(read_file(file), "old");
  EXPECT_EQ(std::distance(fs::directory_iterator(dir.path()), {}), 1);
}

}  // namespace
}  // namespace convolt::test
