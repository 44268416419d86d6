#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "convolt/device_tensor.hpp"
#include "convolt/frame.hpp"
#include "convolt/model.hpp"
#include "convolt/prediction.hpp"
#include "convolt/progress.hpp"
#include "convolt/tensor.hpp"

namespace convolt {

struct NetworkState;

/// Where a share of the rows of each table lies: of the parameters of `embedding` and `nce`.
struct TableShard {
  Device device;
  double share = 1;  ///< Relative to the other shards'.
};

/// How a network is compiled. These change its speed and its rounding, and aren't saved with it.
struct NetworkOptions {
  Tuning tuning = Tuning::quick;
  bool fuse = true;                ///< Off, every layer runs as a kernel of its own.
  ProgressCallback on_tuning;      ///< Counts kernels while a program is compiled.
  std::vector<TableShard> tables;  ///< From the first rows on. Empty: on the network's device.
};

/// A tensor that is saved with the weights.
struct ParameterInfo {
  std::string name;  ///< PyTorch's: "layer1.0.conv1.weight".
  Shape shape;
  bool trainable = true;  ///< False for batch norm's running statistics, and the noise of `nce`.
  bool frozen = false;    ///< A group of the recipe holds it still, so it has no gradient.
};

/// An input or an output of a model.
struct PortInfo {
  std::string name;  ///< "input" and "output", unless the model names them.
  Shape shape;       ///< Of one example, as `run` takes or gives it.
  /// False where an ONNX file has no axis for the examples. `shape` is then the whole array's.
  bool has_batch = true;
  DType dtype = DType::f32;  ///< Of what `run` gives; i64 or u8 for some outputs of ONNX files.
};

/// How far a network has come.
struct TrainingStatus {
  std::int64_t steps = 0;          ///< One for each batch, skipped or not.
  std::int64_t skipped_steps = 0;  ///< Batches left out because a gradient overflowed.
  double loss_scale = 1;           ///< That of the next step; 1 without loss scaling.
};

/// How much of a model `Network::load_matching_weights` may leave as it is.
struct MatchOptions {
  /// Leaves the last layer as it is, and any other layer of the head that doesn't fit.
  bool fresh_head = true;
  /// Also allows a mismatch outside the head.
  bool partial = false;
};

/// What `Network::load_matching_weights` left out.
struct WeightsMatch {
  std::vector<std::string> fresh_layers;    ///< The model's, which kept their values.
  std::vector<std::string> unused_tensors;  ///< The file's, for which the model has no place.
};

/// A model with its weights on a device.
///
/// `inputs` is always a batch: N × the model's input, in either layout. Pixels of 8 or 16 bits are
/// scaled and normalised as the model says; floating-point values are taken as they are. A model
/// with an `embedding` takes indices, in any type. The first call with a new batch size compiles a
/// program, and later calls replay it.
///
/// Every tensor returned is float32, channels first and the caller's own. One thread at a time may
/// use a network.
class CONVOLT_API Network {
 public:
  /// Starts from the recipe's initialisation, drawn with its seed, or from the model's own weights.
  explicit Network(Model model, const Device& device = Device(), NetworkOptions options = {});

  /// Opens a folder written by `save` or by training, or any model that brings its weights.
  static Network load(const std::filesystem::path& path, const Device& device = Device(),
                      NetworkOptions options = {});

  Network(Network&&) noexcept;
  Network& operator=(Network&&) noexcept;
  ~Network();

  /// As it was given, but with the class names and the preprocessing of any weights loaded since.
  const Model& model() const;
  const Device& device() const;

  /// In the model's order.
  std::vector<PortInfo> inputs() const;
  std::vector<PortInfo> outputs() const;

  /// The last layer's values in inference mode, or those of the layer or block named. Throws
  /// `ErrorCode::diverged` if they overflow float16.
  Tensor predict(const Tensor& inputs, std::string_view layer = {});

  /// What the model says about each example: `predict`, and then `interpret`.
  std::vector<Prediction> infer(const Tensor& inputs, const PredictionOptions& options = {});

  /// The same for one image of any size, which gets the model's preprocessing: a frame, the bytes
  /// of an image file, or such a file. A mask has the upright image's own size, and boxes are in
  /// its pixels. Both come without `values`.
  Prediction infer_frame(const Frame& frame, const PredictionOptions& options = {});
  Prediction infer_bytes(std::span<const std::byte> file, const PredictionOptions& options = {});
  Prediction infer_file(const std::filesystem::path& image, const PredictionOptions& options = {});

  /// All outputs of a model with any number of inputs, in inference mode. Each input is a batch of
  /// the same size, of floating-point values or indices, which go in as they are. The arrays of
  /// an ONNX file have that file's shapes, and an output of integers is i64.
  NamedTensors run(const NamedTensors& inputs);

  /// One whole step of the model's recipe, augmentation included. Returns the mean loss.
  float train_step(const Tensor& inputs, const std::vector<int>& labels);

