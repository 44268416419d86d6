#pragma once

#include <limits>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "core/registry.hpp"
#include "ir/graph.hpp"
#include "ir/keys.hpp"

namespace convolt {

class ModuleBuilder;

/// What a key takes in a model file, and the KeyValue that it becomes.
enum class KeyKind {
  flag,     ///< bool
  integer,  ///< int64_t
  number,   ///< double
  choice,   ///< std::string: one of `choices`
  axes,     ///< Ints: one entry for all spatial axes, or one for each
  list,     ///< Ints: as many as it likes
  padding,  ///< The string "same", or Ints: one entry for all sides, or before and after each axis
};

/// One key of a layer, with its default and limits.
struct Key {
  std::string_view name;
  KeyKind kind;
  std::optional<KeyValue> fallback;  ///< Without one, the key is required unless it is `optional`.
  double min = 0;                    ///< The limits hold for every entry, and are inclusive.
  double max = std::numeric_limits<std::int32_t>::max();
  std::vector<std::string> choices;
  bool optional = false;  ///< It may be left out of the Keys; the layer derives it.
};

/// A kind of layer, as a model file names it.
struct LayerDef {
  std::string_view name;
  std::vector<Key> keys;

  /// Checks the input shapes, declares the parameters and adds the nodes. Returns the outputs.
  ValueIds (*build)(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs);

  bool joins = false;  ///< It reads two or more layers, where the others read exactly one.
  bool takes_indices = false;

  /// For a layer with several outputs: how many these keys give it.
  int64_t (*count_outputs)(const Keys& keys) = nullptr;

  std::string_view key() const { return name; }
};

/// Every kind of layer that a model file can name.
using LayerDefs = Registered<LayerDef>;

}  // namespace convolt
