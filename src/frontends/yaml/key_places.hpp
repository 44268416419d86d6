#pragma once

#include "convolt/model.hpp"
#include "frontends/yaml/syntax/node.hpp"

namespace convolt {

/// Where the keys of a model's `data` and `train` were written, for the mistakes in them that show
/// only beside the layers or the data. A default, and a value that code has changed since, is at
/// the model's origin.
class KeyPlaces {
 public:
  KeyPlaces() = default;

  /// For a model that has just been read from `file`.
  KeyPlaces(const Model& model, const yaml::Node& file);

  /// For the model as it is now.
  explicit KeyPlaces(const Model& model);

  /// Of a key such as "train.augment.shift" or "train.groups.0".
  const yaml::Place& operator[](std::string_view path) const;

  /// Throws `ErrorCode::invalid_model` with the place of that key before the message.
  template <class... Args>
  [[noreturn]] void refuse(std::string_view path, fmt::format_string<Args...> format,
                           Args&&... args) const {
    yaml::fail_at((*this)[path], format, std::forward<Args>(args)...);
  }

  /// The two sections with all keys spelled out, each value at its place.
  const yaml::Node& data() const { return *sections_.find("data"); }
  const yaml::Node& train() const { return *sections_.find("train"); }

 private:
  yaml::Node sections_;
};

}  // namespace convolt