  /// The same under `mse` or `bce`, with a floating-point target for each output. To these losses a
  /// label stands for targets of 1 at its class and 0 at the others.
  float train_step(const Tensor& inputs, const Tensor& targets);

  /// `predict`, `run` and `train_step` on the caller's device tensors. They take their turn in the
  /// caller's stream and don't wait for it, except to compile a program. So an overflow of float16
  /// leaves infinities or NaN in the outputs, and a later one of the first two throws for it.
  ///
  /// Inputs and outputs are f32, f16 or bf16, in either layout. `inputs` may also be pixels.
  /// `run_on` computes only the outputs that it gets a tensor for.
  void predict_on(const DeviceStream& stream, const DeviceTensor& inputs,
                  const DeviceTensor& outputs, std::string_view layer = {});
  void run_on(const DeviceStream& stream, const NamedDeviceTensors& inputs,
              const NamedDeviceTensors& outputs);

  /// `answers` are whole-number labels, masks, or floating-point targets. `losses` is f32, and gets
  /// each example's. An answer that is out of range is reported by a later call of this or of
  /// `status`. Boxes, labels under `mse` or `bce`, and answers that need resizing or reordering
  /// pass through the host, which waits.
  void train_step_on(const DeviceStream& stream, const DeviceTensor& inputs,
                     const DeviceTensor& answers, const DeviceTensor& losses);

  /// Gives the weights with `init: whiten` their starting values, unless they have been given some.
  /// Without this call they take them from the first batch that is trained on.
  void initialize_from(const Tensor& inputs);

  /// The first of a step's three parts: the last layer's values in training mode, without
  /// augmentation.
  Tensor forward(const Tensor& inputs);

  /// The same for any number of inputs and outputs, as `run` takes and gives them.
  NamedTensors forward(const NamedTensors& inputs);

  /// Sets every gradient to that of the recipe's mean loss of the last `forward`, and returns that
  /// loss. Each `forward` serves one backward pass.
  float backward(const std::vector<int>& labels);
  float backward(const Tensor& targets);

  /// The same for a loss of the caller's own, given its gradient with respect to what `forward`
  /// returned.
  void backward_from(const Tensor& output_gradient);

  /// The same for any number of outputs. One that is left out has no part in the loss.
  void backward_from(const NamedTensors& output_gradients);

  /// Uses up the gradients, of which there have to be some, and commits batch norm's running
  /// statistics. Under `accumulate` it is still called for each batch, and gathers the gradients
  /// until it has enough.
  void update();

  /// Tells the schedule how long training lasts. A recipe with a schedule or a warm-up takes no
  /// step before this call, nor one past the end of a schedule that falls to 0.
  void plan_training(std::int64_t epochs, std::int64_t steps_per_epoch);

  /// Replaces the recipe's `lr`, which the schedule scales.
  void set_learning_rate(double rate);

  /// Waits for the steps taken so far.
  TrainingStatus status();

  /// In the order of the layers.
  std::vector<ParameterInfo> parameters() const;

  /// A copy of its values; or new ones, of its shape and any type. An unknown name is refused with
  /// the nearest known one.
  Tensor parameter(std::string_view name);
  void set_parameter(std::string_view name, const Tensor& values);

  /// Gradients are free of the loss scale. They last from a backward pass to the next `update`,
  /// `forward` or whole step. Setting one at another time makes the others 0.
  Tensor gradient(std::string_view name);
  void set_gradient(std::string_view name, const Tensor& values);

  /// The last backward pass's gradient with respect to what the first layer read: the inputs
  /// themselves, or the pixels after normalisation. A model with several inputs needs the name.
  Tensor input_gradient(std::string_view input = {});

  /// Reads a safetensors file with PyTorch's names and layouts. A mismatch changes nothing, and
  /// the error lists what is missing, unexpected or of another shape. So does a value that isn't
  /// finite. The model then follows the weights; see `Model::follow_weights`.
  ///
  /// A prefix that all names share, such as "module.", is dropped, and for a grey input the first
  /// layer's colour filters are summed. A batch norm whose scale and bias are both frozen uses the
  /// statistics that were loaded, in training too, and keeps them.
  void load_weights(const std::filesystem::path& file);

  /// The same for fine-tuning, where the head needn't fit. The head is the layers after the last
  /// one that works on feature maps. Still throws if no layer fits.
  WeightsMatch load_matching_weights(const std::filesystem::path& file,
                                     const MatchOptions& options = {});

  /// Writes float32 safetensors that PyTorch loads, with the class names and the preprocessing
  /// in their metadata, replacing `file` in one step. Weights that aren't finite throw
  /// `ErrorCode::diverged` instead, here and in `save`.
  void save_weights(const std::filesystem::path& file);

  /// Writes model.yaml and weights.safetensors into `folder`, making it if need be. A model from
  /// an ONNX file also gets a copy of that.
  void save(const std::filesystem::path& folder);

 private:
  friend struct Internals;

  std::unique_ptr<NetworkState> state_;
};

}  // namespace convolt
