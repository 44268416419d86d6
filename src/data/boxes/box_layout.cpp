#include "data/boxes/box_layout.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <numeric>
#include <utility>

#include "core/parallel.hpp"
#include "data/boxes/split_images.hpp"
#include "data/boxes/stray_labels.hpp"
#include "data/class_names.hpp"
#include "data/class_order.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

bool has_ending(const fs::path& file, std::string_view ending) {
  return lower_case(file.extension().native()) == ending;
}

/// The file beside `image` with its name and this ending, in lower or upper case. Empty if there is
/// none.
fs::path namesake_of(const fs::path& image, std::string_view ending) {
  std::string capitals(ending);
  for (char& letter : capitals) letter = static_cast<char>(std::toupper(letter));
  for (const fs::path& file : {fs::path(image).replace_extension(ending), fs::path(image) += ending,
                               fs::path(image).replace_extension(capitals)}) {
    if (std::error_code ignored; fs::is_regular_file(file, ignored)) return file;
  }
  return {};
}

bool holds_files(const fs::path& folder, std::string_view ending, int depth) {
  if (folder.empty()) return false;
  const Folder contents(folder);
  return std::ranges::any_of(contents.files,
                             [&](const fs::path& file) { return has_ending(file, ending); }) ||
         (depth > 0 && std::ranges::any_of(contents.folders, [&](const fs::path& inner) {
            return holds_files(inner, ending, depth - 1);
          }));
}

/// Whether a folder has label files with this ending: in a folder of their own, or beside images
/// that aren't sorted into classes.
bool has_label_files(const Folder& folder, std::string_view ending) {
  const auto has_any_beside = [&](const Folder& images) {
    return std::ranges::any_of(images.files, [&](const fs::path& file) {
      return !has_ending(file, ending) && !namesake_of(file, ending).empty();
    });
  };
  const fs::path images = folder.folder_named({"images", "jpegimages", "obj_train_data"});
  if (images.empty() && !folder.folders.empty() && !holds_files(folder.path, ending, 0))
    return holds_files(folder.folder_named({"labels", "annotations"}), ending, 1);
  return holds_files(folder.folder_named({"labels"}), ending, 1) ||
         holds_files(folder.folder_named({"annotations"}), ending, 1) ||
         has_any_beside(images.empty() ? folder : Folder(images));
}

bool has_label_files_in_any_split(const Folder& root, std::string_view ending) {
  const SplitPaths splits = split_folders_in(root);
  return has_label_files(root, ending) || std::ranges::any_of(all_splits, [&](DataSplit split) {
           return !splits[split].empty() && has_label_files(Folder(splits[split]), ending);
         });
}

/// The image's label file: beside it, or at its place in a folder beside that of the images. Empty
/// if there is none.
fs::path label_file_of(const fs::path& image, std::string_view ending) {
  Folder::Paths places{image};
  const fs::path whole = fs::absolute(image).lexically_normal();
  fs::path folder = whole.parent_path();
  for (int depth = 0; depth < 4; ++depth, folder = folder.parent_path()) {
    for (const char* name : {"labels", "Labels", "Annotations", "annotations"}) {
      const std::string own = lower_case(folder.filename().native());
      if (own == "images" || own == "jpegimages")
        places.push_back(folder.parent_path() / name / whole.lexically_relative(folder));
      if (depth == 0) places.push_back(folder / name / whole.filename());
    }
  }
  for (const fs::path& place : places) {
    if (fs::path file = namesake_of(place, ending); !file.empty()) return file;
  }
  return {};
}

/// For a set with files of both kinds, whether to read those of Pascal VOC and not YOLO's.
bool prefers_voc(const Splits<Folder::Paths>& images) {
  fs::path only_voc;
  fs::path only_yolo;
  for (const DataSplit split : all_splits) {
    for (const fs::path& image : images[split]) {
      const fs::path voc = label_file_of(image, ".xml");
      const fs::path yolo = label_file_of(image, ".txt");
      if (yolo.empty() && !voc.empty()) only_voc = voc;
      if (voc.empty() && !yolo.empty()) only_yolo = yolo;
    }
  }
  if (!only_voc.empty() && !only_yolo.empty()) {
    reject(
        "some images have only Pascal VOC's labels, such as {}, and others only YOLO's, such as "
        "{}; "
        "save all in one format",
        printable(only_voc.native()), printable(only_yolo.native()));
  }
  return only_yolo.empty();
}

