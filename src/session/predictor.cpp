#include "convolt/predictor.hpp"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <mutex>

#include "core/fail.hpp"
#include "core/fork.hpp"
#include "core/internals.hpp"
#include "ops/nn/softmax.hpp"
#include "session/image_inference.hpp"
#include "session/on_stream.hpp"

namespace convolt {
namespace {

PredictorOptions checked(const PredictorOptions& options) {
  for (const auto& [name, value] : {std::pair{"concurrency", options.concurrency},
                                    {"max_batch", options.max_batch},
                                    {"max_programs", options.max_programs}}) {
    if (value < 1) fail(ErrorCode::invalid_argument, "'{}' is {}; expected 1 or more", name, value);
  }
  return options;
}

/// Whether an example's values depend on the others in its batch.
bool mixes_examples(const Module& module) {
  return std::ranges::any_of(module.graph.nodes, [](const Node& node) {
    return node.op == &softmax_op && node.attrs.get<SoftmaxSettings>().axis == 0;
  });
}

}  // namespace

class Predictor::State {
 public:
  State(Network network, const PredictorOptions& options)
      : network_(std::move(network)),
        own_(Internals::state(network_)),
        options_(checked(options)),
        mixes_examples_(mixes_examples(own_.module())) {
    own_.training.use_average();
    own_.session.clear();
    own_.session.executor().stream().synchronize();
  }

  const Network& network() const { return network_; }
  const NetworkState& parts() const { return own_; }

  /// The Module's `values` for these checked inputs.
  Tensors predict(const Tensors& inputs, const ValueIds& values) {
    const int64_t count = inputs[0].shape()[0];
    Tensors outputs;
    for (const ValueId value : values)
      outputs.emplace_back(with_batch(count, own_.module().shape(value)));

    const ForkDelay delay;
    const Lease session(*this);
    Stream& stream = session->executor().stream();
    Types types = types_of(inputs);
    for (int64_t done = 0; done < count;) {
      const int64_t batch = program_batch(count - done);
      for (TensorType& type : types) type.shape[0] = batch;
      const auto program = session->inference(types, values);
      // Rows of padding keep what they held, which no other row depends on.
      const int64_t rows = std::min(batch, count - done);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!program->has(binding::input(i))) continue;
        const Tensor from = inputs[i].rows(done, rows);
        stream.copy(program->memory(binding::input(i)), from.data(), from.bytes());
      }
      program->run({Segment::forward});
      for (std::size_t i = 0; i < outputs.size(); ++i) {
        Tensor to = outputs[i].rows(done, rows);
        stream.copy(to.data(), program->memory(binding::output(i)), to.bytes());
      }
      stream.synchronize();
      done += rows;
    }
    check_prediction(own_.session.target().dtype, inputs, outputs);
    return outputs;
  }

  void enqueue(const DeviceInference& call) {
    const ForkDelay delay;
    const Lease session(
        *this, call.stream().device().is_gpu() ? Pending(call.stream().native()) : Pending());
    call.enqueue(*session, std::bind_front(&State::program_batch, this));
  }

  Inferrer inferrer() {
    return {own_, std::bind_front(&State::predict, this),
            std::bind_front(&State::with_session, this)};
  }

 private:
  void with_session(const std::function<void(Session&)>& use) {
    const ForkDelay delay;
    use(*Lease(*this));
  }

  /// The caller's stream for which a session may still have work to do.
  using Pending = std::optional<void*>;

  struct Idle {
    Session* session;
    Pending pending;
  };

  /// A session for one call: the one that was used last, so that few are ever made. If there is a
  /// choice, it has no work for another stream, which the call would have to wait for.
  class Lease {
   public:
    explicit Lease(State& state, Pending stream = {}) : state_(state), stream_(stream) {
      std::unique_lock lock(state.pool_);
      std::vector<Idle>& idle = state.idle_;
      const auto last_with = [&](Pending wanted) {
        return std::ranges::find(idle.rbegin(), idle.rend(), wanted, &Idle::pending);
      };
      auto found = last_with(stream);
      if (found == idle.rend()) found = last_with({});
      if (found == idle.rend() && std::ssize(state.sessions_) < state.options_.concurrency) {
        idle.reserve(state.sessions_.size() + 1);  // So that giving it back can't fail.
        session_ = &state.sessions_.emplace_back(
            state.own_.session.fork(state.options_.tuning, state.options_.max_programs));
        return;
      }
      if (found == idle.rend()) {
        state.returned_.wait(lock, [&] { return !idle.empty(); });
        found = idle.rbegin();
      }
      session_ = found->session;
      idle.erase(std::next(found).base());
    }

    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    ~Lease() {
      const std::lock_guard lock(state_.pool_);
      state_.idle_.push_back({session_, stream_});
      state_.returned_.notify_one();
    }

    Session& operator*() const { return *session_; }
    Session* operator->() const { return session_; }

   private:
    State& state_;
    Pending stream_;
    Session* session_ = nullptr;
  };

  /// Idle rows cost a GPU less than further launches do; on the CPU it is the other way round.
  int64_t program_batch(int64_t rows) const {
    if (mixes_examples_) return rows;
    if (rows >= options_.max_batch) return options_.max_batch;
    const auto size = static_cast<uint64_t>(rows);
    const uint64_t power =
        own_.session.device().is_gpu() ? std::bit_ceil(size) : std::bit_floor(size);
    return std::min<int64_t>(static_cast<int64_t>(power), options_.max_batch);
  }

  Network network_;
  NetworkState& own_;
  const PredictorOptions options_;
  const bool mixes_examples_;

  std::mutex pool_;
  std::condition_variable returned_;
  std::list<Session> sessions_;
  std::vector<Idle> idle_;
};

