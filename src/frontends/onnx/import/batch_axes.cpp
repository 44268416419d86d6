#include "frontends/onnx/import/batch_axes.hpp"

#include "ops/formula/reshaping.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/nn/dropout.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/pool.hpp"
#include "ops/nn/softmax.hpp"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/resample.hpp"

namespace convolt::onnx {
namespace {

constexpr int64_t combined = -1;

/// Where the examples are in a shape.
struct Place {
  int64_t axis = 0;
  int64_t step = 1;  ///< From one example to the next, along that axis.

  bool operator==(const Place&) const = default;
};

int64_t size_after(const Shape& shape, int64_t axis) {
  return element_count({shape.begin() + axis + 1, shape.end()});
}

/// Empty if they straddle two axes.
std::optional<Place> place_in(const Shape& shape, int64_t stride, int64_t count) {
  for (int64_t axis = 0; axis < std::ssize(shape) && stride > 0; ++axis) {
    const int64_t inner = size_after(shape, axis);
    if (stride % inner == 0 && shape[axis] % (stride / inner * count) == 0)
      return Place{axis, stride / inner};
  }
  return {};
}

/// Whether entries along this axis of the node's inputs have no effect on each other's results.
bool keeps_apart(const Graph& graph, const Node& node, int64_t axis) {
  if (node.op == &permute_op || node.op == &dropout_op) return true;
  if (node.op == &concat_op) return axis != node.attrs.get<ConcatSettings>().axis;
  if (node.op == &split_op) return axis != node.attrs.get<SplitSettings>().axis;
  if (node.op == &softmax_op) return axis != node.attrs.get<SoftmaxSettings>().axis;
  if (node.op == &linear_op || node.op == &batch_norm_inference_op) return axis != 1;
  if (node.op == &max_pool_op) return axis < 2;
  if (node.op == &resample_op)
    return axis < 2 || node.attrs.get<ResampleSettings>().axes[axis - 2].is_identity();
  const std::optional<Formula> formula = graph.problem(node).formula();
  return formula ? axis != 1 || !formula->knows_channels() : axis == 0;
}

}  // namespace

BatchAxes::BatchAxes(const Module& module, int64_t count)
    : count_(count), strides_(module.graph.values.size()) {
  for (const Port& input : module.inputs)
    strides_[input.value] = module.graph.type(input.value).size() / count;
  for (const Node& node : module.graph.nodes) follow(module, node);
}

void BatchAxes::follow(const Module& module, const Node& node) {
  const Graph& graph = module.graph;
  if (node.op == &for_each_example_op) return;
  if (node.op == &reshape_op) {
    strides_[node.output()] = strides_[node.input()];
    return;
  }
  std::vector<std::optional<Place>> places;
  int64_t size = 0;
  for (const ValueId input : node.inputs) {
    if (strides_[input] == 0) continue;
    const Shape shape = graph.type(input).shape;
    const auto& place = places.emplace_back(place_in(shape, strides_[input], count_));
    if (place) size = shape[place->axis];
  }
  if (places.empty()) return;
  std::optional<Place> place = places[0];
  if (std::ranges::count(places, place) < std::ssize(places) ||
      (place && !keeps_apart(graph, node, place->axis)))
    place.reset();
  if (place && node.op == &permute_op) {
    const Ints order = node.attrs.get<PermuteSettings>().order;
    place->axis = std::ranges::find(order, place->axis) - order.begin();
  }
  for (const ValueId output : node.outputs) {
    const Shape shape = graph.type(output).shape;
    const bool stays = place && place->axis < std::ssize(shape) && shape[place->axis] == size;
    strides_[output] = stays ? place->step * size_after(shape, place->axis) : combined;
  }
}

std::optional<Batched> BatchAxes::find(const Operand& x) const {
  if (x.is_constant()) return {};
  const std::optional<Place> place =
      place_in(sizes_of(x.order, x.shape), strides_[x.value], count_);
  if (!place) return {};
  Batched batched{x.shape, x.order[place->axis], place->step};
  batched.example[batched.axis] /= count_;
  return batched;
}

}  // namespace convolt::onnx
