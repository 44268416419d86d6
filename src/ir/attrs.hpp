#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

/// Makes the struct `Type` an `Attribute`, given the names of its members. It doesn't compile
/// unless all are named, so none can be missing from a problem's text, which is every cache's key.
#define CONVOLT_ATTRIBUTE(Type, ...)                                       \
  constexpr std::string_view attribute_name(const Type*) { return #Type; } \
  inline void write_field(std::string& text, const Type& attribute) {      \
    const auto& [__VA_ARGS__] = attribute;                                 \
    write_fields(text, #__VA_ARGS__, __VA_ARGS__);                         \
  }

namespace convolt {

template <class T>
concept Attribute = requires(const T* value) {
  attribute_name(value);
};

/// An operator's settings: a few plain structs, at most one of each type. A convolution has its
/// `ConvSettings`, and fusion may add an `Activation`.
class Attrs {
 public:
  Attrs() = default;

  template <Attribute... T>
  Attrs(const T&... values) {
    (set(values), ...);
  }

  template <Attribute T>
  Attrs& set(const T& value) {
    return put({attribute_name(&value), std::make_shared<T>(value),
                [](std::string& text, const void* own) {
                  write_field(text, *static_cast<const T*>(own));
                }});
  }

  /// Adds all of `other`, whose values win.
  Attrs& merge(const Attrs& other);

  template <Attribute T>
  bool has() const {
    return find(name<T>()) != nullptr;
  }

  /// Asking for one that is missing is a bug, and throws `ErrorCode::internal`.
  template <Attribute T>
  T get() const {
    return *static_cast<const T*>(expect(name<T>()));
  }

  template <Attribute T>
  T get_or_default() const {
    return has<T>() ? get<T>() : T{};
  }

  /// "Activation{kind=1 coefficient=0} NormSettings{eps=1e-05 momentum=0.1}".
  friend std::string to_string(const Attrs& attrs);

 private:
  struct Entry {
    std::string_view name;
    std::shared_ptr<const void> value;
    void (*write)(std::string& text, const void* value);
  };

  template <class T>
  static constexpr std::string_view name() {
    return attribute_name(static_cast<const T*>(nullptr));
  }

  Attrs& put(Entry entry);
  const void* find(std::string_view type) const;
  const void* expect(std::string_view type) const;

  std::vector<Entry> entries_;  ///< Sorted by name.
};

// The text of an attribute's members.

void write_integer(std::string& text, std::int64_t value);
void write_number(std::string& text, double value);

/// Writes the first of the comma-separated `names` and an equals sign, and takes it off.
void write_name(std::string& text, std::string_view& names);

template <class T>
requires std::integral<T> || std::is_enum_v<T>
void write_field(std::string& text, T value) {
  write_integer(text, static_cast<std::int64_t>(value));
}

template <std::floating_point T>
void write_field(std::string& text, T value) {
  write_number(text, value);
}

template <class List>
requires requires(const List& list) { std::begin(list); }
void write_field(std::string& text, const List& list) {
  text += '[';
  for (const auto& value : list) {
    if (text.back() != '[') text += ',';
    write_field(text, value);
  }
  text += ']';
}

template <class... T>
void write_fields(std::string& text, std::string_view names, const T&... values) {
  text += '{';
  ((write_name(text, names), write_field(text, values)), ...);
  text += '}';
}

}  // namespace convolt
