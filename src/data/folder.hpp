#pragma once

#include <cstdint>
#include <filesystem>
#include <set>
#include <vector>

namespace convolt {

/// What a folder holds, with links followed, each list sorted by name.
struct Folder {
  using Paths = std::vector<std::filesystem::path>;

  /// Throws `ErrorCode::invalid_data` if it can't be listed.
  explicit Folder(const std::filesystem::path& folder);

  /// The file with this name, which is in lower case, however it is spelled here. Empty if there is
  /// none.
  std::filesystem::path file_named(std::string_view name) const;

  /// Likewise, the folder with the first of these names that any has.
  std::filesystem::path folder_named(std::initializer_list<std::string_view> names) const;

  /// Forgets the folders that training has written here, so that they don't change what it holds.
  void hide_runs();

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
  Folder::Paths skipped;
};

/// Looks for images in `folder` and below it, and stops soon after it has found `enough`. No folder
/// is searched twice.
Search search(const std::filesystem::path& folder, const Fences& fences,
              std::size_t enough = SIZE_MAX);

/// The folders in `parent` that hold an image at any depth, but no more than `most`.
Folder::Paths folders_with_images(const Folder& parent, std::size_t most);

}  // namespace convolt
