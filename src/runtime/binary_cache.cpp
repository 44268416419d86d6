// A file has the key, the code, and a hash of both. One that is torn, or that two processes have
// written at once, fails that check and is written again.

#include "runtime/binary_cache.hpp"

#include <fmt/core.h>

#include <fstream>
#include <sstream>

#include "runtime/tuning_cache.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t hash_size = 16;

std::string hash_of(std::string_view bytes) {
  return fmt::format("{:0{}x}", std::hash<std::string_view>()(bytes), hash_size);
}

}  // namespace

fs::path BinaryCache::default_folder() {
  const fs::path choices = TuningCache::default_file();
  return choices.empty() ? choices : choices.parent_path() / "kernels";
}

std::optional<std::string> BinaryCache::find(const std::string& key) const {
  if (folder_.empty()) return {};
  std::ostringstream contents;
  contents << std::ifstream(folder_ / hash_of(key), std::ios::binary).rdbuf();
  const std::string bytes = contents.str();
  if (bytes.size() < key.size() + hash_size || !bytes.starts_with(key)) return {};
  const std::string_view body(bytes.data(), bytes.size() - hash_size);
  if (!bytes.ends_with(hash_of(body))) return {};
  return std::string(body.substr(key.size()));
}

void BinaryCache::store(const std::string& key, const std::string& code) const {
  if (folder_.empty()) return;
  std::error_code ignored;
  fs::create_directories(folder_, ignored);
  std::ofstream(folder_ / hash_of(key), std::ios::binary) << key << code << hash_of(key + code);
}

}  // namespace convolt
