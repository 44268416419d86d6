#include <algorithm>

#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/onnx/proto.hpp"

namespace convolt::onnx {
namespace {

namespace fs = std::filesystem;

bool is_below(const fs::path& path, const fs::path& folder) {
  return !folder.empty() && std::ranges::mismatch(folder, path).in1 == folder.end();
}

/// The files that hold a model's external data.
class DataFiles {
 public:
  explicit DataFiles(const fs::path& model) : model_(fs::absolute(model)) {}

  std::string_view read(const std::string& location, std::uint64_t offset, std::uint64_t length) {
    const fs::path path = find(location);
    File& file = files_.try_emplace(path, path).first->second;
    const std::string_view bytes = file.bytes.view();
    // Tensors that overlap could take far more memory than their file has bytes.
    if (offset > bytes.size() || length > bytes.size() - std::max(offset, file.claimed)) {
      reject(
          "it claims more than the {} bytes of {}, which is cut short or belongs to another model",
          bytes.size(), printable(location));
    }
    file.claimed += length;
    return bytes.substr(offset, length);
  }

 private:
  struct File {
    explicit File(const fs::path& path) : bytes(path) {}

    FileBytes bytes;
    std::uint64_t claimed = 0;
  };

  /// A download cache links both the model and its data into one other folder.
  fs::path find(const fs::path& location) const {
    const auto refuse = [&](const char* reason) {
      reject("its data is in '{}', which {}", printable(location.native()), reason);
    };
    if (location.is_absolute() || std::ranges::count(location, fs::path("..")) > 0)
      refuse("isn't below the model's folder");
    std::error_code ignored;
    fs::path path = fs::canonical(model_.parent_path() / location, ignored);
    if (!fs::is_regular_file(path, ignored)) refuse("is missing; copy it along with the model");
    if (!is_below(path, fs::canonical(model_.parent_path(), ignored)) &&
        path.parent_path() != fs::canonical(model_, ignored).parent_path()) {
      refuse("links to a file that isn't below the model's folder");
    }
    return path;
  }

  fs::path model_;
  std::map<fs::path, File> files_;
};

}  // namespace

ModelProto load(const fs::path& file) {
  DataFiles data(file);
  return parse_file(file, [&](std::string_view bytes) {
    return parse(bytes, std::bind_front(&DataFiles::read, &data));
  });
}

}  // namespace convolt::onnx
