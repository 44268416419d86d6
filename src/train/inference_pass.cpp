#include "train/inference_pass.hpp"

#include <algorithm>

#include "convolt/error.hpp"
#include "core/convert.hpp"
#include "core/internals.hpp"
#include "core/parallel.hpp"
#include "data/example_reader.hpp"
#include "data/prefetcher.hpp"
#include "ops/input/load_batch.hpp"
#include "session/network_state.hpp"
#include "train/resident_training.hpp"

namespace convolt {
namespace {

/// Results come back in chunks of about this size, since each costs a wait for the device.
constexpr int64_t chunk_bytes = 4 << 20;

/// On a GPU they may grow to this, to have an example for each core that scores them.
constexpr int64_t most_chunk_bytes = 128 << 20;

/// A set that is scored again and again may take this part of a device's memory.
constexpr int64_t device_share = 8;

Examples in_graph_type(const Module& module, Examples examples) {
  if (examples.is_streamed()) {
    checked_input(module, examples.read(0, 1));
  } else {
    examples.inputs = checked_input(module, examples.inputs);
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
  State(NetworkState& network, const Examples& examples, Metrics& metrics, int64_t batch,
        bool repeated)
      : session_(network.session),
        training_(network.training),
        metrics_(metrics),
        examples_(in_graph_type(network.module(), examples)),
        reader_(examples_),
        pipeline_{network.training.spec().recipe.test_augment, metrics.postprocessing()},
        views_(view_weights(pipeline_.views)),
        plan_{examples_.size(), std::min(ceil_div(batch, std::ssize(views_)), examples_.size()),
              reader_.row_bytes()},
        values_(network.objective().scored_values()),
        // Tuning pays only for a batch size that is used again.
        tunes_(plan_.rows >= 2 * plan_.batch) {
    check_augmentation(network.module(), LoadSettings::of(pipeline_.views), "train.test_augment",
                       network.training.spec().places);
    const auto usual = program(plan_.batch);
    usual->recorded({Segment::forward});
    if (plan_.rows % plan_.batch > 0)
      program(plan_.rows % plan_.batch)->recorded({Segment::forward});

    int64_t batch_bytes = 0;
    while (usual->has(binding::output(outputs_.size()))) {
      const TensorType type = usual->type(binding::output(outputs_.size()));
      outputs_.push_back(
          {without_batch(type.shape), static_cast<int64_t>(type.bytes()) / plan_.batch});
      batch_bytes += static_cast<int64_t>(type.bytes());
    }
    Backend& backend = session_.executor().backend();
    int64_t batches = chunk_bytes / batch_bytes;
    if (!backend.shares_host_memory()) {
      batches =
          std::max(batches, std::min(usable_cores() / plan_.batch, most_chunk_bytes / batch_bytes));
    }
    chunk_rows_ = std::min(plan_.rows, std::max<int64_t>(batches, 1) * plan_.batch);
    overlaps_ = !backend.shares_host_memory() && chunk_rows_ < plan_.rows &&
                batch_bytes <= most_chunk_bytes;
    for (Output& output : outputs_)
      output.chunks = backend.allocate_pinned((overlaps_ ? 2 : 1) * chunk_rows_ * output.bytes);
    if (examples_.is_streamed()) {
      ring_bytes_ = Prefetcher::ring_bytes(plan_, (examples_.memory_budget + 3) / 4);
      ring_ = backend.allocate_pinned(ring_bytes_);
    } else if (repeated) {
      keep_on_device();
    }
  }

  void run() {
    metrics_.reset();
    training_.use_average();
    Stream& stream = session_.executor().stream();
    std::optional<Prefetcher> prefetcher;
    if (examples_.is_streamed()) {
      prefetcher.emplace(std::span(ring_.get(), ring_bytes_), plan_,
                         [this](int64_t row, std::byte* target) { reader_.read(row, target); });
    }
    const auto start = [&](int64_t first) {
      const int64_t end = std::min(first + chunk_rows_, plan_.rows);
      for (int64_t row = first; row < end; row += plan_.batch)
        start_batch(row, std::min(plan_.batch, end - row), prefetcher);
    };
    for (int64_t first = 0; first < plan_.rows; first += chunk_rows_) {
      if (first == 0 || !overlaps_) start(first);
      stream.synchronize();
      if (overlaps_) start(first + chunk_rows_);
      const int64_t rows = std::min(chunk_rows_, plan_.rows - first);
      Tensors values;
      for (const Output& output : outputs_) {
        const Shape shape = with_batch(rows * std::ssize(views_), output.shape);
        values.push_back(
            mean_over_views(Tensor::view(place_of(output, first), shape, DType::f32), views_));
      }
      metrics_.add(first, values);
    }
  }

 private:
  struct Output {
    Shape shape;        ///< Of one view.
    int64_t bytes = 0;  ///< Of all views of one example.
    Buffer chunks;
  };

  std::byte* place_of(const Output& output, int64_t row) const {
    return output.chunks.get() + row % ((overlaps_ ? 2 : 1) * chunk_rows_) * output.bytes;
  }

  void start_batch(int64_t first, int64_t size, std::optional<Prefetcher>& prefetcher) {
    Stream& stream = session_.executor().stream();
    const auto forward = program(size);
    stream.copy(forward->memory(binding::input()),
                prefetcher ? prefetcher->front().data() : inputs_from(first),
                size * plan_.row_bytes);
    for (const auto& [binding, all] : pipeline_.postprocessing.fields) {
      const Tensor part = all.rows(first, size);
      stream.copy(forward->memory(binding), part.data(), part.bytes());
    }
    if (prefetcher) {
      stream.synchronize();
      prefetcher->pop();
    }
    forward->run({Segment::forward});
    for (std::size_t i = 0; const Output& output : outputs_)
      stream.copy(place_of(output, first), forward->memory(binding::output(i++)),
                  size * output.bytes);
  }

  std::shared_ptr<Program> program(int64_t size) {
    TensorType type = type_of(examples_.inputs);
    type.shape[0] = size;
    return session_.inference({type}, values_, tunes_ && size == plan_.batch, pipeline_);
  }

  void keep_on_device() {
    const Device& device = session_.device();
    if (Internals::backend(device)->shares_host_memory() || !fits_on(device, examples_) ||
        plan_.rows * plan_.row_bytes > device.info().memory_bytes / device_share) {
      return;
    }
    try {
      resident_ = session_.executor().place(examples_.inputs);
    } catch (const Error& error) {
      // Copying each batch is only slower.
      if (error.code() != ErrorCode::out_of_memory) throw;
    }
  }

  const std::byte* inputs_from(int64_t row) const {
    const void* all = resident_ ? resident_.get() : examples_.inputs.data();
    return static_cast<const std::byte*>(all) + row * plan_.row_bytes;
  }

  Session& session_;
  Training& training_;
  Metrics& metrics_;
  const Examples examples_;
  const ExampleReader reader_;
  const Pipeline pipeline_;
  const std::vector<double> views_;  ///< Their weights. A batch counts views, not examples.
  const Prefetcher::Plan plan_;
  const ValueIds values_;
  const bool tunes_;
  std::vector<Output> outputs_;
  int64_t chunk_rows_ = 0;
  bool overlaps_ = false;  ///< Whether the device fills one chunk while the host scores another.
  int64_t ring_bytes_ = 0;
  Buffer ring_;
  Buffer resident_;
};

InferencePass::InferencePass(Network& network, const Examples& examples, Metrics& metrics,
                             int64_t batch, bool repeated)
    : state_(
          std::make_unique<State>(Internals::state(network), examples, metrics, batch, repeated)) {}

InferencePass::~InferencePass() = default;

void InferencePass::run() { state_->run(); }

}  // namespace convolt
