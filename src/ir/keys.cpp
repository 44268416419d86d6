#include "ir/keys.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace convolt {
namespace {

template <class T>
const T& get(const Keys& keys, std::string_view name) {
  const T* value = std::get_if<T>(keys.find(name));
  if (value == nullptr) {
    fail(ErrorCode::internal, "'{}' is missing or of another type in {{{}}}", name,
         to_string(keys));
  }
  return *value;
}

std::string text_of(const Ints& values) {
  std::string text = "[";
  for (const std::int64_t value : values) {
    text += fmt::format("{}{}", text.size() > 1 ? "," : "", value);
  }
  return text + "]";
}

template <class T>
std::string text_of(const T& value) {
  return fmt::format("{}", value);
}

}  // namespace

Keys::Keys(std::initializer_list<Entry> entries) {
  for (const auto& [name, value] : entries) set(name, value);
}

Keys& Keys::set(std::string_view name, KeyValue value) {
  const auto place = std::partition_point(entries_.begin(), entries_.end(),
                                          [&](const Entry& entry) { return entry.first < name; });
  if (place != entries_.end() && place->first == name) {
    place->second = std::move(value);
  } else {
    entries_.emplace(place, name, std::move(value));
  }
  return *this;
}

const KeyValue* Keys::find(std::string_view name) const {
  for (const Entry& entry : entries_) {
    if (entry.first == name) return &entry.second;
  }
  return nullptr;
}

bool Keys::flag(std::string_view name) const { return get<bool>(*this, name); }

std::int64_t Keys::integer(std::string_view name) const { return get<std::int64_t>(*this, name); }

double Keys::number(std::string_view name) const { return get<double>(*this, name); }

const std::string& Keys::text(std::string_view name) const { return get<std::string>(*this, name); }

const Ints& Keys::integers(std::string_view name) const { return get<Ints>(*this, name); }

std::string to_string(const Keys& keys) {
  std::string text;
  for (const Keys::Entry& entry : keys.entries()) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", entry.first,
                        std::visit([](const auto& value) { return text_of(value); }, entry.second));
  }
  return text;
}

}  // namespace convolt
