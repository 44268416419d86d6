#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "convolt/network.hpp"

namespace convolt {

/// Limits on a `Predictor`'s memory; docs/guides/predict-in-cpp.md is the guide.
struct PredictorOptions {
  /// How many calls run at once; further ones wait. Each has streams, programs and activations of
  /// its own, made when that many first come together.
  int concurrency = 8;
  /// The largest batch that runs in one piece.
  int max_batch = 64;
  /// The programs that each of those calls keeps. The one used longest ago makes way.
  int max_programs = 8;
  /// Any other effort makes the first call of each batch size slow.
  Tuning tuning = Tuning::off;
};

/// What a `Predictor` holds.
struct PredictorUsage {
  std::int64_t programs = 0;  ///< Of all calls that can run at once.
  /// The weights in the device's memory and what is derived from them, such as folded and packed
  /// copies.
  std::int64_t weight_bytes = 0;
};

/// A trained network that any number of threads may predict with at once, sharing its weights.
///
/// Programs exist for powers of two up to `max_batch`: a GPU pads a batch to the next one, and the
/// CPU splits it. A batch gives the same bits whichever thread asks, and whatever else is running.
class CONVOLT_API Predictor {
 public:
  /// Takes over the network, whose weights then stay as they are.
  explicit Predictor(Network network, const PredictorOptions& options = {});

  /// Opens a folder written by `Network::save` or by training.
  static Predictor load(const std::filesystem::path& folder, const Device& device = Device(),
                        const PredictorOptions& options = {});

  /// No call may be under way.
  Predictor(Predictor&&) noexcept;
  Predictor& operator=(Predictor&&) noexcept;
  ~Predictor();

  /// Those of its network.
  const Model& model() const;
  const Device& device() const;
  std::vector<PortInfo> inputs() const;
  std::vector<PortInfo> outputs() const;

  /// As those of `Network`.
  Tensor predict(const Tensor& inputs, std::string_view layer = {}) const;
  std::vector<Prediction> infer(const Tensor& inputs, const PredictionOptions& options = {}) const;
  Prediction infer_frame(const Frame& frame, const PredictionOptions& options = {}) const;
  Prediction infer_bytes(std::span<const std::byte> file,
                         const PredictionOptions& options = {}) const;
  Prediction infer_file(const std::filesystem::path& image,
                        const PredictionOptions& options = {}) const;
  NamedTensors run(const NamedTensors& inputs) const;
  void predict_on(const DeviceStream& stream, const DeviceTensor& inputs,
                  const DeviceTensor& outputs, std::string_view layer = {}) const;
  void run_on(const DeviceStream& stream, const NamedDeviceTensors& inputs,
              const NamedDeviceTensors& outputs) const;

  /// May be called while others predict.
  PredictorUsage usage() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace convolt
