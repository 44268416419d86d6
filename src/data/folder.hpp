#pragma once

#include <filesystem>
#include <set>
#include <vector>

namespace convolt {

/// What a folder holds, with links followed, each list sorted by name.
struct Folder {
  using Paths = std::vector<std::filesystem::path>;

  /// Throws `ErrorCode::invalid_data` if it can't be listed.
  explicit Folder(const std::filesystem::path& folder);

  std::filesystem::path path;
  Paths files;  ///< Links that lead nowhere too.
  Paths folders;
  Paths clutter;  ///< What is hidden, what operating systems leave behind, pipes and devices.
};

/// Whether `file` is meant as an image, by its extension or else by its first bytes.
bool is_image_file(const std::filesystem::path& file);

/// Folders that a link must not lead a search into, as it would loop or find others' images.
class Fences {
 public:
  /// Adds `folder` and all that it lies in.
  void add(const std::filesystem::path& folder);
  bool contains(const std::filesystem::path& folder) const;

 private:
  std::set<std::filesystem::path> real_paths_;
};

struct Search {
  Folder::Paths images;  ///< Sorted.
  Folder::Paths passed_over;
};

/// Looks for images in `folder` and below it. No folder is searched twice.
Search search(const std::filesystem::path& folder, const Fences& fences);

}  // namespace convolt
