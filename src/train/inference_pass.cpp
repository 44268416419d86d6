#include "train/inference_pass.hpp"

#include <algorithm>

#include "convolt/error.hpp"
#include "core/internals.hpp"
#include "data/example_reader.hpp"
#include "data/prefetcher.hpp"
#include "ops/input/load_batch.hpp"
#include "session/engine.hpp"
#include "train/resident_training.hpp"

namespace convolt {
namespace {

/// Results come back in chunks of about this size, since each costs a wait for the device.
constexpr int64_t chunk_bytes = 4 << 20;

/// A set that is scored again and again may take this part of a device's memory.
constexpr int64_t device_share = 8;

Examples in_graph_type(const Engine& engine, Examples examples) {
  if (examples.is_streamed()) {
    engine.checked_inputs(examples.read(0, 1));
  } else {
    examples.inputs = engine.checked_inputs(examples.inputs);
  }
  return examples;
}

/// `outputs` has a row for each view of each example.
Tensor mean_over_views(const Tensor& outputs, const std::vector<double>& weights) {
  const int64_t views = std::ssize(weights);
  if (views == 1) return outputs;
  const int64_t rows = outputs.shape()[0];
  const int64_t size = outputs.size() / rows;
  Tensor mean(with_batch(rows / views, without_batch(outputs.shape())));
  const std::span<const float> from = outputs.values();
  const std::span<float> to = mean.values();
  for (int64_t row = 0; row < rows; ++row) {
    const auto weight = static_cast<float>(weights[row % views]);
    for (int64_t i = 0; i < size; ++i) to[row / views * size + i] += weight * from[row * size + i];
  }
  return mean;
}

}  // namespace

class InferencePass::State {
 public:
  State(Engine& engine, const Examples& examples, int64_t batch, bool repeated, bool tallies)
      : engine_(engine),
        examples_(in_graph_type(engine, examples)),
        reader_(examples_),
        views_(view_weights(engine.blueprint().recipe.test_augment)),
        plan_{examples_.size(), std::min(ceil_div(batch, std::ssize(views_)), examples_.size()),
              reader_.row_bytes()},
        layer_(engine.blueprint().logits_layer()),
        // Tuning pays only for a batch size that is used again.
        tunes_(plan_.rows >= 2 * plan_.batch),
        tallies_(tallies) {
    const auto usual = program(plan_.batch);
    usual->recorded({Segment::forward});
    if (plan_.rows % plan_.batch > 0)
      program(plan_.rows % plan_.batch)->recorded({Segment::forward});

    Backend& backend = engine.executor().backend();
    const TensorType output = usual->type(binding::output);
    output_ = without_batch(output.shape);
    output_bytes_ = output.bytes() / plan_.batch;
    chunk_rows_ =
        std::min(plan_.rows, std::max<int64_t>(chunk_bytes / output.bytes(), 1) * plan_.batch);
    chunk_ = backend.allocate_pinned(chunk_rows_ * output_bytes_);
    if (examples_.is_streamed()) {
      ring_bytes_ = Prefetcher::ring_bytes(plan_, (examples_.memory_budget + 3) / 4);
      ring_ = backend.allocate_pinned(ring_bytes_);
    } else if (repeated) {
      keep_on_device();
    }
  }

  void run(const Take& take) {
    Stream& stream = engine_.executor().stream();
    std::optional<Prefetcher> prefetcher;
    if (examples_.is_streamed()) {
      prefetcher.emplace(std::span(ring_.get(), ring_bytes_), plan_,
                         [this](int64_t row, std::byte* target) { reader_.read(row, target); });
    }
    for (int64_t chunk = 0; chunk < plan_.rows; chunk += chunk_rows_) {
      const int64_t rows = std::min(chunk_rows_, plan_.rows - chunk);
      for (int64_t done = 0; done < rows; done += plan_.batch) {
        const int64_t size = std::min(plan_.batch, rows - done);
        const auto forward = program(size);
        stream.copy(forward->memory(binding::examples),
                    prefetcher ? prefetcher->front().data() : inputs_from(chunk + done),
                    size * plan_.row_bytes);
        if (tallies_) {
          stream.copy(forward->memory(binding::labels), &examples_.labels[chunk + done],
                      size * sizeof(int));
        }
        if (prefetcher) {
          stream.synchronize();
          prefetcher->pop();
        }
        forward->run({Segment::forward});
        stream.copy(chunk_.get() + done * output_bytes_, forward->memory(binding::output),
                    size * output_bytes_);
      }
      stream.synchronize();
      const Shape shape = with_batch(rows * std::ssize(views_), output_);
      take(chunk, mean_over_views(Tensor::view(chunk_.get(), shape, DType::f32), views_));
    }
  }

 private:
  std::shared_ptr<Program> program(int64_t size) {
    TensorType type = type_of(examples_.inputs);
    type.shape[0] = size;
    if (tallies_) return engine_.tallying(type, tunes_ && size == plan_.batch);
    return engine_.inference(type, layer_, tunes_ && size == plan_.batch,
                             engine_.blueprint().recipe.test_augment);
  }

  void keep_on_device() {
    const Device& device = engine_.device();
    if (Internals::backend(device)->shares_host_memory() || !fits_on(device, examples_) ||
        plan_.rows * plan_.row_bytes > device.info().memory_bytes / device_share) {
      return;
    }
    try {
      resident_ = engine_.executor().place(examples_.inputs);
    } catch (const Error& error) {
      // Copying each batch is only slower.
      if (error.code() != ErrorCode::out_of_memory) throw;
    }
  }

  const std::byte* inputs_from(int64_t row) const {
    const void* all = resident_ ? resident_.get() : examples_.inputs.data();
    return static_cast<const std::byte*>(all) + row * plan_.row_bytes;
  }

  Engine& engine_;
  const Examples examples_;
  const ExampleReader reader_;
  const std::vector<double> views_;  ///< Their weights. A batch counts views, not examples.
  const Prefetcher::Plan plan_;
  const int layer_;
  const bool tunes_;
  const bool tallies_;

  Shape output_;  ///< Of one view.
  int64_t output_bytes_ = 0;
  int64_t chunk_rows_ = 0;
  Buffer chunk_;
  int64_t ring_bytes_ = 0;
  Buffer ring_;
  Buffer resident_;
};

InferencePass::InferencePass(Network& network, const Examples& examples, int64_t batch,
                             bool repeated, bool tallies)
    : state_(std::make_unique<State>(Internals::engine(network), examples, batch, repeated,
                                     tallies)) {}

InferencePass::~InferencePass() = default;

void InferencePass::run(const Take& take) { state_->run(take); }

}  // namespace convolt
