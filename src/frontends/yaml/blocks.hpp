#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontends/yaml/syntax/node.hpp"
#include "ir/layer.hpp"

namespace convolt {

/// One item of a list of layers, as it is written: `relu`, or `conv: {...}`.
struct LayerEntry {
  std::string type;               ///< A kind of layer, or a block.
  const LayerDef* def = nullptr;  ///< Null for a block.
  yaml::Node keys;                ///< A map, at the entry's place.
};

/// A reusable list of layers.
struct LayerBlock {
  yaml::Node parameters;  ///< A map from names to defaults, with null where there is none.
  std::vector<LayerEntry> entries;
};

/// A model file's `blocks` section, and with it the words that may start an entry.
class LayerBlocks {
 public:
  /// Checks the form of every block, used or not.
  explicit LayerBlocks(const yaml::Node& section);

  /// Checks that `item` names a layer or a block, and gives it no key that it doesn't have.
  LayerEntry read_entry(const yaml::Node& item) const;

  const LayerBlock& at(const std::string& name) const { return blocks_.at(name); }

 private:
  std::vector<std::string> keys_of(const LayerEntry& entry) const;

  std::map<std::string, LayerBlock> blocks_;
};

/// Throws unless `layers` is a list with something in it.
void expect_layer_list(const yaml::Node& layers);

}  // namespace convolt