/// A YAML file with `names` and a training split, or one that is called as YOLO's are.
fs::path find_description(const Folder& root) {
  for (const char* name : {"data.yaml", "dataset.yaml", "data.yml"}) {
    if (fs::path file = root.file_named(name); !file.empty()) return file;
  }
  Folder::Paths files = root.files;
  std::erase_if(files, [](const fs::path& file) {
    return !has_ending(file, ".yaml") ||
           read_file(file, 1 << 16).find("names:") == std::string::npos;
  });
  return files.size() == 1 ? files[0] : fs::path();
}

/// Those in a text file in `root`, in its folder of labels, or in the folder above a lone split.
std::vector<std::string> listed_class_names(const Folder& root, const fs::path& a_label_file) {
  Folder::Paths folders{root.path, a_label_file.parent_path(), root.folder_named({"labels"})};
  const fs::path whole = fs::absolute(root.path / "").lexically_normal().parent_path();
  if (split_named(whole.filename().native())) folders.push_back(whole.parent_path());
  std::erase(folders, fs::path());
  for (const fs::path& path : folders) {
    const Folder folder(path);
    for (const char* name : {"classes.txt", "obj.names", "classes.names", "_darknet.labels"}) {
      if (const fs::path file = folder.file_named(name); !file.empty())
        return read_class_names(file);
    }
    if (const fs::path file = path == root.path ? "" : find_description(folder); !file.empty())
      return parse_file(file, parse_yolo_set).names;
  }
  return {};
}

/// Reads a label file for each image.
class LabelFiles {
 public:
  LabelFiles(const Splits<Folder::Paths>& images, bool is_voc, bool has_key_points,
             std::vector<std::string> notes)
      : is_voc_(is_voc), has_key_points_(has_key_points) {
    catalog_.task = "detect";
    catalog_.notes = std::move(notes);
    for (const DataSplit split : all_splits) {
      catalog_.splits[split].resize(images[split].size());
      for (std::size_t i = 0; Catalog::Entry & entry : catalog_.splits[split]) {
        entry.file = images[split][i++];
        entries_.push_back(&entry);
      }
    }
    names_.resize(entries_.size());
    run_tasks(std::ssize(entries_), [&](std::int64_t i) { read(*entries_[i], names_[i]); });
  }

  /// Empty if no image has one.
  fs::path first_file() const {
    const auto found = std::ranges::find_if(entries_, is_labelled);
    return found == entries_.end() ? fs::path() : (*found)->boxes.source;
  }

  /// `listed` are the names that the set gives its classes, if any.
  Catalog finish(std::vector<std::string> listed) {
    BoxClasses& classes = catalog_.box_classes;
    classes.names = is_voc_ ? number_names(listed) : check_numbers(std::move(listed));
    classes.ids.resize(classes.names.size());
    std::iota(classes.ids.begin(), classes.ids.end(), 0);
    if (const auto bare = entries_.size() - std::ranges::count_if(entries_, is_labelled); bare > 0)
      account_for(bare);
    return std::move(catalog_);
  }

 private:
  static bool is_labelled(const Catalog::Entry* entry) { return !entry->boxes.source.empty(); }

  /// For so many images without a label file. A stray file or two may be left from deleted images.
  void account_for(std::size_t bare) {
    const Folder::Paths strays = stray_label_files(entries_, is_voc_ ? ".xml" : ".txt");
    const std::string others =
        strays.empty()
            ? ""
            : fmt::format("; {} label file{} no image, such as {}", strays.size(),
                          strays.size() == 1 ? " has" : "s have", printable(strays[0].native()));
    if (strays.size() > 2 && 2 * strays.size() >= bare) {
      const fs::path& image = (*std::ranges::find_if_not(entries_, is_labelled))->file;
      reject(
          "{} of {} images have no label file, such as {}{}. Name the files and their folders "
          "alike, or give each image without "
          "objects an empty label file",
          bare, entries_.size(), printable(image.native()), others);
    }
    const std::size_t dropped = drop_unlabelled_test_split();
    if (bare == dropped) return;
    catalog_.notes.push_back(
        fmt::format("{} of {} images have no label file, so they count as showing no object{}",
                    bare - dropped, entries_.size(), others));
  }

  /// A competition's comes without labels. Such a split would be scored as if it showed nothing.
  /// Returns how many images it had.
  std::size_t drop_unlabelled_test_split() {
    const auto lacks_labels = [](const std::vector<Catalog::Entry>& entries) {
      return !entries.empty() &&
             std::ranges::none_of(entries, [](const auto& entry) { return is_labelled(&entry); });
    };
    auto& [train, validation, test] = catalog_.splits;
    if (lacks_labels(validation)) {
      reject(
          "no image of the validation split has a label file, such as {}; add its labels, or move "
          "it away",
          printable(validation[0].file.native()));
    }
    if (!lacks_labels(test)) return 0;
    catalog_.notes.emplace_back("the test split has no label files, so it isn't used");
    entries_.resize(entries_.size() - test.size());
    return std::exchange(test, {}).size();
  }

