#include "formats/coco.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <numeric>

#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "formats/list_label.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

/// In COCO's compressed form, a count is a run of characters of 5 bits each, the lowest first. From
/// the fourth on, it is the difference from the count two places before.
std::vector<std::uint32_t> expand_runs(std::string_view text) {
  std::vector<std::uint32_t> runs;
  std::int64_t value = 0;
  int bits = 0;
  for (const char character : text) {
    const int code = character - '0';
    if (code < 0 || code > 63 || bits > 35) reject("an annotation's 'counts' are damaged");
    value |= std::int64_t{code & 31} << bits;
    bits += 5;
    if ((code & 32) != 0) continue;
    if ((code & 16) != 0) value -= std::int64_t{1} << bits;
    if (runs.size() > 2) value += runs[runs.size() - 2];
    if (value < 0 || value > limits::image_pixels) reject("an annotation's 'counts' are damaged");
    runs.push_back(static_cast<std::uint32_t>(value));
    value = bits = 0;
  }
  return runs;
}

/// Some converters write numbers as text.
std::optional<double> number_in(const nlohmann::json& value) {
  if (value.is_number()) return value.get<double>();
  return value.is_string() ? read_number(value.get<std::string>()) : std::nullopt;
}

/// COCO's boxes are x, y, width and height.
TrueBox coco_box(const nlohmann::json& list) {
  std::vector<double> numbers;
  for (const nlohmann::json& item : list) {
    const std::optional<double> number = number_in(item);
    if (number && std::abs(*number) <= 100 * limits::image_side) numbers.push_back(*number);
  }
  if (!list.is_array() || list.size() != 4 || numbers.size() != 4)
    reject("a 'bbox' isn't four numbers of pixels");
  return {numbers[0], numbers[1], numbers[0] + numbers[2], numbers[1] + numbers[3]};
}

/// Calls `parse` with the file's text as UTF-8.
template <class Parser>
auto with_json_text(std::string_view bytes, const Parser& parse) try {
  std::string decoded;
  if (encoding_of(bytes) != encodings::utf8) bytes = decoded = decode_text(bytes);
  return parse(bytes);
} catch (const nlohmann::json::exception& error) {
  reject("it isn't in COCO's format: {}", printable(error.what()));
}

class CocoReader {
 public:
  using Json = nlohmann::json;

  /// Takes each entry of the three lists as it ends, and keeps none.
  bool operator()(int depth, Json::parse_event_t event, const Json& value) {
    if (depth > limits::json_depth) reject("it nests deeper than {}", limits::json_depth);
    if (depth == 1 && event == Json::parse_event_t::key) {
      section_ = value.get<std::string>();
      has_images_ = has_images_ || section_ == "images";
    }
    if (depth != 2 || event != Json::parse_event_t::object_end) return true;
    if (section_ == "images") add_picture(value);
    if (section_ == "annotations") add_object(value);
    if (section_ == "categories") add_category(value);
    return false;
  }

  Coco finish() {
    if (!has_images_) reject("it has no list of 'images', so it isn't in COCO's format");
    drop_parent_category();
    std::map<std::int64_t, int> places;
    for (const auto& [id, name] : categories_) {
      places[id] = static_cast<int>(coco_.categories.size());
      coco_.categories.push_back({id, name});
    }
    for (Pending& pending : objects_) {
      const auto picture = pictures_.find(pending.picture);
      if (picture == pictures_.end())
        reject("an annotation is of the image {}, which isn't listed", printable(pending.picture));
      if (!places.contains(pending.category))
        reject("an annotation has the category {}, which isn't listed", pending.category);
      pending.object.category = places[pending.category];
      coco_.pictures[picture->second].objects.push_back(std::move(pending.object));
    }
    return std::move(coco_);
  }

 private:
  struct Pending {
    std::string picture;
    std::int64_t category;
    Coco::Object object;
  };

