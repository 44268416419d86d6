#pragma once

#include <optional>
#include "frontends/yaml/key_places.hpp"
#include "ir/module.hpp"
#include "ops/input/warp.hpp"

namespace convolt {

/// The names under which a program takes a batch.
namespace binding {

inline std::string input(std::size_t port = 0) { return "input:" + std::to_string(port); }

inline constexpr const char* labels = ":labels";  ///< The field of a task that has just one.
inline constexpr const char* order = ":order";
inline constexpr const char* normalization = ":normalization";

}  // namespace binding

/// Adds the nodes that take a batch out of the examples and augment it: first its inputs, and then
/// the fields that an objective asks for, which follow the same order.
class BatchLoader {
 public:
  /// With `gather`, a batch is so many of the examples, picked through `binding::order`. Otherwise
  /// it is all of them.
  BatchLoader(Graph& graph, const LoadSettings& settings, const WarpSettings& warps = {},
              std::optional<int64_t> gather = {})
      : graph_(graph), settings_(settings), warp_settings_(warps), gather_(gather) {}

  /// The Module's inputs, from examples of these types, for a network that computes in `dtype`.
  ValueIds inputs(const Module& module, const Types& examples, DType dtype);

  /// Whether the inputs are moved, and whether they are mixed with each other.
  bool moves() const;
  bool mixes() const { return warp_settings_.mixes(); }

  /// Whether the host has cut each from a larger image.
  bool is_cropped() const { return settings_.is_cropped; }

  /// A field with an i32 for each example, which ignores any mixing. A batch has at most one.
  ValueId labels(const std::string& field);

  /// A field of this type, channels first, that follows the inputs as its `kind` says. It comes out
  /// in float32, with `shape` for each example.
  ValueId follow(const std::string& field, Warped kind, DType dtype, const Shape& stored,
                 const Shape& shape);

  /// The `BoxRow`s of the batch, from `binding::labels`, which has so many for each example.
  ValueId boxes(int rows);

 private:
  ValueId all_boxes(int rows);
  Node& add_mosaics(ValueId batch);
  Node& add_load(const OpDef& op, const LoadSettings& settings, ValueId examples, ValueId batch,
                 Segment segment);
  Node& add_warp(Warped kind, ValueId examples, ValueId batch, Segment segment);
  void draw_warps(Segment segment);

  Graph& graph_;
  LoadSettings settings_;
  WarpSettings warp_settings_;
  std::optional<int64_t> gather_;
  int64_t count_ = 0;  ///< Of the examples that batches come from.
  int64_t batch_ = 0;
  ValueId images_ = no_value;  ///< The examples of the first input.
  ValueId warps_ = no_value;
};

/// Throws `ErrorCode::invalid_model` unless the Module's input can take what `key` asks for.
void check_augmentation(const Module& module, const LoadSettings& settings, const std::string& key,
                        const KeyPlaces& places);

/// The same for `train.augment`, on examples of this type.
void check_augmentation(const Module& module, const Augmentation& augment, DType examples,
                        const KeyPlaces& places);

}  // namespace convolt
