#pragma once

namespace convolt {

/// The way from a public class to what stands behind it. Those classes name this one as a friend.
struct Internals {
  static auto& backend(auto&& device) { return device.backend_; }
  static auto& executor(const auto& stream) { return *stream.executor_; }
  static const auto& shared_executor(const auto& stream) { return stream.executor_; }
  static const auto& architecture(const auto& model) { return *model.architecture_; }
  static auto& base(auto& model) { return model.base_; }
  static const auto& built_in_normalization(const auto& model) { return model.built_in_; }
  static auto& pretrained(auto& model) { return model.pretrained_; }
  static auto& backbone_reader(auto& model) { return model.backbone_reader_; }
  static const auto& arrays(const auto& model) { return model.arrays_; }
  static const auto& key_places(const auto& model) { return model.key_places_; }
  static auto& provenance(auto& model) { return model.provenance_; }
  static auto& state(auto& network) { return *network.state_; }
  static auto& group(const auto& ranks) { return ranks.group_; }
};

}  // namespace convolt
