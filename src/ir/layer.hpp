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

class LayerBuilder;

/// What a key takes in a model file, and the KeyValue that it becomes.
enum class KeyKind {
  flag,     ///< bool
  integer,  ///< int64_t
  number,   ///< double
  choice,   ///< std::string: one of `choices`
  axes,     ///< Ints: one entry for all spatial axes, or one for each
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

  /// Checks the input shapes, declares the parameters and adds the nodes. Returns the output.
  ValueId (*build)(LayerBuilder& builder, const Keys& keys, std::span<const ValueId> inputs);

  bool joins = false;  ///< It reads two or more layers, where the others read exactly one.

  std::string_view key() const { return name; }
};

/// Every kind of layer that a model file can name.
using LayerDefs = Registered<LayerDef>;

/// One layer of a model, with blocks expanded and keys checked.
struct Layer {
  static constexpr int model_input = -1;

  const LayerDef* def = nullptr;
  Keys keys;                ///< Defaults included.
  std::string name;         ///< Unique; what its parameters' names start with.
  std::vector<int> inputs;  ///< The places of earlier layers, or `model_input`.
  std::string origin;       ///< For errors: "small.yaml:12".
  bool fixed = false;       ///< It runs in training as it does in inference.
};

}  // namespace convolt
