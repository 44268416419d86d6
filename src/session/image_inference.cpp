#include "session/image_inference.hpp"

#include "core/fail.hpp"
#include "data/fit.hpp"
#include "data/input_range.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

class FrameInference final : public ImageInference {
 public:
  FrameInference(const Inferrer& inferrer, const Frame& frame)
      : inferrer_(inferrer),
        network_(inferrer.network),
        frame_(frame),
        size_(FrameLayout(frame).size) {}

  ImageSize size() const override { return size_; }

  ImageView pixels() override { return (packed_ ? *packed_ : packed_.emplace(frame_)).view(); }

  Tensors predict(const Tensor& batch, const ValueIds& values) override {
    return inferrer_.predict({checked_input(network_.module(), batch)}, values);
  }

  Tensors run(const ImageFit& fit, const ValueIds& values,
              const Postprocessing& postprocessing) override {
    const ImageSize input = image_size_of(network_.model.input(), size_.sample_bytes);
    const Pipeline pipeline{{}, postprocessing, can_fit_on_device(fit, input)};
    const TensorType type{frame_.dtype, with_batch(1, network_.model.input())};
    expect_pixel_input(network_.module());
    const Tensor given = pipeline.fits_frame ? Tensor() : batch_for(network_.model, pixels(), fit);
    const bool needs_checks =
        pipeline.fits_frame &&
        (loses_alpha(input) || checks_single_images(network_.model, type.dtype));
    Tensors outputs;
    Tensor fitted;
    inferrer_.with_session([&](Session& session) {
      const auto program = session.inference({type}, values, true, pipeline);
      Stream& stream = session.executor().stream();
      if (pipeline.fits_frame) {
        session.frames().send(session.executor(), frame_, filled_part(size_, input, fit), fit,
                              program->memory(binding::frame));
      } else if (program->has(binding::input())) {
        stream.copy(program->memory(binding::input()), given.data(), given.bytes());
      }
      for (const auto& [binding, field] : postprocessing.fields)
        stream.copy(program->memory(binding), field.data(), field.bytes());
      program->run({Segment::forward});
      while (program->has(binding::output(outputs.size())))
        outputs.push_back(program->read(binding::output(outputs.size())));
      if (needs_checks) fitted = program->read(binding::input());
    });
    if (needs_checks) check(fitted, fit, input);
    check_prediction(network_.session.target().dtype, {}, outputs);
    return outputs;
  }

 private:
  bool loses_alpha(ImageSize input) const {
    return size_.channels % 2 == 0 && size_.channels != input.channels;
  }

  /// What is left for the host includes all that `fit_image` refuses by the frame's form.
  bool can_fit_on_device(const ImageFit& fit, ImageSize input) const {
    const Device& device = network_.session.device();
    return Internals::backend(device)->fits_frames() && !fit.tile &&
           (!frame_.is_on_gpu() || frame_.stream->device().name() == device.name()) &&
           (input.channels == size_.channels || input.channels == 1 || input.channels == 3) &&
           !(loses_alpha(input) && fit.lacks_background);
  }

  /// Refuses what `batch_for` does. Only a blank result can mean that the background hides the
  /// image, and the host then has a closer look.
  void check(const Tensor& fitted, const ImageFit& fit, ImageSize input) {
    const ImageSize part = filled_part(size_, input, fit);
    if (loses_alpha(input) &&
        is_uniform(cut(image_at(fitted, 0), {0, 0, part.width, part.height}).view()))
      batch_for(network_.model, pixels(), fit);
    check_batch(network_.model, fitted, FloatValues::automatic);
  }

  const Inferrer& inferrer_;
  const NetworkState& network_;
  const Frame frame_;
  const ImageSize size_;
  std::optional<PackedFrame> packed_;
};

}  // namespace

Prediction result_for(const Inferrer& inferrer, const Frame& frame,
                      const PredictionOptions& options) {
  FrameInference image(inferrer, frame);
  check_options(options);
  const Objective& objective = inferrer.network.objective();
  const Model& model = inferrer.network.model;
  if (std::optional<Prediction> own = objective.result_for(image, model, options))
    return std::move(*own);
  const Tensors outputs = image.run(model.crop(), inferrer.network.module().output_values(), {});
  return results_of(objective, model, outputs, options)[0];
}

Prediction result_for(const Inferrer& inferrer, std::span<const std::byte> file,
                      const PredictionOptions& options) {
  return result_for(inferrer, frame_of(decode_bytes(file).view()), options);
}

Prediction result_for(const Inferrer& inferrer, const std::filesystem::path& file,
                      const PredictionOptions& options) {
  const Image image = parse_file(file, decode_image);
  try {
    return result_for(inferrer, frame_of(image.view()), options);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_data) throw;  // The file isn't to blame.
    fail_in(printable(file.native()), error);
  }
}

}  // namespace convolt
