#include "session/session.hpp"

#include <algorithm>
#include <mutex>
#include "core/fail.hpp"
#include "core/internals.hpp"
#include "session/shared_constants.hpp"
#include "session/tables.hpp"

namespace convolt {
namespace {

/// Adds what the user can do about a lack of memory.
template <class Action>
auto with_memory_advice(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::out_of_memory) throw;
    fail(error.code(), "{}. Use a smaller batch, a smaller input or a smaller model", error.what());
  }
}

}  // namespace

struct Session::Shared {
  std::shared_ptr<Executor> executor;  ///< The first session's, which moves the weights.
  std::optional<ParameterStore> weights;
  uint64_t weights_version = 0;
  std::map<std::string, Buffer> constants;
  const std::shared_ptr<void> program_count = std::make_shared<char>();  ///< Its other owners.

  /// Programs are made and dropped one at a time, while forks that have theirs go on.
  std::mutex compiling;
  TuningCache choices;
  std::optional<SharedConstants> derived;  ///< While there are programs for fixed weights.
};

Session::Session(std::shared_ptr<const Module> module, const Device& device, Options options,
                 std::shared_ptr<Executor> executor)
    : module_(std::move(module)),
      device_(device),
      options_(std::move(options)),
      executor_(executor ? std::move(executor)
                         : std::make_shared<Executor>(Internals::backend(device))),
      shared_(std::make_shared<Shared>()) {
  shared_->executor = executor_;
  for (const auto& [binding, values] : module_->constants) set_constant(binding, values);
}

Session::Session(const Session& parent, Options options)
    : module_(parent.module_),
      device_(parent.device_),
      options_(std::move(options)),
      executor_(std::make_shared<Executor>(Internals::backend(device_))),
      shared_(parent.shared_),
      is_fork_(true) {}

Session Session::fork(Tuning tuning, std::size_t max_programs) const {
  Options options{options_.target, options_.kernels, max_programs};
  options.kernels.tuning = tuning;
  return {*this, options};
}

void Session::keep_weights(ParameterLayout layout, uint64_t seed,
                           ParameterStore::Initializer initializer, TableSplitter splitter) {
  with_memory_advice([&] {
    shared_->weights.emplace(*executor_, std::move(layout), seed, std::move(initializer),
                             std::move(splitter));
  });
}

// NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor makes them
ParameterStore& Session::weights() { return shared_->weights.value(); }

void Session::set_parameter(std::string_view name, const Tensor& values) {
  const ParameterStore::Entry& entry = weights().find(name);
  // Weights that change between predictions will likely do so again.
  if (shared_->derived) make_resident();
  weights().set_value(entry, values);
  weights_changed();
}

void Session::make_resident() {
  if (weights().is_resident()) return;
  programs_.clear();
  shared_->derived.reset();
  with_memory_advice([&] { weights().make_resident(); });
}

void Session::prepare_training() {
  if (!module().why_untrainable.empty())
    throw Error(ErrorCode::invalid_model, module().why_untrainable);
  make_resident();
  with_memory_advice([&] { weights().prepare_training(); });
}

void Session::weights_changed() { ++shared_->weights_version; }

void* Session::set_constant(const std::string& binding, const Tensor& values) {
  Buffer& memory = shared_->constants[binding];
  if (memory == nullptr) memory = executor_->backend().allocate(values.bytes());
  executor_->upload(memory.get(), values);
  return memory.get();
}

Bindings Session::constants() const {
  Bindings bindings;
  for (const auto& [binding, memory] : shared_->constants) bindings[binding] = memory.get();
  return bindings;
}

Compiled Session::compile(Graph graph, Use use, bool tune) {
  CompileOptions options{options_.kernels, options_.reuse_memory, options_.on_tuning,
                         &shared_->choices};
  options.kernels.constant_weights = use == Use::inference;
  if (!tune) options.kernels.tuning = Tuning::off;
  if (use != Use::operands && weights().has_tables()) split_tables(graph, weights());
  const auto make = [&] { return convolt::compile(std::move(graph), *executor_, options); };
  return use == Use::operands ? make() : with_memory_advice(make);
}

