#include "train/training_steps.hpp"

#include <chrono>
#include <cstring>
#include <numeric>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "data/prefetcher.hpp"
#include "data/training_reader.hpp"
#include "dist/together.hpp"
#include "session/network_state.hpp"
#include "train/replica.hpp"

namespace convolt {
namespace {

/// A step reads one batch of the window while the next is copied into the other.
constexpr int64_t window_batches = 2;

Tensor rows_like(const Tensor& all, int64_t count) {
  return Tensor(with_batch(count, without_batch(all.shape())), all.dtype(), all.layout());
}

NamedTensors checked_rows(const NetworkState& network, const Examples& examples) {
  const Tensor inputs = checked_input(network.module(), examples.inputs);
  NamedTensors rows = network.objective().fields(examples, inputs.shape()[0]);
  rows[binding::input()] = inputs;
  return rows;
}

/// In a type that graphs take, and in the layout that crops are cut from.
Examples ready_to_stream(const NetworkState& network, Examples examples) {
  if (examples.is_streamed()) {
    checked_input(network.module(), rows_like(examples.inputs, 1));
  } else {
    examples.inputs = checked_input(network.module(), examples.inputs);
  }
  if (!network.model.recipe().augment.resized_crop) return examples;
  if (!is_pixel(examples.inputs.dtype()) || examples.inputs.shape().size() != 4) {
    network.training.spec().places.refuse(
        "train.augment.resized_crop", "'resized_crop' needs images, but the examples are {} {}",
        name_of(examples.inputs.dtype()), to_string(without_batch(examples.inputs.shape())));
  }
  examples.inputs = examples.inputs.to(examples.inputs.dtype(), Layout::channels_last);
  return examples;
}

}  // namespace

/// Decoder threads fill pinned memory, from which a stream of its own copies into the window.
class TrainingSteps::Feed {
 public:
  Feed(NetworkState& network, const Examples& examples, int64_t batch, const Replica* replica)
      : network_(network),
        replica_(replica),
        examples_(ready_to_stream(network, examples)),
        reader_(examples_, network.model.recipe()),
        row_bytes_(reader_.input_bytes() + reader_.target_bytes()),
        fields_(reader_.target_bytes() > 0
                    ? fields_of(rows_like(examples_.targets, 1))
                    : network.objective().fields(examples_, examples_.size())),
        batch_(batch),
        // Scoring may have a ring too.
        ring_bytes_(
            Prefetcher::ring_bytes({0, batch, row_bytes_}, (examples.memory_budget + 3) / 4)),
        ring_(network.session.executor().backend().allocate_pinned(ring_bytes_)),
        copier_(network.session.executor().backend().make_stream()) {}

  /// Zeros in the shape of the inputs and the fields of the batches that the window holds.
  NamedTensors empty_window() const {
    NamedTensors window{{binding::input(), rows_like(examples_.inputs, window_batches * batch_)}};
    for (const auto& [binding, all] : fields_)
      window[binding] = rows_like(all, window_batches * batch_);
    return window;
  }

  double waiting_seconds() const { return waiting_.count(); }

  void begin_epoch(ResidentTraining& window, int64_t epoch, std::vector<int32_t> order,
                   int64_t first) {
    prefetcher_.reset();
    order_ = std::move(order);
    next_ = first;
    staged_ = false;
    std::vector<int32_t> in_turn(window_batches * batch_);
    std::iota(in_turn.begin(), in_turn.end(), 0);
    window.set_order(in_turn, first % std::ssize(in_turn));

    prefetcher_ = std::make_unique<Prefetcher>(
        std::span(ring_.get(), ring_bytes_),
        Prefetcher::Plan{std::ssize(order_) - first, batch_, row_bytes_},
        [this, first, epoch](int64_t row, std::byte* memory) {
          const Slice own = slice_at(first + row);
          const int64_t place = row % batch_;
          if (place < own.first || place >= own.first + own.count) return;
          // A batch's memory has all of its inputs, and then any targets.
          std::byte* inputs = memory - place * row_bytes_;
          std::byte* targets = inputs + own.batch * reader_.input_bytes();
          reader_.read(epoch, order_[first + row], inputs + place * reader_.input_bytes(),
                       targets + place * reader_.target_bytes());
        });
  }

  /// Returns once the next batch is in the window.
  void await_batch(const Program& program) {
    if (!staged_) stage(program);
  }

  void take_step(ResidentTraining& window, int64_t batch_size) {
    const Program& program = window.program(batch_size);
    // The next copy overwrites what the step before this one read.
    copier_->wait_for(network_.session.executor().stream());
    window.take_steps(batch_size);
    staged_ = false;
    if (prefetcher_->is_ready()) stage(program);
  }

 private:
  /// What this rank reads of the batch that holds this place of the order.
  Slice slice_at(int64_t place) const {
    const int64_t size = std::min(batch_, std::ssize(order_) - place / batch_ * batch_);
    const bool mixes = WarpSettings::of(network_.model.recipe().augment).mixes();
    return replica_ != nullptr && !mixes ? replica_->slice(size) : Slice::whole(size);
  }

