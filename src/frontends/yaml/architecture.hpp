#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frontends/yaml/blocks.hpp"
#include "frontends/yaml/variables.hpp"

namespace convolt {

/// A model's `blocks` and `layers` as they are written, and the flat list that they expand to.
///
/// Names follow PyTorch's. A block is an nn.Sequential: what is in it goes by its `name` or its
/// position, after the block's own name and a dot. A named repeat is one too, around its
/// repetitions; an unnamed one takes a position for each.
class Architecture {
 public:
  /// `classes` is 0 while the data has yet to say. Layers are then checked with a stand-in.
  Architecture(yaml::Node blocks, const yaml::Node& layers, int classes);

  /// Adds one item to `layers`. After a throw, the object is good for its sections alone.
  void append(const yaml::Node& item);

  const yaml::Node& blocks_section() const { return blocks_section_; }
  const yaml::Node& layers_section() const { return layers_section_; }
  int classes() const { return classes_; }

  /// Throws if a layer counts on classes that aren't known, or the output isn't the last layer.
  const std::vector<Layer>& layers() const;

  std::map<std::string, int> outputs_by_name() const;

 private:
  /// A list of entries being expanded: the model's own, or a block's in one use of it.
  struct Scope {
    std::string prefix;
    Variables variables;
    int input = Layer::model_input;
    int last = Layer::model_input;  ///< What the next entry reads by default.
    int position = 0;
    int depth = 0;
  };

  struct Named {
    int layer;
    yaml::Place place;
  };

  Scope make_scope(std::string prefix, int input, int depth) const;
  void expand(const LayerEntry& entry, Scope& scope);
  int expand_once(const LayerEntry& entry, const std::string& name, std::vector<int> inputs,
                  Scope& scope);
  int add_layer(const LayerEntry& entry, const std::string& name, std::vector<int> inputs,
                Scope& scope);
  int use_block(const LayerEntry& entry, const std::string& name, int input, Scope& outer);
  std::vector<int> inputs_of(const LayerEntry& entry, const Scope& scope) const;
  int find(const yaml::Node& name, const Scope& scope) const;
  void give_name(const std::string& name, int layer, const yaml::Place& place);
  void count_entries(const yaml::Place& place, std::size_t count = 1);
  void note_use_of_classes(const Scope& scope, const yaml::Place& place);

  yaml::Node blocks_section_;
  yaml::Node layers_section_ = yaml::Node::list();
  LayerBlocks blocks_;
  int classes_;
  Scope top_;
  std::vector<Layer> layers_;
  std::map<std::string, Named> names_;  ///< Of layers, blocks and repeats, in full.
  std::size_t entries_ = 0;
  std::optional<yaml::Place> first_use_of_classes_;
};

}  // namespace convolt
