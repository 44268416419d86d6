#pragma once

#include <functional>

#include "frontends/yaml/syntax/values.hpp"

/// Keys of a model file that are tied to the members they stand for, so that one list serves both
/// reading and writing.
namespace convolt::fields {

struct Field {
  std::string name;
  std::function<void(const yaml::Node&)> read;
  std::function<yaml::Node()> write;  ///< Returns null to leave the key out.
};

using Fields = std::vector<Field>;

/// Refuses any other key. `owner` is the section's name in a message.
void read_fields(const yaml::Node& section, std::string_view owner, const Fields& fields);
yaml::Node write_fields(const Fields& fields);

/// How values of one type are read and written.
template <class T>
struct Codec {
  std::function<T(const yaml::Node&)> read;
  std::function<yaml::Node(const T&)> write;
};

Codec<bool> flag();
Codec<double> number(yaml::Range range);
Codec<int> integer(yaml::Range range);
Codec<std::string> text();

/// Two numbers in `range`, for which `fit` holds.
std::pair<double, double> read_pair(const yaml::Node& node, yaml::Range range,
                                    std::string_view expected, bool (*fit)(double, double));

/// `names` are in the order of the enumeration.
template <class Enum>
Codec<Enum> choice(const std::vector<std::string>& names) {
  const auto read = [names](const yaml::Node& node) {
    return static_cast<Enum>(yaml::as_choice(node, names));
  };
  const auto write = [names](Enum value) {
    const auto index = static_cast<std::size_t>(value);
    return yaml::Node::plain(index < names.size() ? names[index] : std::to_string(index));
  };
  return {read, write};
}

/// A struct, as a map of the fields that `fields_of` ties to it.
template <class T>
Codec<T> section(const char* owner, Fields (*fields_of)(T&)) {
  const auto read = [=](const yaml::Node& node) {
    T value;
    read_fields(node, owner, fields_of(value));
    return value;
  };
  const auto write = [=](const T& value) {
    T copy = value;
    return write_fields(fields_of(copy));
  };
  return {read, write};
}

template <class T>
Field field(const char* name, T& member, const Codec<T>& codec) {
  return {name, [&member, codec](const yaml::Node& node) { member = codec.read(node); },
          [&member, codec] { return codec.write(member); }};
}

/// Left out while it has its type's default value.
template <class T>
Field optional_field(const char* name, T& member, const Codec<T>& codec) {
  return {name, field(name, member, codec).read,
          [&member, codec] { return member == T() ? yaml::Node() : codec.write(member); }};
}

/// Left out while it is unset.
template <class T>
Field field(const char* name, std::optional<T>& member, const Codec<T>& codec) {
  return {name, [&member, codec](const yaml::Node& node) { member = codec.read(node); },
          [&member, codec] { return member ? codec.write(*member) : yaml::Node(); }};
}

/// A list, or a single value for a list of one. Left out while it is empty.
template <class T>
Field field(const char* name, std::vector<T>& member, const Codec<T>& codec) {
  const auto read = [&member, codec](const yaml::Node& node) {
    for (const yaml::Node& item : yaml::as_list(node)) member.push_back(codec.read(item));
  };
  const auto write = [&member, codec] {
    yaml::Node list = member.empty() ? yaml::Node() : yaml::Node::list();
    for (const T& value : member) list.items.push_back(codec.write(value));
    return list;
  };
  return {name, read, write};
}

}  // namespace convolt::fields