  /// Some tools write an id as text in one place, and as a number in another.
  static std::string text_of(const Json& id) {
    return id.is_string() ? id.get<std::string>() : id.dump();
  }

  static std::int64_t whole(const Json& number, double most) {
    const std::optional<double> given = number.is_null() ? 0.0 : number_in(number);
    if (!given)
      reject("it has '{}' where a number belongs", printable(text_of(number).substr(0, 40)));
    const double value = *given;
    if (!(std::abs(value) <= most)) reject("the number {} is too large", value);
    return static_cast<std::int64_t>(value);
  }

  /// Roboflow lists the project itself as the first category, and as the parent of all others.
  void drop_parent_category() {
    if (categories_.size() < 2) return;
    const auto first = categories_.begin();
    const auto is_child = [&](const auto& other) { return parents_[other.first] == first->second; };
    if (parents_[first->first] != first->second &&
        std::all_of(std::next(first), categories_.end(), is_child) &&
        std::ranges::count(objects_, first->first, &Pending::category) == 0)
      categories_.erase(first);
  }

  void add_picture(const Json& entry) {
    const auto side = [&](const char* key) {
      return static_cast<int>(whole(entry.value(key, Json()), limits::image_side));
    };
    if (!pictures_.emplace(text_of(entry.at("id")), coco_.pictures.size()).second)
      reject("two images have the id {}", printable(text_of(entry.at("id"))));
    coco_.pictures.push_back(
        {entry.at("file_name"), side("width"), side("height"), {}, entry.at("id").dump()});
  }

  void add_category(const Json& entry) {
    if (!categories_.emplace(whole(entry.at("id"), 1e15), composed(text_of(entry.at("name"))))
             .second)
      reject("two categories have the id {}", text_of(entry.at("id")));
    parents_[whole(entry.at("id"), 1e15)] = composed(text_of(entry.value("supercategory", Json())));
    if (categories_.size() > limits::classes)
      reject("it has more categories than the limit of {}", limits::classes);
  }

  void add_object(const Json& entry) {
    Coco::Outline outline;
    const Json shape = entry.value("segmentation", Json());
    if (shape.is_object()) {
      const Json& counts = shape.at("counts");
      if (counts.is_string()) outline.runs = expand_runs(counts.get<std::string>());
      for (const Json& count : counts.is_string() ? Json::array() : counts)
        outline.runs.push_back(static_cast<std::uint32_t>(whole(count, limits::image_pixels)));
    } else if (shape.is_array() && !shape.empty()) {
      for (const Json& points : shape[0].is_array() ? shape : Json::array({shape})) {
        std::vector<float>& polygon = outline.polygons.emplace_back();
        for (const Json& point : points) {
          whole(point, 100 * limits::image_side);
          polygon.push_back(point.get<float>());
        }
        if (polygon.size() % 2 != 0) reject("a polygon has an odd count of numbers");
      }
    }
    std::optional<TrueBox> box;
    if (const Json list = entry.value("bbox", Json()); !list.empty()) {
      const Json crowd = entry.value("iscrowd", Json());
      box = coco_box(list);
      box->crowd = crowd == 1 || crowd == true;
    }
    objects_.push_back({text_of(entry.at("image_id")),
                        whole(entry.at("category_id"), 1e15),
                        {0, std::move(outline), box}});
  }

  Coco coco_;
  std::string section_;
  bool has_images_ = false;
  std::map<std::string, std::size_t> pictures_;  ///< Their places, by id.
  std::map<std::int64_t, std::string> categories_;
  std::map<std::int64_t, std::string> parents_;  ///< The name of each one's supercategory.
  std::vector<Pending> objects_;
};

