#include "session/operator/prepared_operator.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "core/text.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/dropout.hpp"
#include "ops/tensor/utility.hpp"
#include "passes/prune.hpp"
#include "runtime/device_tensors.hpp"

namespace convolt {
namespace {

using Role = OperandInfo::Role;

Segment segment_of(Role role) {
  return role == Role::output_gradient || role == Role::gradient ? Segment::backward
                                                                 : Segment::forward;
}

bool is_result(Role role) { return role == Role::output || role == Role::gradient; }

bool is_plain(Blend blend) { return blend.alpha == 1 && blend.beta == 0; }

}  // namespace

Session operator_session(std::shared_ptr<const Module> module, const DeviceStream& stream,
                         const OperatorOptions& options) {
  return {std::move(module),
          stream.device(),
          {.kernels = {.tuning = options.tuning,
                       .tf32 = options.tf32,
                       .deterministic = options.deterministic,
                       .tensor_cores = options.tensor_cores,
                       .workspace_limit = options.workspace_limit},
           .reuse_memory = !options.gradients},  // One forward pass may serve several backward.
          Internals::shared_executor(stream)};
}

PreparedOperator::PreparedOperator(Session& session, Staging& staging, DeviceState state,
                                   const std::vector<TensorSpec>& inputs,
                                   const OperatorOptions& options)
    : staging_(staging),
      state_(std::move(state)),
      training_(options.training),
      gradients_(options.gradients) {
  OperatorGraph made =
      operator_graph(session.executor().backend(), session.module(), inputs, options);
  operands_ = std::move(made.operands);
  slots_.resize(operands_.size());
  Bindings bindings{{state_binding, state_.memory().get()}};
  for (std::size_t i = 0; i < operands_.size(); ++i) {
    slots_[i].value = made.values[i];
    bindings[operands_[i].name] = this;  // Any address keeps the program from allocating it.
  }
  std::string key;
  for (const TensorSpec& spec : inputs) key += to_string(spec) + ';';
  program_ = session.program(
      key, Session::Use::operands, [&] { return std::move(made.graph); }, true, bindings);
  const OpDef* first = graph().nodes[0].op;
  in_place_ = graph().nodes.size() == 1 && (first == &activation_op || first == &dropout_op);
}

std::size_t PreparedOperator::index_of(std::string_view operand) const {
  const auto found = std::ranges::find(operands_, operand, &OperandInfo::name);
  if (found != operands_.end()) return found - operands_.begin();
  std::vector<std::string> names(operands_.size());
  std::ranges::transform(operands_, names.begin(), &OperandInfo::name);
  fail(ErrorCode::invalid_argument, "the operator has no operand '{}'; it has {}", operand,
       list_names(names));
}

bool PreparedOperator::is_written(std::size_t operand) const {
  const Role role = operands_[operand].role;
  return is_result(role) || (role == Role::statistic && training_);
}

PreparedOperator::Given PreparedOperator::check(const std::vector<Operand>& operands,
                                                Segment segment) const {
  const char* pass = segment == Segment::forward ? "forward" : "backward";
  Given given(operands_.size());
  for (const auto& [name, tensor] : operands) {
    const std::size_t i = index_of(name);
    if (segment_of(operands_[i].role) != segment) {
      fail(ErrorCode::invalid_argument, "'{}' is no operand of the {} pass", name, pass);
    }
    if (given[i] != nullptr) fail(ErrorCode::invalid_argument, "'{}' is given twice", name);
    expect_within_reach(stream(), tensor, name);
    if (is_written(i)) expect_writable(tensor, name);
    if (!tensor.spec().matches(operands_[i].spec)) {
      fail(ErrorCode::invalid_argument, "'{}' is {}; expected {}", name, to_string(tensor.spec()),
           to_string(operands_[i].spec));
    }
    given[i] = &tensor;
  }
  for (std::size_t i = 0; i < given.size(); ++i) {
    const OperandInfo& info = operands_[i];
    if (given[i] == nullptr && segment_of(info.role) == segment && info.role != Role::gradient) {
      fail(ErrorCode::invalid_argument, "the {} pass needs '{}', which is {}", pass, info.name,
           to_string(info.spec));
    }
    if (given[i] == nullptr || !is_written(i)) continue;
    for (std::size_t j = 0; j < i; ++j) {
      if (given[j] == nullptr || !is_written(j) || !overlap(*given[i], *given[j])) continue;
      fail(ErrorCode::invalid_argument, "'{}' and '{}' overlap, but both are written",
           operands_[j].name, info.name);
    }
  }
  return given;
}

void PreparedOperator::forward(const std::vector<Operand>& operands, Blend blend, bool redraw) {
  const Given given = check(operands, Segment::forward);
  for (Slot& slot : slots_) slot.in_use.reset();
  if (redraw && program_->has(state_binding)) state_.advance_draw();
  has_run_ = false;
  run(Segment::forward, given, blend, {});
  has_run_ = true;
  if (gradients_) return;
  for (Slot& slot : slots_) slot.in_use.reset();
}

void PreparedOperator::backward(const std::vector<Operand>& operands, Blend blend) {
  if (!gradients_) {
    fail(ErrorCode::invalid_argument, "a backward pass needs the operator's option 'gradients'");
  }
  const Given given = check(operands, Segment::backward);
  if (!has_run_) fail(ErrorCode::invalid_argument, "a backward pass needs a forward pass first");
  std::vector<ValueId> wanted;
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] != nullptr && is_written(i)) wanted.push_back(slots_[i].value);
    if (segment_of(operands_[i].role) == Segment::backward) slots_[i].in_use.reset();
  }
  if (wanted.empty()) {
    fail(ErrorCode::invalid_argument, "the backward pass needs a gradient to write, such as '{}'",
         operands_[index_of("dy") + 1].name);
  }
  run(Segment::backward, given, blend, needed_for(graph(), wanted));
}

