#pragma once

#include <optional>
#include "frontends/yaml/key_places.hpp"
#include "ir/module.hpp"
#include "ops/input/load_batch.hpp"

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
  BatchLoader(Graph& graph, const LoadSettings& settings, std::optional<int64_t> gather = {})
      : graph_(graph), settings_(settings), gather_(gather) {}

  /// The Module's inputs, from examples of these types, for a network that computes in `dtype`.
  ValueIds inputs(const Module& module, const Types& examples, DType dtype);

  /// What is done to the inputs.
  const LoadSettings& settings() const { return settings_; }

  /// A field with an i32 for each example. A batch has at most one.
  ValueId labels(const std::string& field);

  /// A field of float32 values, channels first, which comes to lie as `like` does. `changes` says
  /// which of the inputs' flips and shifts it follows.
  ValueId values(const std::string& field, const TensorType& like, const LoadSettings& changes);

 private:
  Node& add_load(const OpDef& op, const LoadSettings& settings, ValueId examples, ValueId batch,
                 Segment segment);

  Graph& graph_;
  LoadSettings settings_;
  std::optional<int64_t> gather_;
  int64_t count_ = 0;  ///< Of the examples that batches come from.
};

/// Which of the inputs' `changes` a field follows that is a map of the output's size: it moves with
/// its image, but stays whole under a cutout. Throws `ErrorCode::invalid_model` if it can't.
LoadSettings changes_of_maps(const Module& module, LoadSettings changes, const KeyPlaces& places);

/// Throws `ErrorCode::invalid_model` unless the Module's input can take what `key` asks for.
void check_augmentation(const Module& module, const LoadSettings& settings, const std::string& key,
                        const KeyPlaces& places);

}  // namespace convolt
