#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frontends/yaml/blocks.hpp"
#include "frontends/yaml/layers.hpp"
#include "frontends/yaml/ports.hpp"
#include "frontends/yaml/variables.hpp"

namespace convolt {

/// A model's inputs, blocks, layers and outputs as they are written, and the flat list that they
/// expand to.
///
/// Names follow PyTorch's. A block is an nn.Sequential: what is in it goes by its `name` or its
/// position, after the block's own name and a dot. A named repeat is one too, around its
/// repetitions; an unnamed one takes a position for each.
class Architecture {
 public:
  /// As they are written. Any may be null.
  struct Sections {
    yaml::Node inputs;
    yaml::Node blocks;
    yaml::Node layers;
    yaml::Node outputs;
  };

  using Names = std::vector<std::pair<std::string, Source>>;

  /// `classes` is 0 while the data has yet to say. Layers are then checked with a stand-in.
  Architecture(Sections sections, int classes);

  /// Adds one item to `layers`. After a throw, the object is good for its sections alone.
  void append(const yaml::Node& item);

  const Sections& sections() const { return sections_; }
  const std::vector<NamedInput>& inputs() const { return inputs_; }
  int classes() const { return classes_; }

  /// Throws if a layer counts on classes that aren't known, or if `outputs` does.
  const std::vector<Layer>& layers() const;

  /// Whether the last layer has this type, which is known before the classes are.
  bool ends_in(std::string_view type) const;

  /// Throws if one is unknown. Without the section, the last layer has to be the only one.
  Names outputs() const;

  /// All that `from` could name at the end.
  Names names() const;

 private:
  /// A list of entries being expanded: the model's own, or a block's in one use of it.
  struct Scope {
    std::string prefix;
    Variables variables;
    Source input;
    Source last;  ///< What the next entry reads by default.
    int position = 0;
    int depth = 0;
    std::string shares;  ///< The prefix of the block whose parameters this use of one reads.
  };

  struct Named {
    Source source;
    yaml::Place place;
    bool is_repeat = false;
  };

  /// One repetition of an entry.
  struct Use {
    std::string name;  ///< In full, as the next is.
    std::string shares;
    std::vector<Source> inputs;
  };

  Scope make_scope(std::string prefix, Source input, int depth) const;
  void expand(const LayerEntry& entry, Scope& scope);
  Source expand_once(const LayerEntry& entry, const Use& use, Scope& scope);
  Source add_layer(const LayerEntry& entry, const Use& use, Scope& scope);
  Source use_block(const LayerEntry& entry, const Use& use, Scope& outer);
  std::vector<Source> inputs_of(const LayerEntry& entry, const Scope& scope) const;
  std::string shared_by(const LayerEntry& entry, const std::string& name, std::int64_t repetition,
                        const Scope& scope) const;
  Source find(const yaml::Node& name, const Scope& scope) const;
  void expect_single(Source source, const yaml::Place& place) const;
  void give_name(const std::string& name, const Named& named);
  void count_entries(const yaml::Place& place, std::size_t count = 1);
  void note_use_of_classes(const Scope& scope, const yaml::Place& place);

  Sections sections_;
  std::vector<NamedInput> inputs_;
  LayerBlocks blocks_;
  int classes_;
  Scope top_;
  std::vector<Layer> layers_;
  std::map<std::string, Named> names_;  ///< Of layers, blocks and repeats, in full.
  std::size_t entries_ = 0;
  std::optional<yaml::Place> first_use_of_classes_;
};

}  // namespace convolt