void paint_polygon(const std::vector<float>& points, std::uint32_t value, int width, int height,
                   std::uint32_t* image) {
  const auto first_pixel = [](double position, int size) {
    return static_cast<int>(std::clamp<double>(std::ceil(position - 0.5), 0, size));
  };
  std::vector<std::pair<int, int>> crossings;  // Of an edge with a row: the row, and the column.
  for (std::size_t i = 0; i < points.size(); i += 2) {
    const std::size_t next = (i + 2) % points.size();
    const double x = points[i];
    const double y = points[i + 1];
    const double rise = points[next + 1] - y;
    const int end = first_pixel(std::max<double>(y, points[next + 1]), height);
    for (int row = first_pixel(std::min<double>(y, points[next + 1]), height); row < end; ++row)
      crossings.emplace_back(row,
                             first_pixel(x + (row + 0.5 - y) * (points[next] - x) / rise, width));
  }
  std::ranges::sort(crossings);
  for (std::size_t i = 0; i + 1 < crossings.size(); i += 2) {
    std::uint32_t* row = image + std::int64_t{crossings[i].first} * width;
    std::fill(row + crossings[i].second, row + crossings[i + 1].second, value);
  }
}

}  // namespace

Coco parse_coco(std::string_view bytes) {
  return with_json_text(bytes, [](std::string_view text) {
    CocoReader reader;
    std::ignore = CocoReader::Json::parse(text, std::ref(reader));
    return reader.finish();
  });
}

std::vector<CocoResult> parse_coco_results(std::string_view bytes) {
  using Json = nlohmann::json;
  std::vector<CocoResult> results;
  const auto take = [&](int depth, Json::parse_event_t event, const Json& entry) {
    if (depth > limits::json_depth) reject("it nests deeper than {}", limits::json_depth);
    if (depth == 0 && event != Json::parse_event_t::array_start &&
        event != Json::parse_event_t::array_end)
      reject("it isn't a list of detections, as a file of COCO's results is");
    if (depth != 1 || event != Json::parse_event_t::object_end) return true;
    if (!entry.at("category_id").is_number_integer()) reject("a 'category_id' is no whole number");
    results.push_back({entry.at("image_id").dump(), entry.at("category_id"),
                       coco_box(entry.at("bbox")), entry.at("score")});
    return false;
  };
  with_json_text(bytes, [&](std::string_view text) {
    if (!Json::parse(text, take).empty()) reject("its list holds something other than detections");
  });
  return results;
}

std::string write_coco_results(const std::vector<CocoResult>& results) {
  std::string text;
  for (const auto& [picture, category, box, score] : results) {
    text += fmt::format(
        R"({}{{"image_id": {}, "category_id": {}, "bbox": [{}, {}, {}, {}], "score": {}}})",
        text.empty() ? "" : ",\n", picture, category, box.x0, box.y0, box.x1 - box.x0,
        box.y1 - box.y0, score);
  }
  return "[" + text + "]\n";
}

std::string coco_id_for(const std::string& name) {
  constexpr std::size_t most_digits = 15;  // What any reader of JSON keeps.
  const bool is_number = !name.empty() && name.size() <= most_digits &&
                         name.find_first_not_of("0123456789") == std::string::npos;
  return is_number ? std::to_string(std::stoll(name)) : nlohmann::json(as_utf8(name)).dump();
}

std::string plain_coco_id(const std::string& id) {
  return coco_id_for(id.starts_with('"') ? nlohmann::json::parse(id).get<std::string>() : id);
}

void paint(const Coco::Outline& outline, std::uint32_t value, int width, int height,
           std::uint32_t* image) {
  for (const std::vector<float>& points : outline.polygons)
    paint_polygon(points, value, width, height, image);
  if (outline.runs.empty()) return;
  const std::int64_t total =
      std::accumulate(outline.runs.begin(), outline.runs.end(), std::int64_t{0});
  if (total != std::int64_t{width} * height)
    reject("an annotation's runs cover {} pixels, but its image has {}x{}", total, width, height);
  std::int64_t at = 0;
  for (std::size_t i = 0; i < outline.runs.size(); at += outline.runs[i++]) {
    for (std::int64_t p = at; i % 2 == 1 && p < at + outline.runs[i]; ++p)
      image[p % height * width + p / height] = value;
  }
}

}  // namespace convolt
