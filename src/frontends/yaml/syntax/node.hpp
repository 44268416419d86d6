#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/fail.hpp"

namespace convolt::yaml {

/// Where a value was written. The line counts from 1, and is 0 in a source without lines.
struct Place {
  std::shared_ptr<const std::string> source;
  int line = 0;

  static Place named(std::string source);
};

/// "small.yaml:12".
std::string to_string(const Place& place);

/// A YAML value that knows its place. A scalar stays text until its reader says what it expects,
/// so a class called `no` never turns into false.
struct Node {
  enum class Kind { null, scalar, list, map };

  Kind kind = Kind::null;
  std::string key;  ///< Its key, in a map.
  std::string text;
  bool quoted = false;      ///< It is meant as text, whatever it looks like.
  std::vector<Node> items;  ///< A list's or a map's, in the order written.
  Place place;

  static Node plain(std::string text);
  static Node string(std::string text);
  static Node number(double value);
  static Node flag(bool value) { return plain(value ? "true" : "false"); }
  static Node list() { return {.kind = Kind::list}; }
  static Node map() { return {.kind = Kind::map}; }

  template <class T>
  static Node numbers(const std::vector<T>& values) {
    Node node = list();
    for (const T value : values) node.items.push_back(number(static_cast<double>(value)));
    return node;
  }

  bool is_null() const { return kind == Kind::null; }
  bool is_scalar() const { return kind == Kind::scalar; }
  bool is_list() const { return kind == Kind::list; }
  bool is_map() const { return kind == Kind::map; }

  /// A map's value for `name`, or null.
  const Node* find(std::string_view name) const;
  Node* find(std::string_view name);

  /// Makes this a map if it is null, and adds or replaces a value.
  Node& set(std::string name, Node value);
  void erase(std::string_view name);

  /// Gives `where` to this node and all below it that have no place yet.
  Node& locate(const Place& where);
};

/// The node and all below it.
std::size_t count_values(const Node& node);

/// For a message: "'abc'", "a list of 3", "nothing".
std::string describe(const Node& node);

/// In single quotes, shortened, and free of control characters.
std::string quote(std::string_view text);

/// Throws `ErrorCode::invalid_model` with the place before the message.
template <class... Args>
[[noreturn]] void fail_at(const Place& place, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid_model,
              to_string(place) + ": " + fmt::vformat(format, fmt::make_format_args(args...)));
}

}  // namespace convolt::yaml
