#include "data/folder.hpp"

#include <algorithm>

#include "convolt/run_files.hpp"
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

bool is_run(const fs::path& folder) {
  std::error_code error;
  return fs::exists(folder / run_file::model, error) &&
         fs::exists(folder / run_file::metrics, error);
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

fs::path Folder::file_named(std::string_view name) const {
  const auto found = std::ranges::find(
      files, name, [](const fs::path& file) { return lower_case(file.filename().native()); });
  return found == files.end() ? fs::path() : *found;
}

std::filesystem::path Folder::folder_named(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    for (const std::filesystem::path& folder : folders) {
      if (lower_case(folder.filename().native()) == name) return folder;
    }
  }
  return {};
}

void Folder::hide_runs() {
  Fences fences;
  fences.add(path);
  std::erase_if(folders, [&](const fs::path& folder) {
    const bool could_be = is_run(folder) || folder.filename() == "runs";
    return could_be && search(folder, fences, 1).images.empty();
  });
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

Search search(const fs::path& folder, const Fences& fences, std::size_t enough) {
  Folder::Paths images;
  Folder::Paths skipped;
  std::set<fs::path> seen;
  Folder::Paths pending{folder};
  for (std::size_t next = 0; next < pending.size() && images.size() < enough; ++next) {
    Folder found(pending[next]);
    skipped.insert(skipped.end(), found.clutter.begin(), found.clutter.end());
    for (fs::path& file : found.files) {
      (is_image_file(file) ? images : skipped).push_back(std::move(file));
    }
    for (fs::path& below : found.folders) {
      const bool fresh = !fences.contains(below) && seen.insert(real_path(below)).second;
      (fresh ? pending : skipped).push_back(std::move(below));
    }
  }
  sort_paths(images);
  return {std::move(images), std::move(skipped)};
}

Folder::Paths folders_with_images(const Folder& parent, std::size_t most) {
  Fences fences;
  fences.add(parent.path);
  Folder::Paths found;
  for (const fs::path& folder : parent.folders) {
    if (found.size() == most) break;
    if (!fences.contains(folder) && !search(folder, fences, 1).images.empty())
      found.push_back(folder);
  }
  return found;
}

}  // namespace convolt