  NamedTensors fields_of(const Tensor& targets) const {
    return network_.objective().fields({.targets = targets}, targets.shape()[0]);
  }

  /// The fields of the `own` rows of the next batch, whose memory in the ring is `rows`.
  NamedTensors next_fields(std::span<const std::byte> rows, const Slice& own) const {
    if (reader_.target_bytes() > 0) {
      Tensor targets = rows_like(examples_.targets, own.count);
      std::memcpy(targets.data(),
                  &rows[own.batch * reader_.input_bytes() + own.first * reader_.target_bytes()],
                  targets.bytes());
      return fields_of(targets);
    }
    NamedTensors gathered;
    for (const auto& [binding, all] : fields_) {
      Tensor& part = gathered[binding] = rows_like(all, own.count);
      const std::size_t bytes = part.bytes() / own.count;
      for (int64_t i = 0; i < own.count; ++i) {
        std::memcpy(
            static_cast<std::byte*>(part.data()) + i * bytes,
            static_cast<const std::byte*>(all.data()) + order_[next_ + own.first + i] * bytes,
            bytes);
      }
    }
    return gathered;
  }

  void stage(const Program& program) {
    const auto start = std::chrono::steady_clock::now();
    const std::span<const std::byte> rows = prefetcher_->front();
    waiting_ += std::chrono::steady_clock::now() - start;

    const Slice own = slice_at(next_);
    const int64_t place = next_ % (window_batches * batch_) + own.first;
    const auto copy = [&](const std::string& binding, const void* source, int64_t row_bytes) {
      copier_->copy(static_cast<std::byte*>(program.memory(binding)) + place * row_bytes, source,
                    own.count * row_bytes);
    };
    copy(binding::input(), &rows[own.first * reader_.input_bytes()], reader_.input_bytes());
    const NamedTensors fields = next_fields(rows, own);  // They last until the copies are done.
    for (const auto& [binding, values] : fields)
      copy(binding, values.data(), static_cast<int64_t>(values.bytes()) / own.count);
    copy(binding::order, &order_[next_ + own.first], sizeof(int32_t));
    copier_->synchronize();
    prefetcher_->pop();
    next_ += batch_;
    staged_ = true;
  }

  NetworkState& network_;
  const Replica* const replica_;
  const Examples examples_;
  const TrainingReader reader_;
  const int64_t row_bytes_;
  const NamedTensors fields_;  ///< Of all examples, or of one if they are streamed.
  const int64_t batch_;
  const int64_t ring_bytes_;
  const Buffer ring_;
  const std::unique_ptr<Stream> copier_;

  std::vector<int32_t> order_;
  int64_t next_ = 0;  ///< The place in the order of the next batch to copy.
  bool staged_ = false;
  std::chrono::duration<double> waiting_{};
  std::unique_ptr<Prefetcher> prefetcher_;
};

TrainingSteps::TrainingSteps(Network& network, const Examples& examples,
                             const std::vector<int64_t>& batch_sizes, const Replica* replica) {
  if (!network.model().recipe().augment.resized_crop && fits_on(network.device(), examples)) {
    try {
      resident_ = std::make_unique<ResidentTraining>(
          network, checked_rows(Internals::state(network), examples), batch_sizes, false, replica);
    } catch (const Error& error) {
      // Without the examples beside it, the step may still fit.
      if (error.code() != ErrorCode::out_of_memory) throw;
    }
  }
  if (!resident_) {
    const int64_t batch = batch_sizes.front();
    feed_ = std::make_unique<Feed>(Internals::state(network), examples, batch, replica);
    resident_ = std::make_unique<ResidentTraining>(network, feed_->empty_window(), batch_sizes,
                                                   true, replica);
  }
  if (replica != nullptr && on_any_rank(replica->ranks(), feed_ != nullptr))
    readers_ = replica->ranks();
}

TrainingSteps::~TrainingSteps() = default;

void TrainingSteps::begin_epoch(int64_t epoch, std::vector<int32_t> order, int64_t first) {
  resident_->set_epoch(epoch);
  if (!feed_) return resident_->set_order(order, first);
  feed_->begin_epoch(*resident_, epoch, std::move(order), first);
}

void TrainingSteps::take(int64_t batch_size, int64_t count) {
  if (!feed_ && readers_.size() == 1) return resident_->take_steps(batch_size, count);
  for (; count > 0; --count) {
    read_together(readers_, [&] {
      if (feed_) feed_->await_batch(resident_->program(batch_size));
    });
    feed_ ? feed_->take_step(*resident_, batch_size) : resident_->take_steps(batch_size);
  }
}

double TrainingSteps::waiting_seconds() const { return feed_ ? feed_->waiting_seconds() : 0; }

}  // namespace convolt
