#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "formats/box_labels.hpp"
#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "formats/list_label.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

/// Commas part the numbers of a row without spaces, and are decimal commas in any other.
std::vector<double> numbers_in(std::string_view row, int line) {
  const char* marks = row.find_first_of(" \t") == std::string_view::npos ? "," : " \t";
  std::vector<double> numbers;
  while (!row.empty()) {
    const std::size_t end = std::min(row.find_first_of(marks), row.size());
    const std::string_view word = row.substr(0, end);
    row = trimmed(row.substr(std::min(end + 1, row.size())));
    const auto number = read_number(word.ends_with(',') ? word.substr(0, end - 1) : word);
    if (!number) {
      reject("line {} has '{}'; expected a class number, and then a box's centre and size", line,
             printable(word.substr(0, 40)));
    }
    numbers.push_back(*number);
  }
  return numbers;
}

TrueBox yolo_box(const std::vector<double>& row, int line) {
  // A sixth number is a detector's score.
  const bool is_box = row.size() == 5 || row.size() == 6;
  if (!is_box && (row.size() < 7 || row.size() % 2 == 0)) {
    reject(
        "line {} has {} numbers; expected a class, and then four for a box or pairs for a polygon",
        line, row.size());
  }
  if (row[0] < 0 || row[0] >= limits::classes || row[0] != std::floor(row[0]))
    reject("line {} has the class {}; expected a whole number from 0 on", line, row[0]);
  for (std::size_t i = 1; i < row.size(); ++i) {
    if (row[i] >= (is_box && i > 2 ? 0 : -0.5) && row[i] <= 1.5) continue;
    reject("line {} has {}, but YOLO's coordinates are fractions of the image's size, from 0 to 1",
           line, row[i]);
  }
  const auto label = static_cast<int>(row[0]);
  if (is_box) {
    return {row[1] - row[3] / 2, row[2] - row[4] / 2, row[1] + row[3] / 2, row[2] + row[4] / 2,
            label};
  }
  TrueBox box{row[1], row[2], row[1], row[2], label};
  for (std::size_t i = 3; i < row.size(); i += 2) {
    box = {std::min(box.x0, row[i]), std::min(box.y0, row[i + 1]), std::max(box.x1, row[i]),
           std::max(box.y1, row[i + 1]), label};
  }
  return box;
}

std::vector<std::string> texts_of(const YAML::Node& node) {
  if (!node || node.IsNull()) return {};
  if (node.IsSequence()) return node.as<std::vector<std::string>>();
  return node.as<std::string>().empty() ? std::vector<std::string>()
                                        : std::vector{node.as<std::string>()};
}

/// A list, or a map from numbers.
std::vector<std::string> yolo_names(const YAML::Node& node) {
  if (node && node.size() > limits::classes) reject("it names too many classes");
  if (!node || !node.IsMap()) return texts_of(node);
  std::vector<std::string> names;
  for (const auto& [number, name] : node.as<std::map<int, std::string>>()) {
    if (number < 0 || number >= limits::classes) reject("its 'names' have the number {}", number);
    while (std::ssize(names) < number) names.push_back(std::to_string(names.size()));
    names.push_back(name);
  }
  return names;
}

std::vector<TrueBox> yolo_boxes(std::string_view bytes, bool has_key_points) {
  const std::string decoded = decode_labels(bytes);
  std::vector<TrueBox> boxes;
  for (const auto& [line, text] : lines_of(decoded)) {
    const std::string_view row = trimmed(text.substr(0, text.find('#')));
    if (row.empty()) continue;
    std::vector<double> numbers = numbers_in(row, line);
    if (has_key_points && numbers.size() > 5) numbers.resize(5);
    boxes.push_back(yolo_box(numbers, line));
  }
  return boxes;
}

}  // namespace

std::string decode_labels(std::string_view bytes) {
  if (std::ssize(bytes) > limits::label_file_bytes)
    reject("it is larger than the limit of {} MiB", limits::label_file_bytes >> 20);
  return decode_text(bytes);
}

std::vector<TrueBox> parse_yolo(std::string_view bytes) { return yolo_boxes(bytes, false); }

std::vector<TrueBox> parse_yolo_poses(std::string_view bytes) { return yolo_boxes(bytes, true); }

YoloSet parse_yolo_set(std::string_view bytes) try {
  const YAML::Node root = YAML::Load(decode_labels(bytes));
  if (!root.IsMap()) return {};
  YoloSet set;
  for (const std::string& path : texts_of(root["path"])) set.root = path;
  set.train = texts_of(root["train"]);
  set.validation = texts_of(root[root["val"] ? "val" : "valid"]);
  set.test = texts_of(root["test"]);
  set.has_key_points = root["kpt_shape"].IsDefined();
  set.names = yolo_names(root["names"]);
  for (std::string& name : set.names) name = read_label(as_utf8(name));
  return set;
} catch (const YAML::Exception& error) {
  reject("it isn't a description of a set in YOLO's format: {}", printable(error.what()));
}

}  // namespace convolt
