#pragma once

#include <list>

#include "convolt/dataset.hpp"
#include "convolt/network.hpp"
#include "core/convert.hpp"
#include "ops/optim/step_state.hpp"
#include "session/step/graphs.hpp"
#include "session/tables.hpp"

namespace convolt {

/// What stands behind a Network: its memory on the device, and its programs.
class Engine {
 public:
  Engine(Model model, const Device& device, NetworkOptions options);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  const Model& model() const { return model_; }
  const Device& device() const { return device_; }
  const Blueprint& blueprint() const { return blueprint_; }
  Executor& executor() { return executor_; }
  ParameterStore& parameters() { return parameters_; }

  /// Replaces the model by one that differs in nothing but its class names, its preprocessing and
  /// its provenance.
  void describe_as(Model model);

  /// The batch norms that use their running statistics in training too, and keep them.
  std::vector<std::string> fixed_norms() const;

  /// Makes those the ones that `has_statistics` names, as far as their scale and bias are frozen.
  void fix_norms(const std::function<bool(const std::string& layer)>& has_statistics);

  /// Both wait for the steps taken so far.
  StepState state();
  void edit_state(const std::function<void(StepState&)>& edit);

  /// To be called whenever a parameter changes, so that inference derives its constants again.
  void weights_changed() { ++weights_version_; }

  void set_parameter(std::string_view name, const Tensor& values);

  /// `inputs` as a graph takes them: pixels, f32 or i32. Throws unless they are a batch for this
  /// model.
  Tensor checked_inputs(const Tensor& inputs) const;

  /// Throws unless there is one for each of `count` examples, and each is a class of the model.
  /// For a loss that takes targets, it returns those: 1 for the class and 0 for the others.
  Tensor checked_labels(const std::vector<int>& labels, int64_t count);

  /// `targets` as a graph takes them. Throws unless the loss takes targets, and these are finite
  /// and fit the outputs of `count` examples.
  Tensor checked_targets(const Tensor& targets, int64_t count);

  /// Whichever of the two the examples have.
  Tensor checked_answers(const Examples& examples, int64_t count) {
    return examples.has_targets() ? checked_targets(examples.targets, count)
                                  : checked_labels(examples.labels, count);
  }

  /// Throws `ErrorCode::diverged` if a prediction's `outputs` have overflowed float16.
  void check_prediction(const Tensor& inputs, const Tensor& outputs) const;

  /// Throws unless the recipe's schedule has a rate for the next step of a caller's own loop.
  void check_schedule();

  /// See `Network::initialize_from`.
  void initialize_from(const Tensor& inputs);

  /// How a program will be used.
  enum class Use {
    inference,
    training,
    parts,  ///< Training, with temporaries that have to last from one call to the next.
  };

  KernelOptions kernel_options(Use use, Tuning tuning) const;
  Compiled compile(Graph graph, Use use, bool tune = true);

  /// The network's own memory.
  Bindings bindings() const;

  /// Gives it memory: the network's own, `more`, and an arena that it shares with others of its
  /// `use`.
  std::shared_ptr<Program> link(Compiled compiled, Use use, const Bindings& more = {});

  /// The program for this key, made from `graph()` unless it is among the few used last.
  std::shared_ptr<Program> cached(const std::string& key, Use use,
                                  const std::function<Graph()>& graph, bool tune = true);

  /// The program for `predict`, with its constants up to date.
  std::shared_ptr<Program> inference(const TensorType& examples, int layer, bool tune = true,
                                     const TestAugmentation& views = {});

  /// The same for `tally_graph`.
  std::shared_ptr<Program> tallying(const TensorType& examples, bool tune);

  Tensor predict(const Tensor& inputs, int layer, bool tune = true);

  void prepare_training() { parameters_.prepare_training(); }

  /// How far the caller's own forward, backward and update have come.
  struct ManualStep {
    enum class Stage { idle, forward, backward, input_gradient };
    Stage stage = Stage::idle;
    std::shared_ptr<Program> program;
    bool has_set_gradients = false;

    bool has_gradients() const { return stage >= Stage::backward || has_set_gradients; }
  };
  ManualStep& manual() { return manual_; }

  /// To be called before a forward pass in training. One that no update followed has used up its
  /// random numbers without moving on from them.
  void begin_forward();

 private:
  struct Cached {
    std::string key;
    const Arena* arena;
    std::shared_ptr<Program> program;
  };

  Arena& arena_for(Use use) { return use == Use::parts ? parts_arena_ : arena_; }

  Model model_;
  Device device_;
  NetworkOptions options_;
  Blueprint blueprint_;
  Executor executor_;
  ParameterStore parameters_;
  Buffer state_;
  Buffer normalization_;
  Buffer class_weights_;
  Noise noise_;
  Arena arena_;
  Arena parts_arena_;  ///< Only one step at a time is between its parts.
  Shape output_;       ///< Of one example.
  int64_t classes_ = 0;
  uint64_t weights_version_ = 0;
  std::list<Cached> programs_;  ///< Last used first.
  ManualStep manual_;
};

/// Throws the error of `Engine::check_prediction`.
[[noreturn]] void fail_overflow();

}  // namespace convolt
