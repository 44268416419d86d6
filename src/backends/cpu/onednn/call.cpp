#include "backends/cpu/onednn/call.hpp"

#include <memory>

#include "backends/cpu/onednn/kernels.hpp"
#include "backends/cpu/scratch.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "core/fail.hpp"
#include "core/fork.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/weighted.hpp"

namespace convolt::cpu {
namespace {

using Role = Argument::Role;

[[noreturn]] void fail_with(const dnnl::error& error) {
  fail(error.status == dnnl_out_of_memory ? ErrorCode::out_of_memory : ErrorCode::internal,
       "oneDNN: {} (status {})", error.what(), static_cast<int>(error.status));
}

/// A primitive with its reorders. All memory that they work in comes from the launch.
class Call {
 public:
  Call(const Describe& describe, const std::vector<Argument>& arguments)
      : engine_(dnnl::engine::kind::cpu, 0), stream_(engine_) {
    attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
    const dnnl::primitive_desc description = describe(engine_, attributes_);
    main_ = step_for(description);
    for (const Argument& argument : arguments) {
      add(argument, description.query_md(dnnl::query::exec_arg_md, argument.name));
    }
  }

  std::size_t scratch_bytes() const { return scratch_.bytes(); }
  std::size_t constant_bytes() const { return constants_.bytes(); }

  void set_up(const Launch& launch) {
    bind(launch);
    run(setup_);
  }

  void run(const Launch& launch) {
    bind(launch);
    run(before_);
    main_.primitive.execute(stream_, main_.arguments);
    run(after_);
  }

 private:
  struct Step {
    dnnl::primitive primitive;
    std::unordered_map<int, dnnl::memory> arguments;
  };

  struct Binding {
    dnnl::memory memory;
    std::function<void*(const Launch&)> address;
  };

  dnnl::memory bound(const dnnl::memory::desc& layout,
                     std::function<void*(const Launch&)> address) {
    bindings_.push_back({{layout, engine_, DNNL_MEMORY_NONE}, std::move(address)});
    return bindings_.back().memory;
  }

  dnnl::memory temporary(const dnnl::memory::desc& layout, bool constant) {
    const auto slot =
        (constant ? constants_ : scratch_).add<std::byte>(static_cast<int64_t>(layout.get_size()));
    return bound(layout, [=](const Launch& launch) {
      return slot.in(constant ? launch.constants : launch.scratch);
    });
  }

  Step step_for(const dnnl::primitive_desc_base& description) {
    Step step{dnnl::primitive(description.get())};
    if (const auto pad = description.scratchpad_desc(); pad.get_size() > 0) {
      step.arguments[DNNL_ARG_SCRATCHPAD] = temporary(pad, false);
    }
    return step;
  }

  Step reorder(const dnnl::memory& from, const dnnl::memory& to) {
    Step step = step_for(dnnl::reorder::primitive_desc(from, to, attributes_));
    step.arguments.insert({{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
    return step;
  }

  void add(const Argument& argument, const dnnl::memory::desc& wanted) {
    const bool is_output = argument.role == Role::output;
    const dnnl::memory operand =
        bound(argument.layout, [is_output, slot = argument.slot](const Launch& launch) {
          return (is_output ? launch.outputs : launch.inputs)[slot];
        });
    dnnl::memory& used = main_.arguments[argument.name] = operand;
    if (wanted == argument.layout) return;
    used = temporary(wanted, argument.role == Role::constant);
    if (is_output) return after_.push_back(reorder(used, operand));
    (argument.role == Role::constant ? setup_ : before_).push_back(reorder(operand, used));
  }

  void bind(const Launch& launch) {
    for (const Binding& binding : bindings_)
      binding.memory.set_data_handle(binding.address(launch));
  }

  void run(const std::vector<Step>& steps) {
    for (const Step& step : steps) step.primitive.execute(stream_, step.arguments);
    stream_.wait();
  }

  dnnl::engine engine_;
  dnnl::stream stream_;
  dnnl::primitive_attr attributes_;
  ScratchPlan scratch_;
  ScratchPlan constants_;
  std::vector<Binding> bindings_;
  std::vector<Step> setup_;
  std::vector<Step> before_;
  Step main_;
  std::vector<Step> after_;
};

template <class Action>
void on_team(Team team, const Action& action) {
  if (team.granted().size() < team.size()) {
    throw Error(
        ErrorCode::invalid_argument,
        "this layer was prepared for several threads, and can't run inside an OpenMP region; "
        "open the device with one thread");
  }
  const TeamScope scope(team);
  try {
    action();
  } catch (const dnnl::error& error) {
    fail_with(error);
  }
}

bool has_epilogue(const Problem& problem) {
  return problem.input(Weighted::bias).present() || problem.input(Weighted::residual).present() ||
         !Activation::of(problem.attrs).is_none();
}

}  // namespace

std::optional<Kernel> onednn_kernel(const Problem& problem, Team team, const Describe& describe,
                                    const std::vector<Argument>& arguments) {
  team = team.granted();  // oneDNN leaves out the work of threads that it planned for and lacks.
  std::shared_ptr<Call> call;
  try {
    const ForkDelay delay;  // oneDNN locks its cache of primitives.
    const TeamScope scope(team);
    call = std::make_shared<Call>(describe, arguments);
  } catch (const dnnl::error& error) {
    if (error.status == dnnl_out_of_memory) fail_with(error);
    return {};
  }
  const Kernel finish = has_epilogue(problem) ? epilogue(problem, team) : Kernel{};
  Kernel kernel{.scratch_bytes = call->scratch_bytes(), .constant_bytes = call->constant_bytes()};
  kernel.enqueue = [=](const Launch& launch) {
    on_team(team, [&] { call->run(launch); });
    if (finish.enqueue) finish.enqueue(launch);
  };
  if (kernel.constant_bytes > 0) {
    kernel.setup = [=](const Launch& launch) { on_team(team, [&] { call->set_up(launch); }); };
  }
  return kernel;
}

std::string onednn_version() {
  const dnnl::version_t& version = *dnnl::version();
  return fmt::format("{}.{}.{}", version.major, version.minor, version.patch);
}

}  // namespace convolt::cpu
