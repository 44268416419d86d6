#pragma once

#include "ops/optim/step_state.hpp"
#include "session/session.hpp"
#include "session/step/step_graph.hpp"

namespace convolt {

/// What training adds to a session: the state that steps keep on the device, and how far a caller's
/// own loop has come.
class Training {
 public:
  /// Gives the session its weights. It must outlive this object.
  Training(Session& session, StepSpec spec, const TableSplitter& splitter);

  const StepSpec& spec() const { return spec_; }

  /// Both wait for the steps taken so far.
  StepState state();
  void edit_state(const std::function<void(StepState&)>& edit);

  /// With the objective's constants that follow from it.
  void set_parameter(std::string_view name, const Tensor& values);

  /// Under `ema`, the weights and their average take turns in the place where programs and
  /// `ParameterStore::value` find them. The average is for all but training.
  void use_average();
  void use_trained_weights();

  /// Says that the average, if there is one, has been put into that place from outside.
  void assume_average();

  /// The layers that have a scale, a shift and running statistics.
  std::vector<std::string> norms() const;

  /// Fixes those that `has_statistics` names, as far as their scale and shift are frozen.
  void fix_norms(const std::function<bool(const std::string& layer)>& has_statistics);

  /// The same for the norms that are fixed already, and those with a statistic that `is_loaded`.
  void fix_norms_among(const std::function<bool(const ParameterDef&)>& is_loaded);

  /// Throws unless the recipe's schedule has a rate for the next step of a caller's own loop.
  void check_schedule();

  /// The flag that a step on the device sets if one of its answers is out of range.
  void* answer_flag() { return answer_flag_.memory(session_.executor().backend()); }

  /// Throws if that has happened since the last call.
  void check_answers();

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
  void swap_average();
  void write_state(const StepState& state);
  void write_constants(const Objective::Parameters& parameters);

  Session& session_;
  StepSpec spec_;
  void* state_ = nullptr;
  ManualStep manual_;
  std::shared_ptr<Program> swap_;
  bool holds_average_ = false;
  FaultFlag answer_flag_;

  // What is known of the state without waiting for the device. Writing the state resets both.
  std::optional<bool> has_updated_;
  int64_t scheduled_steps_ = 0;  ///< So many more steps have a rate for certain.
};

}  // namespace convolt