  void read(Catalog::Entry& entry, std::vector<std::string>& names) const {
    ImageBoxes& own = entry.boxes;
    own.format = is_voc_ ? ImageBoxes::Format::voc : ImageBoxes::Format::yolo;
    own.id = coco_id_for(entry.file.stem());
    own.source = label_file_of(entry.file, is_voc_ ? ".xml" : ".txt");
    if (own.source.empty()) return;
    if (!is_voc_) {
      own.boxes = parse_file(own.source, has_key_points_ ? parse_yolo_poses : parse_yolo);
      return;
    }
    VocLabels labels = parse_file(own.source, parse_voc);
    own.width = labels.width;
    own.height = labels.height;
    own.boxes = std::move(labels.boxes);
    names = std::move(labels.names);
  }

  /// The listed names keep their order if they include all the others, which are otherwise sorted.
  std::vector<std::string> number_names(const std::vector<std::string>& listed) {
    std::set<std::string> found;
    for (const std::vector<std::string>& names : names_) found.insert(names.begin(), names.end());
    const bool are_listed = std::ranges::all_of(
        found, [&](const std::string& name) { return std::ranges::count(listed, name) > 0; });
    std::vector<std::string> classes =
        are_listed ? listed : std::vector<std::string>(found.begin(), found.end());
    if (!are_listed) refuse_near_twins(classes);
    std::map<std::string, int> places;
    for (const std::string& name : classes) places.emplace(name, places.size());
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      for (std::size_t k = 0; TrueBox & box : entries_[i]->boxes.boxes)
        box.label = places.at(names_[i][k++]);
    }
    return classes;
  }

  std::vector<std::string> check_numbers(std::vector<std::string> listed) const {
    int count = 0;
    for (const Catalog::Entry* entry : entries_) {
      for (const TrueBox& box : entry->boxes.boxes) {
        count = std::max(count, box.label + 1);
        if (listed.empty() || box.label < std::ssize(listed)) continue;
        reject_path(entry->boxes.source,
                    "it has the class {}, but the set names only {} classes, which count from 0",
                    box.label, listed.size());
      }
    }
    for (std::set<std::string> seen; const std::string& name : listed) {
      if (!seen.insert(name).second) reject("the class '{}' is named twice", printable(name));
    }
    return listed.empty() ? numerals(count) : std::move(listed);
  }

  const bool is_voc_;
  const bool has_key_points_;
  Catalog catalog_;
  std::vector<Catalog::Entry*> entries_;
  std::vector<std::vector<std::string>> names_;  ///< Of the boxes of each entry, if it is VOC's.
};

}  // namespace

bool has_voc_boxes(const Folder& root) {
  return holds_files(root.folder_named({"annotations"}), ".xml", 0);
}

std::optional<Catalog> catalog_boxes(const Folder& root, const DataOptions& options,
                                     fs::path description) {
  const bool is_meant = options.task == "detect" || !description.empty();
  if (!is_meant && (!options.task.empty() || !root.file_named("train.csv").empty()))
    return std::nullopt;
  const bool is_named = !description.empty();
  const bool has_text = is_named || !root.file_named("obj.names").empty() ||
                        has_label_files_in_any_split(root, ".txt");
  if (has_text && !is_named) description = find_description(root);
  const bool has_xml = description.empty() && has_label_files_in_any_split(root, ".xml");
  if (!has_xml && description.empty()) {
    if (std::optional<Catalog> coco = catalog_coco_boxes(root, is_meant && !has_text)) return coco;
    if (!has_text) return std::nullopt;
  }
  const YoloSet set = description.empty() ? YoloSet() : parse_file(description, parse_yolo_set);
  std::vector<std::string> notes;
  const Splits<Folder::Paths> images = split_images(root, set, notes);
  LabelFiles labels(images, has_xml && (!has_text || prefers_voc(images)), set.has_key_points,
                    std::move(notes));
  const fs::path first = labels.first_file();
  if (first.empty()) return std::nullopt;
  return labels.finish(set.names.empty() ? listed_class_names(root, first) : set.names);
}

void reject_lack_of_boxes() {
  reject(
      "found no image with boxes, which the task detect needs; expected YOLO's images/ and labels/ "
      "with files of the same names, Pascal VOC's XML files, or COCO's JSON");
}

}  // namespace convolt
