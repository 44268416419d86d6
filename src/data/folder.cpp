#include "data/folder.hpp"

#include <algorithm>

#include "formats/file.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

bool is_clutter(const fs::path& path) {
  const std::string name = lower_case(path.filename().native());
  return name.starts_with('.') || name == "__macosx" || name == "@eadir" ||
         name == "$recycle.bin" || name == "system volume information" || name == "lost+found";
}

/// Comparing the strings is several times quicker than comparing paths part by part.
void sort_paths(Folder::Paths& paths) {
  std::sort(paths.begin(), paths.end(),
            [](const fs::path& a, const fs::path& b) { return a.native() < b.native(); });
}

fs::path real_path(const fs::path& folder) {
  std::error_code error;
  fs::path real = fs::canonical(folder, error);
  if (error) reject_path(folder, "can't be read: {}", error.message());
  return real;
}

}  // namespace

Folder::Folder(const fs::path& folder) : path(folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    std::error_code broken_link;
    const bool special = is_clutter(entry->path()) || entry->is_other(broken_link);
    (special ? clutter : entry->is_directory(broken_link) ? folders : files).push_back(*entry);
  }
  if (error) reject_path(folder, "can't be listed: {}", error.message());
  for (Paths* paths : {&files, &folders, &clutter}) sort_paths(*paths);
}

bool is_image_file(const fs::path& file) {
  if (has_image_extension(file.native())) return true;
  std::error_code error;
  if (!fs::is_regular_file(file, error)) return false;
  try {
    return has_image_signature(read_file(file, image_signature_bytes));
  } catch (const Error&) {
    return false;
  }
}

void Fences::add(const fs::path& folder) {
  fs::path real = real_path(folder);
  while (real_paths_.insert(real).second) real = real.parent_path();
}

bool Fences::contains(const fs::path& folder) const {
  return real_paths_.contains(real_path(folder));
}

Search search(const fs::path& folder, const Fences& fences) {
  Folder::Paths images;
  Folder::Paths passed_over;
  std::set<fs::path> seen;
  Folder::Paths pending{folder};
  for (std::size_t next = 0; next < pending.size(); ++next) {
    Folder found(pending[next]);
    passed_over.insert(passed_over.end(), found.clutter.begin(), found.clutter.end());
    for (fs::path& file : found.files) {
      (is_image_file(file) ? images : passed_over).push_back(std::move(file));
    }
    for (fs::path& below : found.folders) {
      const bool fresh = !fences.contains(below) && seen.insert(real_path(below)).second;
      (fresh ? pending : passed_over).push_back(std::move(below));
    }
  }
  sort_paths(images);
  return {std::move(images), std::move(passed_over)};
}

}  // namespace convolt
