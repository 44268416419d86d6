#include <expat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <exception>
#include <memory>
#include <optional>

#include "formats/box_labels.hpp"
#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "formats/list_label.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

class VocReader {
 public:
  VocLabels read(std::string_view text) {
    // The text is UTF-8 by now, whatever its declaration says.
    const std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser(
        XML_ParserCreate("UTF-8"), XML_ParserFree);
    if (parser == nullptr) throw std::bad_alloc();
    parser_ = parser.get();
    XML_SetUserData(parser_, this);
    XML_SetElementHandler(
        parser_,
        [](void* self, const char* name, const char**) {
          guarded(self, [&](VocReader& reader) { reader.open(name); });
        },
        [](void* self, const char*) { guarded(self, [](VocReader& reader) { reader.close(); }); });
    XML_SetCharacterDataHandler(parser_, [](void* self, const char* part, int size) {
      guarded(self, [&](VocReader& reader) { reader.text_.append(part, size); });
    });
    XML_SetEntityDeclHandler(parser_, [](void* self, const char*, int, const char*, int,
                                         const char*, const char*, const char*, const char*) {
      guarded(self, [](VocReader&) { reject("it declares an entity, and those aren't expanded"); });
    });
    const XML_Status status = XML_Parse(parser_, text.data(), static_cast<int>(text.size()), 1);
    if (failure_) std::rethrow_exception(failure_);
    if (status != XML_STATUS_OK)
      reject("line {} isn't XML: {}", line(), XML_ErrorString(XML_GetErrorCode(parser_)));
    return std::move(labels_);
  }

 private:
  static constexpr std::array corner_names{"xmin", "ymin", "xmax", "ymax"};

  /// No exception may pass through expat.
  template <class Action>
  static void guarded(void* self, const Action& action) {
    auto& reader = *static_cast<VocReader*>(self);
    try {
      if (!reader.failure_) action(reader);
    } catch (...) {
      reader.failure_ = std::current_exception();
      XML_StopParser(reader.parser_, XML_FALSE);
    }
  }

  std::uint64_t line() const { return XML_GetCurrentLineNumber(parser_); }

  bool is_at(std::initializer_list<std::string_view> below_root) const {
    return std::equal(path_.begin() + 1, path_.end(), below_root.begin(), below_root.end());
  }

  double number() const {
    const std::optional<double> value = read_number(trimmed(text_));
    if (value && std::abs(*value) <= 100 * limits::image_side) return *value;
    reject("line {} has '{}' for <{}>; expected a number of pixels", line(),
           printable(text_.substr(0, 40)), path_.back());
  }

  void open(std::string_view name) {
    path_.push_back(lower_case(name));
    text_.clear();
    if (path_.size() > limits::xml_depth) reject("it nests deeper than {}", limits::xml_depth);
    if (path_[0] != "annotation") {
      reject("it starts with <{}>, where Pascal VOC's files have <annotation>",
             printable(name.substr(0, 40)));
    }
    if (is_at({"object"})) object_ = {};
  }

  void close() {
    const std::string_view text = trimmed(text_);
    if (is_at({"size", "width"}) && !text.empty()) labels_.width = static_cast<int>(number());
    if (is_at({"size", "height"}) && !text.empty()) labels_.height = static_cast<int>(number());
    if (is_at({"object", "name"})) object_.name = read_label(text);
    if (is_at({"object", "difficult"}))
      object_.is_difficult = text == "1" || lower_case(text) == "true";
    for (std::size_t i = 0; i < corner_names.size(); ++i) {
      if (is_at({"object", "bndbox", corner_names[i]})) object_.corners[i] = number();
    }
    if (is_at({"object"})) add_object();
    path_.pop_back();
  }

  void add_object() {
    const auto corner = [&](std::size_t i) {
      if (std::isnan(object_.corners[i]))
        reject("the object that ends on line {} has no <{}>", line(), corner_names[i]);
      return object_.corners[i];
    };
    if (object_.name.empty()) reject("the object that ends on line {} has no <name>", line());
    // A box that was drawn from right to left has its corners swapped.
    const auto [x0, x1] = std::minmax({corner(0), corner(2)});
    const auto [y0, y1] = std::minmax({corner(1), corner(3)});
    labels_.boxes.push_back({x0, y0, x1, y1, 0, object_.is_difficult});
    labels_.names.push_back(object_.name);
  }

  struct Object {
    std::string name;
    std::array<double, 4> corners{NAN, NAN, NAN, NAN};
    bool is_difficult = false;
  };

  XML_Parser parser_ = nullptr;
  std::exception_ptr failure_;
  std::vector<std::string> path_;
  std::string text_;  ///< Since the last element was opened.
  Object object_;
  VocLabels labels_;
};

}  // namespace

VocLabels parse_voc(std::string_view bytes) {
  const std::string text = decode_labels(bytes);
  return trimmed(text).empty() ? VocLabels() : VocReader().read(text);
}

}  // namespace convolt
