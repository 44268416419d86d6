#include "convolt/predictor.hpp"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <mutex>

#include "core/fail.hpp"
#include "core/fork.hpp"
#include "core/internals.hpp"
#include "ops/nn/softmax.hpp"
#include "runtime/shared_constants.hpp"
#include "session/engine.hpp"

namespace convolt {
namespace {

/// What one call at a time runs on.
struct Worker {
  struct Entry {
    TensorType examples;
    int layer = 0;
    std::unique_ptr<Program> program;
  };

  explicit Worker(const Device& device) : executor(Internals::backend(device)) {}

  Executor executor;
  Arena arena;
  std::list<Entry> programs;  ///< Last used first.
};

PredictorOptions checked(const PredictorOptions& options) {
  for (const auto& [name, value] : {std::pair{"concurrency", options.concurrency},
                                    {"max_batch", options.max_batch},
                                    {"max_programs", options.max_programs}}) {
    if (value < 1) fail(ErrorCode::invalid_argument, "'{}' is {}; expected 1 or more", name, value);
  }
  return options;
}

/// Whether an example's values depend on the others in its batch.
bool mixes_examples(const Blueprint& blueprint) {
  return std::ranges::any_of(blueprint.trace().graph.nodes, [](const Node& node) {
    return node.op == &softmax_op && node.attrs.get<SoftmaxSettings>().axis == 0;
  });
}

}  // namespace

class Predictor::State {
 public:
  State(Network network, const PredictorOptions& options)
      : network_(std::move(network)),
        engine_(Internals::engine(network_)),
        options_(checked(options)),
        mixes_examples_(mixes_examples(engine_.blueprint())) {
    engine_.executor().stream().synchronize();
  }

  const Engine& engine() const { return engine_; }

  Tensor predict(const Tensor& inputs, std::string_view layer_name) {
    const int layer = engine_.blueprint().find_layer(layer_name);
    const Tensor examples = engine_.checked_inputs(inputs);
    const int64_t count = examples.shape()[0];
    Tensor outputs;
    const ForkDelay delay;
    const Lease worker(*this);
    Stream& stream = worker->executor.stream();
    for (int64_t done = 0; done < count;) {
      TensorType type = type_of(examples);
      type.shape[0] = program_batch(count - done);
      Program& program = program_for(*worker, type, layer);
      if (done == 0) {
        outputs = Tensor(with_batch(count, without_batch(program.type(binding::output).shape)));
      }
      // Rows of padding keep what they held, which no other row depends on.
      const int64_t rows = std::min(type.shape[0], count - done);
      const Tensor from = examples.rows(done, rows);
      Tensor to = outputs.rows(done, rows);
      stream.copy(program.memory(binding::examples), from.data(), from.bytes());
      program.run({Segment::forward});
      stream.copy(to.data(), program.memory(binding::output), to.bytes());
      stream.synchronize();
      done += rows;
    }
    engine_.check_prediction(examples, outputs);
    return outputs;
  }

  PredictorUsage usage() {
    const ForkDelay delay;
    const std::lock_guard lock(compiling_);
    return {programs_, static_cast<int64_t>(engine_.parameters().bytes() + constants_.bytes())};
  }

 private:
  /// A worker for one call: the one that was used last, so that few are ever made.
  class Lease {
   public:
    explicit Lease(State& state) : state_(state) {
      std::unique_lock lock(state.pool_);
      if (state.idle_.empty() && std::ssize(state.workers_) < state.options_.concurrency) {
        state.idle_.reserve(state.workers_.size() + 1);  // So that giving it back can't fail.
        state.idle_.push_back(&state.workers_.emplace_back(state.engine_.device()));
      }
      state.returned_.wait(lock, [&] { return !state.idle_.empty(); });
      worker_ = state.idle_.back();
      state.idle_.pop_back();
    }

    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;

    ~Lease() {
      const std::lock_guard lock(state_.pool_);
      state_.idle_.push_back(worker_);
      state_.returned_.notify_one();
    }

    Worker& operator*() const { return *worker_; }
    Worker* operator->() const { return worker_; }

   private:
    State& state_;
    Worker* worker_ = nullptr;
  };

  /// Idle rows cost a GPU less than further launches do; on the CPU it is the other way round.
  int64_t program_batch(int64_t rows) const {
    if (mixes_examples_) return rows;
    if (rows >= options_.max_batch) return options_.max_batch;
    const auto size = static_cast<uint64_t>(rows);
    const uint64_t power = engine_.device().is_gpu() ? std::bit_ceil(size) : std::bit_floor(size);
    return std::min<int64_t>(static_cast<int64_t>(power), options_.max_batch);
  }

  Program& program_for(Worker& worker, const TensorType& examples, int layer) {
    std::list<Worker::Entry>& programs = worker.programs;
    const auto found = std::ranges::find_if(programs, [&](const Worker::Entry& entry) {
      return entry.layer == layer && entry.examples == examples;
    });
    if (found == programs.end()) {
      add_program(worker, examples, layer);
    } else {
      programs.splice(programs.begin(), programs, found);
    }
    return *programs.front().program;
  }

  void add_program(Worker& worker, const TensorType& examples, int layer) {
    const std::lock_guard lock(compiling_);
    const CompileOptions options{
        .kernels = engine_.kernel_options(Engine::Use::inference, options_.tuning),
        .choices = &choices_};
    Graph graph = inference_graph(engine_.blueprint(), examples, layer);
    if (engine_.parameters().has_tables()) split_tables(graph, engine_.parameters());
    auto program = constants_.make_program(std::move(graph), worker.executor, options,
                                           engine_.bindings(), worker.arena);
    program->recorded({Segment::forward});
    worker.programs.push_front({examples, layer, std::move(program)});
    if (std::ssize(worker.programs) > options_.max_programs) {
      worker.programs.pop_back();
    } else {
      ++programs_;
    }
  }

  Network network_;
  Engine& engine_;
  const PredictorOptions options_;
  const bool mixes_examples_;

  /// Programs are made and dropped one at a time, while calls that have theirs go on.
  std::mutex compiling_;
  TuningCache choices_;  ///< One for all workers, so that they take the same kernels.
  SharedConstants constants_;
  int64_t programs_ = 0;

  std::mutex pool_;
  std::condition_variable returned_;
  std::list<Worker> workers_;
  std::vector<Worker*> idle_;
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

const Model& Predictor::model() const { return state_->engine().model(); }

const Device& Predictor::device() const { return state_->engine().device(); }

Tensor Predictor::predict(const Tensor& inputs, std::string_view layer) const {
  return state_->predict(inputs, layer);
}

PredictorUsage Predictor::usage() const { return state_->usage(); }

}  // namespace convolt