/// Drops the programs of an arena that is too small, or each would keep its own, outgrown one. A
/// fork keeps them all the same, since a request would have to wait while one is made again.
Arena& Session::arena_for(Use use, std::size_t bytes) {
  Arena& arena = use == Use::parts ? parts_arena_ : arena_;
  if (arena.bytes < bytes && !is_fork_) {
    std::erase_if(programs_, [&](const Cached& entry) {
      return (entry.use == Use::parts) == (use == Use::parts);
    });
    arena = {};
  }
  return arena;
}

std::shared_ptr<Program> Session::link(Compiled compiled, Use use, const Bindings& more) {
  if (use == Use::training || use == Use::parts) prepare_training();
  Bindings bindings = constants();
  bindings.insert(more.begin(), more.end());
  if (use != Use::operands)
    bindings.insert(weights().bindings().begin(), weights().bindings().end());
  Arena& arena = arena_for(use, compiled.plan.bytes);
  const auto make = [&] {
    return std::make_shared<Program>(std::move(compiled), *executor_, bindings, arena);
  };
  return use == Use::operands ? make() : with_memory_advice(make);
}

std::shared_ptr<Program> Session::make_for_fixed_weights(Graph graph, bool tune) {
  SharedConstants& derived = shared_->derived ? *shared_->derived : shared_->derived.emplace();
  derived.take_over_setup(graph);
  Compiled compiled = compile(std::move(graph), Use::inference, tune);
  return with_memory_advice([&]() -> std::shared_ptr<Program> {
    Buffer passing;
    Bindings bindings = weights().is_resident() ? weights().bindings()
                                                : weights().bindings_for(compiled.graph, passing);
    bindings.merge(constants());
    Arena& arena = arena_for(Use::inference, compiled.plan.bytes);
    return derived.link(std::move(compiled), *executor_, bindings, arena);
  });
}

std::shared_ptr<Program> Session::make_program(Graph graph, Use use, bool tune,
                                               const Bindings& more) {
  if (use != Use::inference || !has_fixed_weights())
    return link(compile(std::move(graph), use, tune), use, more);
  std::shared_ptr<Program> program = make_for_fixed_weights(std::move(graph), tune);
  program->recorded({Segment::forward});
  return program;
}

bool Session::has_fixed_weights() { return is_fork_ || !weights().is_resident(); }

std::shared_ptr<Program> Session::program(const std::string& key, Use use,
                                          const std::function<Graph()>& graph, bool tune,
                                          const Bindings& more) {
  if (const auto found = std::ranges::find(programs_, key, &Cached::key);
      found != programs_.end()) {
    programs_.splice(programs_.begin(), programs_, found);
  } else {
    const std::lock_guard lock(shared_->compiling);
    if (programs_.size() == options_.max_programs) programs_.pop_back();
    std::shared_ptr<Program> made = make_program(graph(), use, tune, more);
    programs_.push_front({key, use, std::move(made), shared_->program_count});
  }
  const std::shared_ptr<Program>& program = programs_.front().program;
  if (use == Use::inference && !has_fixed_weights()) program->set_up(shared_->weights_version);
  return program;
}

std::shared_ptr<Program> Session::inference(const Types& examples, const ValueIds& values,
                                            bool tune, const Pipeline& pipeline) {
  std::string key = fmt::format("inference {} {} {} {}", pipeline.views.flip, pipeline.views.shift,
                                pipeline.fits_frame, pipeline.postprocessing.name);
  for (const TensorType& type : examples) key += ' ' + to_string(type);
  for (const ValueId value : values) key += ' ' + std::to_string(value);
  return program(
      key, Use::inference,
      [&] { return inference_graph(*module_, target(), examples, values, pipeline); }, tune);
}

Session::Usage Session::usage() const {
  const std::lock_guard lock(shared_->compiling);
  return {shared_->program_count.use_count() - 1,
          // NOLINTNEXTLINE(bugprone-unchecked-optional-access): the constructor makes them
          shared_->weights.value().bytes() + (shared_->derived ? shared_->derived->bytes() : 0)};
}

}  // namespace convolt