Predictor::Predictor(Network network, const PredictorOptions& options)
    : state_(std::make_unique<State>(std::move(network), options)) {}

Predictor Predictor::load(const std::filesystem::path& folder, const Device& device,
                          const PredictorOptions& options) {
  return Predictor(Network::load(folder, device), options);
}

Predictor::Predictor(Predictor&&) noexcept = default;
Predictor& Predictor::operator=(Predictor&&) noexcept = default;
Predictor::~Predictor() = default;

const Model& Predictor::model() const { return state_->network().model(); }

const Device& Predictor::device() const { return state_->network().device(); }

std::vector<PortInfo> Predictor::inputs() const { return state_->network().inputs(); }
std::vector<PortInfo> Predictor::outputs() const { return state_->network().outputs(); }

Tensor Predictor::predict(const Tensor& inputs, std::string_view layer) const {
  const Module& module = state_->parts().module();
  const ValueId value = find_result(module, layer);
  return state_->predict({checked_input(module, inputs)}, {value})[0];
}

std::vector<Prediction> Predictor::infer(const Tensor& inputs,
                                         const PredictionOptions& options) const {
  const Objective& objective = state_->parts().objective();
  const Module& module = state_->parts().module();
  return results_of(objective, model(),
                    state_->predict({checked_input(module, inputs)}, module.output_values()),
                    options);
}

Prediction Predictor::infer_frame(const Frame& frame, const PredictionOptions& options) const {
  return result_for(state_->inferrer(), frame, options);
}

Prediction Predictor::infer_bytes(std::span<const std::byte> file,
                                  const PredictionOptions& options) const {
  return result_for(state_->inferrer(), file, options);
}

Prediction Predictor::infer_file(const std::filesystem::path& image,
                                 const PredictionOptions& options) const {
  return result_for(state_->inferrer(), image, options);
}

NamedTensors Predictor::run(const NamedTensors& inputs) const {
  const Module& module = state_->parts().module();
  return by_name(module.outputs,
                 state_->predict(checked_inputs(module, inputs), module.output_values()));
}

void Predictor::predict_on(const DeviceStream& stream, const DeviceTensor& inputs,
                           const DeviceTensor& outputs, std::string_view layer) const {
  state_->enqueue({state_->parts().module(), stream, inputs, outputs, layer});
}

void Predictor::run_on(const DeviceStream& stream, const NamedDeviceTensors& inputs,
                       const NamedDeviceTensors& outputs) const {
  state_->enqueue({state_->parts().module(), stream, inputs, outputs});
}

PredictorUsage Predictor::usage() const {
  const ForkDelay delay;
  const Session::Usage usage = state_->parts().session.usage();
  return {usage.programs, static_cast<int64_t>(usage.weight_bytes)};
}

}  // namespace convolt
