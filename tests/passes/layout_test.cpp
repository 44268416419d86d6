#include "passes/layout.hpp"

#include <fmt/format.h>

#include <numeric>

#include "core/internals.hpp"
#include "core/sampling.hpp"
#include "ir/operands.hpp"
#include "runtime/host_backend.hpp"
#include "runtime/program.hpp"
#include "session/step/step_graph.hpp"
#include "session/values.hpp"
#include "support/devices.hpp"

namespace convolt::test {
namespace {

Graph laid_out(const std::string& layers, const Shape& input, bool training = false) {
  Model model = Model::parse(fmt::format("layers: [{}]", layers));
  const StepSpec spec = StepSpec::of(model.set_input(without_batch(input)));
  const Types examples{{DType::f32, input, Layout::channels_first}};
  return training ? manual_graph(spec, examples)
                  : inference_graph(*spec.module, {}, examples, spec.module->output_values());
}

/// The layers' nodes that do any work.
std::string work_of(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes) {
    if (!node.op->is_view() && !node.layer.empty())
      text += (text.empty() ? "" : " ") + fused_name(node);
  }
  return text;
}

std::string work(const std::string& layers, bool takes_strides, const Shape& input = {2, 8, 3, 5}) {
  Graph graph = laid_out(layers, input);
  assign_layouts(graph, [&](const Problem&) { return takes_strides; });
  return work_of(graph);
}

TEST(Layout, LetsRearrangementsVanishThatMoveNothing) {
  EXPECT_EQ(work("permute: {order: [0, 2, 3, 1]}, permute: {order: [0, 3, 1, 2]}, tanh", false),
            "tanh");
  EXPECT_EQ(work("reshape: {shape: [8, 15]}, tanh", false), "tanh");
  EXPECT_EQ(work("permute: {order: [0, 2, 3, 1]}, flatten, tanh", false), "tanh");
  EXPECT_EQ(work("split: {name: s, parts: 2}, add: {from: [s.0, s.1]}", false, {1, 32}), "add");
}

TEST(Layout, CopiesAChainOnce) {
  EXPECT_EQ(work("flatten, tanh", false), "convert tanh");
  EXPECT_EQ(work("reshape: {shape: [2, 4, 15]}, permute: {order: [0, 3, 2, 1]}, tanh", false),
            "copy tanh");
  EXPECT_EQ(work("split: {name: s, sizes: [3, 5]}, tanh: {from: s.1}", false), "slice tanh");
}

TEST(Layout, GivesStridesToTheKernelsThatTakeThem) {
  EXPECT_EQ(work("split: {name: s, sizes: [3, 5]}, tanh: {from: s.1}", true), "tanh");
  const std::string parts = "tanh: {name: a}, elu: {name: b}, concat: {name: c, from: [a, b]}";
  EXPECT_EQ(work(parts, false), "tanh elu concat");
  EXPECT_EQ(work(parts, true), "tanh elu");
  EXPECT_EQ(work(parts + ", relu: {name: d}, concat: {from: [d, c]}", true), "tanh elu relu");
  EXPECT_EQ(work("tanh: {name: a}, concat: {from: [a, a, input]}", true), "tanh copy copy");
}

TEST(Layout, LetsTheCpuUpsampleIntoAConcatenation) {
  const Device device("cpu");
  if (runs_reference_loops(device)) GTEST_SKIP();
  Executor executor(Internals::backend(device));
  const Graph graph = laid_out(
      "max_pool: {kernel: 2}, upsample: {name: up}, concat: {from: [up, input]}", {2, 8, 4, 4});
  EXPECT_EQ(work_of(compile(graph, executor).graph), "max_pool resample copy");
}

/// Layers that mostly rearrange, each reading any earlier ones that it can.
class RandomLayers {
 public:
  explicit RandomLayers(int seed) : random_(seed, RandomUse::filler) {
    // A batch of 1 and 16 channels make some parts dense.
    values_.push_back(
        {"input", {pick({1, 1, 3}), pick({4, 6, 16}), pick({1, 2, 4}), pick({1, 4})}});
    while (values_.size() < 12) add_layer();
    std::vector<std::string> ends;
    for (int i = 0; i < 3; ++i) {
      const Named end = values_[values_.size() - 2 * i - 1 - ends.size()];
      ends.push_back(add("flatten", "from: " + end.name,
                         {end.shape[0], element_count(without_batch(end.shape))}));
    }
    add("concat", fmt::format("from: [{}]", fmt::join(ends, ", ")), {});
  }

  const Shape& input() const { return values_[0].shape; }
  std::string text() const { return text_.substr(2); }

 private:
  struct Named {
    std::string name;
    Shape shape;
  };

  int64_t below(int64_t count) { return convolt::below(count, random_.at(draws_++).word[0]); }
  int64_t pick(const Ints& choices) { return choices[below(std::ssize(choices))]; }

  std::string add(const std::string& type, const std::string& keys, const Shape& shape) {
    std::string name = fmt::format("l{}", values_.size());
    text_ += fmt::format(", {}: {{name: {}, {}}}", type, name, keys);
    values_.push_back({name, shape});
    return name;
  }

  void add_layer() {
    const Named x = values_[std::max(below(std::ssize(values_)), below(std::ssize(values_)))];
    const std::string from = "from: " + x.name;
    const int64_t axis =
        std::min(1 + below(std::ssize(x.shape) - 1), 1 + below(std::ssize(x.shape) - 1));
    switch (below(6)) {
      case 0: return permute(x);
      case 1: return reshape(x);
      case 2: return split(x, axis);
      case 3: return concat(x, axis);
      case 4: add("tanh", from, x.shape); return;
      default:
        add(x.shape.size() > 2 ? "upsample" : "scale",
            from + (x.shape.size() > 2 ? ", scale: 1" : ", factor: 2"), x.shape);
    }
  }