void PreparedOperator::run(Segment segment, const Given& given, Blend blend,
                           const std::vector<bool>& nodes) {
  const auto is_made = [&](ValueId value) {
    for (std::size_t i = 0; i < nodes.size(); ++i) {
      if (nodes[i] && std::ranges::count(graph().nodes[i].outputs, value) > 0) return true;
    }
    return false;
  };
  const auto is_overwritten = [&](const DeviceTensor& tensor) {
    for (std::size_t i = 0; i < given.size(); ++i) {
      if (given[i] == nullptr || !is_written(i) || !overlap(*given[i], tensor)) continue;
      if (!in_place_ || given[i]->data() != tensor.data()) return true;
    }
    return false;
  };

  for (std::size_t i = 0; i < given.size(); ++i) {
    const DeviceTensor* tensor = given[i];
    const bool result = is_result(operands_[i].role);
    if (tensor == nullptr) {
      // The forward pass's tensors, and gradients that a kernel makes along with those wanted.
      if (const std::optional<DeviceTensor>& kept = slots_[i].in_use) {
        program_->rebind(operands_[i].name, kept->data());
        if (is_overwritten(*kept)) stage(i, &*kept);
      }
      if (operands_[i].role == Role::gradient && is_made(slots_[i].value)) stage(i, nullptr);
    } else if (!Launch::is_aligned(tensor->data()) || (result && !is_plain(blend)) ||
               (!is_written(i) && is_overwritten(*tensor))) {
      stage(i, result ? nullptr : tensor);
    } else {
      slots_[i].in_use = *tensor;
      program_->rebind(operands_[i].name, tensor->data());
    }
  }
  program_->enqueue(segment, nodes);
  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] == nullptr || !is_written(i) || slots_[i].in_use) continue;
    unstage(i, *given[i], is_result(operands_[i].role) ? blend : Blend());
  }
}

void PreparedOperator::stage(std::size_t operand, const DeviceTensor* contents) {
  Slot& slot = slots_[operand];
  Executor& executor = Internals::executor(stream());
  const std::size_t bytes = operands_[operand].spec.bytes();
  slot.staged = staging_.room(executor.backend(), operand, bytes);
  if (contents != nullptr) executor.stream().copy(slot.staged, contents->data(), bytes);
  program_->rebind(operands_[operand].name, slot.staged);
}

void PreparedOperator::unstage(std::size_t operand, const DeviceTensor& tensor, Blend blend) {
  void* result = slots_[operand].staged;
  const TensorType type = type_of(operands_[operand].spec);
  if (is_plain(blend))
    return Internals::executor(stream()).stream().copy(tensor.data(), result, type.bytes());
  const Problem problem{&blend_op, BlendSettings{blend.alpha, blend.beta}, {type, type}, {type}};
  enqueue(stream(), plain_kernel(stream(), problem), {result, tensor.data()}, {tensor.data()});
}

}  // namespace convolt
