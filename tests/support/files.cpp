#include "support/files.hpp"

#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace convolt::test {

namespace fs = std::filesystem;

fs::path source_dir() { return CONVOLT_SOURCE_DIR; }

fs::path binary_dir() { return CONVOLT_BINARY_DIR; }

TempDir::TempDir() {
  std::string pattern = fs::temp_directory_path() / "convolt-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("can't make " + pattern);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TempDir::write(const fs::path& name, std::string_view contents) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  std::ofstream stream(file, std::ios::binary);
  if (!(stream << contents).flush()) throw std::runtime_error("can't write " + file.string());
  return file;
}

}  // namespace convolt::test