  void permute(const Named& x) {
    Ints order{0};
    Shape shape{x.shape[0]};
    for (const int32_t axis :
         permutation(std::ssize(x.shape) - 1, Random(below(1000), RandomUse::filler))) {
      order.push_back(axis + 1);
      shape.push_back(x.shape[axis + 1]);
    }
    add("permute", fmt::format("from: {}, order: [{}]", x.name, fmt::join(order, ", ")), shape);
  }

  void reshape(const Named& x) {
    Shape shape;
    int64_t left = element_count(without_batch(x.shape));
    for (int64_t axes = below(4); axes > 0; --axes)
      left /= shape.emplace_back(std::gcd(left, pick({1, 2, 3, 4, 16})));
    shape.push_back(left);
    add("reshape", fmt::format("from: {}, shape: [{}]", x.name, fmt::join(shape, ", ")),
        with_batch(x.shape[0], shape));
  }

  void split(const Named& x, int64_t axis) {
    if (x.shape[axis] == 1) return;
    Shape first = x.shape;
    Shape second = x.shape;
    first[axis] = pick({x.shape[axis] / 2, 1 + below(x.shape[axis] - 1)});
    second[axis] -= first[axis];
    const std::string name = add(
        "split",
        fmt::format("from: {}, axis: {}, sizes: [{}, {}]", x.name, axis, first[axis], second[axis]),
        first);
    values_.back().name += ".0";
    values_.push_back({name + ".1", second});
  }

  void concat(const Named& x, int64_t axis) {
    std::vector<std::string> parts{x.name};
    Shape shape = x.shape;
    for (const Named& other : values_) {
      Shape expected = x.shape;
      if (other.shape.size() == expected.size()) expected[axis] = other.shape[axis];
      if (other.shape != expected || parts.size() == 3 || (other.name == x.name && below(4) > 0))
        continue;
      parts.insert(parts.begin() + below(2), other.name);
      shape[axis] += other.shape[axis];
    }
    if (parts.size() > 1)
      add("concat", fmt::format("from: [{}], axis: {}", fmt::join(parts, ", "), axis), shape);
  }

  Random random_;
  int draws_ = 0;
  std::vector<Named> values_;
  std::string text_;
};

using Results = std::pair<Values, Values>;  // The output, and the input's gradient.

const std::vector<Segment> segments{Segment::forward, Segment::seed, Segment::backward,
                                    Segment::input_gradient};

/// By the reference loops of the graph as it is, with a tensor for each value.
Results plain_results(Graph graph, const Tensor& x, const Tensor& dy) {
  std::vector<Tensor> memory;
  memory.reserve(graph.values.size());
  for (const auto& [type, binding] : graph.values) {
    memory.push_back(binding == binding::input() ? x
                     : binding == binding::output_gradient()
                         ? dy
                         : Tensor(type.shape, type.dtype, type.layout));
  }
  const auto addresses = [&](const ValueIds& values) {
    std::vector<void*> result;
    for (const ValueId id : values) result.push_back(id == no_value ? nullptr : memory[id].data());
    return result;
  };
  for (const Node& node : graph.nodes) {
    if (node.segment != Segment::loss)
      Operands::run(graph.problem(node), addresses(node.inputs), addresses(node.outputs));
  }
  return {values_of(memory[graph.bound(binding::output(), {})]),
          values_of(memory[graph.bound(binding::input_gradient(), {})])};
}

/// Returns how many kernels had strided operands.
int expect_plain_results(const std::shared_ptr<Backend>& backend, int seeds) {
  Executor executor(backend);
  int strided = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    const RandomLayers layers(seed);
    SCOPED_TRACE(to_string(layers.input()) + " " + layers.text());
    const Graph graph = laid_out(layers.text(), layers.input(), true);
    Arena arena;
    Program program(compile(graph, executor), executor, {}, arena);
    const Tensor x = uniform(layers.input(), -1, 1, Random(seed, RandomUse::filler, 1));
    const Tensor dy =
        uniform(program.type(binding::output()).shape, -1, 1, Random(seed, RandomUse::filler, 2));
    program.write(binding::input(), x);
    program.write(binding::output_gradient(), dy);
    program.run(segments);

    const auto [y, dx] = plain_results(graph, x, dy);
    EXPECT_LT(relative_error(values_of(program.read(binding::output())), y), 1e-5);
    EXPECT_LT(relative_error(values_of(program.read(binding::input_gradient())), dx), 1e-5);
    for (const Node& node : program.graph().nodes) {
      const Problem problem = program.graph().problem(node);
      if (!node.op->is_view() && (problem.input().is_strided() || problem.output().is_strided()))
        ++strided;
    }
  }
  return strided;
}

using RandomLayouts = DeviceTest;

TEST_P(RandomLayouts, ChangeNoResult) {
  EXPECT_GT(expect_plain_results(Internals::backend(device()), 150), 150);
}

INSTANTIATE_TEST_SUITE_P(On, RandomLayouts, testing::Values("ref", "cpu", "cuda"), by_device);

TEST(Layout, ChangesNoResultIfEveryKernelTakesStrides) {
  struct Tolerant : HostBackend {
    Tolerant() : HostBackend("ref", "with strides") {}
    bool takes_strides(const Problem&) const override { return true; }
  };
  EXPECT_GT(expect_plain_results(std::make_shared<Tolerant>(), 300), 1000);
}

}  // namespace
}  // namespace convolt::test
