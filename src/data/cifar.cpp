#include <deque>

#include "data/array_set.hpp"
#include "data/batch.hpp"
#include "data/fit.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

constexpr ImageSize image_size{32, 32, 3};

/// A file is records of label bytes, the finest last, and planes of red, green and blue.
struct Flavour {
  std::string_view train_prefix;
  std::string_view test_file;
  std::string_view names_file;
  int label_bytes;
  int classes;

  std::size_t record_bytes() const { return label_bytes + image_size.bytes(); }
};

constexpr std::array flavours{
    Flavour{"data_batch_", "test_batch.bin", "batches.meta.txt", 1, 10},
    Flavour{"train.", "test.bin", "fine_label_names.txt", 2, 100},
};

Splits<Folder::Paths> find_files(const Folder& root, const Flavour& flavour) {
  Splits<Folder::Paths> files;
  for (const fs::path& file : root.files) {
    const std::string name = lower_case(file.filename().native());
    if (name.starts_with(flavour.train_prefix) && name.ends_with(".bin")) {
      files.train.push_back(file);
    }
    if (name == flavour.test_file) files.test.push_back(file);
  }
  return files;
}

void append_records(const FileBytes& file, const Flavour& flavour, Examples& examples) {
  constexpr std::size_t release_every = 1024;
  const std::string_view records = file.view();
  std::uint8_t* target = examples.inputs.values<std::uint8_t>().data();
  target += examples.size() * image_size.bytes();
  for (std::size_t i = 0; i < records.size() / flavour.record_bytes(); ++i) {
    const std::uint8_t* planes =
        unsigned_data(records) + i * flavour.record_bytes() + flavour.label_bytes;
    const int label = planes[-1];
    if (label >= flavour.classes) {
      reject("the label {} at index {} is out of range: the classes are 0 to {}", label, i,
             flavour.classes - 1);
    }
    examples.labels.push_back(label);
    for (std::int64_t pixel = 0; pixel < image_size.pixels(); ++pixel) {
      for (int c = 0; c < 3; ++c) *target++ = planes[c * image_size.pixels() + pixel];
    }
    if (i % release_every == 0) file.release(records.substr(0, i * flavour.record_bytes()));
  }
  file.release(records);
}

Examples read_split(const Folder::Paths& files, const Flavour& flavour, const Shape& input) {
  std::deque<FileBytes> contents;
  std::size_t count = 0;
  for (const fs::path& file : files) {
    const std::size_t size = contents.emplace_back(file).view().size();
    if (size == 0 || size % flavour.record_bytes() != 0) {
      reject_path(file, "the file has {} bytes, which isn't a number of CIFAR-{} records of {}",
                  size, flavour.classes, flavour.record_bytes());
    }
    count += size / flavour.record_bytes();
  }
  Examples examples{make_image_batch(count, image_size)};
  for (std::size_t i = 0; i < files.size(); ++i) {
    in_file(files[i], [&] { append_records(contents[i], flavour, examples); });
  }
  examples.inputs = to_own_size_batch(examples.inputs, input, FloatValues::raw, SourceUse::consume);
  return examples;
}

}  // namespace

std::optional<ArraySet> read_cifar(const Folder& root, const DataOptions& options) {
  for (const Flavour& flavour : flavours) {
    const Splits<Folder::Paths> files = find_files(root, flavour);
    if (files.train.empty() && files.test.empty()) continue;
    ArraySet set;
    set.names = read_class_names(root.file_named(flavour.names_file));
    set.class_count = flavour.classes;
    for (const DataSplit split : all_splits) {
      if (!files[split].empty()) set.label_files[split] = files[split].front();
    }
    for (const DataSplit split : all_splits) {
      if (!is_needed(split, set.label_files, options)) continue;
      set.splits[split] = read_split(files[split], flavour, options.input);
    }
    return set;
  }
  return std::nullopt;
}

}  // namespace convolt
