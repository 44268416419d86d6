// Every kernel of every back end against the reference loops. A case's graph is run node by node,
// so each kernel gets operands that fit together: real winners, moments and labels.

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "core/convert.hpp"
#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "ops/cases.hpp"
#include "ops/kernel_check.hpp"
#include "ops/optim/step_state.hpp"
#include "ops/tensor/rearrange.hpp"
#include "passes/layout.hpp"
#include "session/step/parameter_plan.hpp"
#include "session/step/step_graph.hpp"
#include "support/devices.hpp"

#ifdef CONVOLT_CPU_BACKEND
#include "backends/cpu/cpu_backend.hpp"
#endif

namespace convolt::test {
namespace {

Model model_of(const Case& c) {
  const char* task = c.name.starts_with("step_mosaic") ? "task: detect\n" : "";
  Model model = Model::parse(fmt::format("{}layers: [{}]\ntrain: {{{}}}", task, c.layers, c.train));
  return model.set_input(without_batch(c.input));
}

Tensor floats_for(const Value& value, Values values, const Random& random) {
  const std::string& name = value.binding;
  const Shape& shape = value.type.shape;
  if (name.find("running_var") != std::string::npos) return uniform(shape, 0.5, 2, random);
  if (name.ends_with(buffer::mean_square)) return uniform(shape, 0.01, 1, random);
  if (name == ":class_weights") return uniform(shape, 0.2, 3, random);
  if (name == binding::normalization) return uniform(shape, 0.004, 0.01, random);
  const bool is_input = name == binding::input();
  if (values == Values::offset && is_input) return uniform(shape, 99, 101, random);
  Tensor tensor = uniform(shape, -1, 1, random);
  if (values == Values::overflowed && (is_input || name == binding::output_gradient())) {
    const std::span<float> all = tensor.values();
    all[all.size() / 7] = INFINITY;
    all[all.size() / 2] = -INFINITY;
    all[all.size() * 6 / 7] = NAN;
  }
  if (values != Values::coarse && values != Values::special) return tensor;
  for (float& x : tensor.values()) {
    const bool rare = values == Values::special && is_input && std::abs(x) > 0.85F;
    x = !rare ? std::round(2 * x) / 2 : x > 0.93F ? NAN : x * INFINITY;
  }
  return tensor;
}

/// The contents of a bound value that no node has written yet.
Tensor contents_of(const Value& value, const Case& c, int64_t classes, const Random& random) {
  const TensorType& type = value.type;
  if (value.binding == state_binding) {
    const int accumulate = model_of(c).recipe().accumulate;
    const StepState state{.seed = 11,
                          .draw = 5,
                          .step = 30,
                          .total_steps = 100,
                          .steps_per_epoch = 20,
                          .learning_rate = 0.25,
                          .cursor = 3,
                          .loss_scale = 4,
                          .updates = 6,
                          .accumulate = accumulate,
                          .gathered = accumulate > 1 ? 1 : 0};
    return Tensor::view(&state, type.shape, type.dtype, type.layout).clone();
  }
  if (value.binding == binding::labels && model_of(c).task() == "detect")
    return StepSpec::of(model_of(c)).objective->random_fields(type.shape[0]).at(value.binding);
  if (is_floating(type.dtype)) {
    return floats_for(value, c.values, random).to(type.dtype, type.layout);
  }
  const int64_t limit = value.binding == binding::labels  ? classes
                        : value.binding == binding::order ? type.size()
                                                          : 256;
  return uniform(type.shape, 0, static_cast<float>(limit - 1), random).to(type.dtype, type.layout);
}

/// Float64 is for operators alone, so only the reference leads a network's values in and out of it.
bool crosses_float64(const Node& node, const Problem& problem) {
  const bool reads = problem.input().dtype == DType::f64;
  const bool writes = problem.output().dtype == DType::f64;
  return reads != writes || (reads && node.segment == Segment::loss);
}

/// Each value has a dense tensor of its own here, so views have to copy. The tests of the layout
/// pass check the kernels of strided copies.
void move_values(const Problem& problem, HostOperands& operands) {
  Tensor& output = operands.outputs[0];
  const Ints offsets = problem.attrs.get_or_default<ViewOffsets>().values;
  for (std::size_t i = 0; i < operands.inputs.size(); ++i) {
    const Tensor& input = operands.inputs[i];
    const std::size_t skip = offsets.empty() ? 0 : offsets[i] * size_of(output.dtype());
    if (problem.is(view_op)) {
      convert(static_cast<const std::byte*>(input.data()) + skip, problem.output(), output.data(),
              type_of(output));
    } else {
      convert(input.data(), type_of(input), static_cast<std::byte*>(output.data()) + skip,
              problem.is(join_op) ? problem.inputs[i] : type_of(output));
    }
  }
}

class KernelsTest : public testing::TestWithParam<std::tuple<std::string, int>> {
 protected:
  static const Case& the_case() { return cases()[std::get<1>(GetParam())]; }

