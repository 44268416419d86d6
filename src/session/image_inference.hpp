#pragma once

#include "session/network_state.hpp"

namespace convolt {

/// What a `Network` and a `Predictor` each do in their own way.
struct Inferrer {
  const NetworkState& network;
  /// As `NetworkState::predict`.
  std::function<Tensors(const Tensors& inputs, const ValueIds& values)> predict;
  /// Calls `use` with a session that is ready for inference, and that no other thread uses.
  std::function<void(const std::function<void(Session&)>& use)> with_session;
};

/// What `infer_frame`, `infer_bytes` and `infer_file` say.
Prediction result_for(const Inferrer& inferrer, const Frame& frame,
                      const PredictionOptions& options);
Prediction result_for(const Inferrer& inferrer, std::span<const std::byte> file,
                      const PredictionOptions& options);
Prediction result_for(const Inferrer& inferrer, const std::filesystem::path& file,
                      const PredictionOptions& options);

}  // namespace convolt