  void check_graph(Executor& executor, Graph graph, const KernelOptions& options, int64_t classes) {
    assign_layouts(graph, [](const Problem&) { return false; });
    std::vector<Tensor> values(graph.values.size());
    const auto tensor_of = [&](ValueId id) {
      if (id == no_value) return Tensor();
      const Value& value = graph.values[id];
      if (values[id].empty()) {
        values[id] = value.is_bound()
                         ? contents_of(value, the_case(), classes, Random(1, RandomUse::filler, id))
                         : Tensor(value.type.shape, value.type.dtype, value.type.layout);
      }
      return values[id];
    };
    const NonFinite non_finite =
        the_case().values == Values::overflowed ? NonFinite::kept : NonFinite::same;
    for (const Node& node : graph.nodes) {
      const Problem problem = graph.problem(node);
      HostOperands operands;
      for (int slot = 0; slot < std::ssize(problem.inputs); ++slot) {
        operands.inputs.push_back(tensor_of(node.input(slot)));
      }
      for (int slot = 0; slot < std::ssize(problem.outputs); ++slot) {
        operands.outputs.push_back(tensor_of(node.output(slot)));
      }
      if (node.op->is_view() || node.op == &copy_op) {
        move_values(problem, operands);
      } else if (crosses_float64(node, problem)) {
        Executor reference(Internals::backend(Device("ref")));
        check_kernels(reference, problem, options, operands, non_finite);
      } else {
        check_kernels(executor, problem, options, operands, non_finite);
      }
    }
  }

  void check_type(Executor& executor, DType dtype) {
    const Case& c = the_case();
    StepSpec spec = StepSpec::of(model_of(c));
    spec.target.dtype = dtype;
    spec.target.rewrites = executor.backend().rewrites();
    const Module& module = *spec.module;
    const int64_t classes = module.shape(module.outputs[0].value)[0];
    const TensorType floats{DType::f32, c.input, Layout::channels_first};

    const Tuning tuning = executor.backend().shares_host_memory() ? Tuning::full : Tuning::quick;
    const KernelOptions training{.tuning = tuning};
    const KernelOptions inference{.tuning = tuning, .constant_weights = true};
    check_graph(executor,
                inference_graph(module, spec.target, {floats}, module.output_values(),
                                {spec.recipe.test_augment}),
                inference, classes);
    check_graph(executor, manual_graph(spec, {floats}), training, classes);
    if (c.train.empty()) return;
    const ParameterLayout layout = parameter_layout(spec);
    if (spec.recipe.augment.color == ColorJitter())
      check_graph(executor, step_graph(spec, layout, floats), training, classes);
    if (c.input.size() != 4) return;
    const TensorType pixels{DType::u8, with_batch(c.input[0] + 2, without_batch(c.input))};
    check_graph(executor, step_graph(spec, layout, pixels, Slice::whole(c.input[0])), training,
                classes);
  }

  void check_cpu() {
    // Coarse values are there for exact ties, and Winograd's transforms round even those.
    const bool winograd = the_case().values != Values::coarse;
    Executor alone(Internals::backend(Device("cpu", {.threads = 1, .winograd = winograd})));
    check_type(alone, DType::f32);
#ifdef __SANITIZE_ADDRESS__
    // The rest shares out and converts the same work, in the same way for every instruction set.
    if (std::getenv("CONVOLT_MAX_ISA") != nullptr) return;
#endif
#ifdef CONVOLT_CPU_BACKEND
    // The cases are too small to be shared among threads of their own accord.
    Executor shared(make_cpu_backend({.threads = 6, .winograd = winograd}, 0));
    check_type(shared, DType::f32);
    // The same kernels run between conversions, so one case in three shows those at work.
    const int index = std::get<1>(GetParam());
    if (!the_case().float32_only && (index % 3 == 0 || !the_case().train.empty()))
      check_type(shared, index % 2 == 0 ? DType::f16 : DType::bf16);
#endif
  }
};

TEST_P(KernelsTest, MatchTheReference) {
  const std::optional<Device> device = find_device(std::get<0>(GetParam()));
  if (!device) GTEST_SKIP() << "no GPU";
  if (!device->is_gpu() && the_case().gpu_only) GTEST_SKIP() << "it is for a GPU";
  if (!device->is_gpu()) return check_cpu();
  Executor executor(Internals::backend(*device));
  check_type(executor, DType::f32);
  if (the_case().float32_only) return;
  check_type(executor, DType::f16);
  check_type(executor, DType::bf16);
  if (the_case().train.empty()) check_type(executor, DType::f64);
}

INSTANTIATE_TEST_SUITE_P(On, KernelsTest,
                         testing::Combine(testing::Values("cpu", "cuda"),
                                          testing::Range(0, static_cast<int>(cases().size()))),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" +
                                  cases()[std::get<1>(test.param)].name;
                         });

}  // namespace
}  // namespace convolt::test
