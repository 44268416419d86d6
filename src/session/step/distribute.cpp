#include "session/step/distribute.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "ops/input/batch_slice.hpp"
#include "ops/nn/table.hpp"
#include "ops/optim/step.hpp"
#include "ops/tensor/collective.hpp"
#include "ops/tensor/scale.hpp"
#include "session/step/step_graph.hpp"

namespace convolt {
namespace {

/// Neighbours in a bank, whose gradients travel together.
using Bucket = std::vector<const ParameterLayout::Entry*>;

/// From the last layer to the first, as the backward pass finishes them.
std::vector<Bucket> buckets_of(const ParameterLayout& parameters, std::size_t bucket_bytes) {
  std::vector<Bucket> buckets;
  std::vector<Bucket> open(parameters.banks.size());
  for (auto entry = parameters.entries.rbegin(); entry != parameters.entries.rend(); ++entry) {
    const Bank& bank = parameters.banks[entry->bank];
    if (!bank.rule || bank.table) continue;
    Bucket& bucket = open[entry->bank];
    bucket.insert(bucket.begin(), &*entry);
    const int64_t size = bucket.back()->offset + bucket.back()->def.type.size() - entry->offset;
    if (size * size_of(bank.dtype) >= bucket_bytes || entry->offset == 0) {
      buckets.push_back(std::exchange(bucket, {}));
    }
  }
  return buckets;
}

/// Adds collectives to the backward pass in the order of the calls, each as early as it can run.
class Collectives {
 public:
  explicit Collectives(Graph& graph)
      : graph_(graph),
        channel_(graph.bound(channel_binding, {DType::u8, {1}})),
        next_(std::ranges::count_if(
            graph.nodes, [](const Node& node) { return node.segment < Segment::backward; })) {}

  void add(const OpDef& op, Attrs attrs, std::vector<ValueId> inputs,
           std::vector<ValueId> outputs) {
    for (int64_t i = next_; graph_.nodes[i].segment == Segment::backward; ++i) {
      const Node& node = graph_.nodes[i];
      const auto is_needed = [&](ValueId value) {
        return value != no_value && std::ranges::count(inputs, value) > 0;
      };
      // A norm's gradient reads this rank's own sums, which a collective would overwrite.
      if (std::ranges::any_of(node.outputs, is_needed) ||
          std::ranges::any_of(node.inputs, is_needed))
        next_ = i + 1;
    }
    inputs.insert(inputs.begin(), channel_);
    graph_.nodes.insert(graph_.nodes.begin() + next_++, {&op, std::move(attrs), std::move(inputs),
                                                         std::move(outputs), Segment::backward});
  }

 private:
  Graph& graph_;
  ValueId channel_;
  int64_t next_;
};

/// Copies, which stay as they are while the graph grows.
template <class Condition>
std::vector<Node> nodes_where(const Graph& graph, const Condition& holds) {
  std::vector<Node> found;
  std::ranges::copy_if(graph.nodes, std::back_inserter(found), holds);
  return found;
}

/// Gives the update a new value of this shape, under the binding that `own` had.
ValueId succeed(Graph& graph, ValueId own, const Shape& shape) {
  const Value old = graph.values[own];
  graph.values[own].binding += ":own";
  const ValueId joint = graph.add_value(old.type.with(shape), old.binding);
  for (Node& node : graph.nodes) {
    if (node.segment == Segment::update) std::ranges::replace(node.inputs, own, joint);
  }
  return joint;
}

/// Joins the ranks' lists of indices and rows for the tables of the layer of `sort`, and adds up
/// the repeats among them as it does those within one.
void share_rows(Graph& graph, Collectives& collectives, const Node& sort, const Slice& slice) {
  const auto in_layer = [&](const OpDef& op) {
    return nodes_where(
        graph, [&](const Node& node) { return node.op == &op && node.layer == sort.layer; });
  };
  const auto add = [&](const OpDef& op, Attrs attrs, std::vector<ValueId> inputs,
                       std::vector<ValueId> outputs) {
    graph.nodes.insert(std::ranges::find(graph.nodes, Segment::update, &Node::segment),
                       {&op, std::move(attrs), std::move(inputs), std::move(outputs),
                        Segment::backward, sort.layer});
  };
  const auto join = [&](ValueId own, const Shape& shape, int64_t first) {
    const ValueId joined = graph.add_value(graph.type(own).with(shape));
    collectives.add(join_ranks_op, RankPart{first}, {slice.is_idle() ? no_value : own}, {joined});
    return joined;
  };

  // A rank's list has so many indices for each example, and then any shared ones.
  const auto [shared, from_loss] = sort.attrs.get<IndexList>();
  const int64_t each = (graph.type(sort.output()).size() - shared) / slice.count;
  const int64_t first = each * slice.first + shared * slice.rank;
  const int64_t total = each * slice.batch + shared * slice.busy_ranks;

  const ValueId indices = join(sort.output(0), {total}, first);
  const ValueId sorted = succeed(graph, sort.output(0), {total});
  const ValueId places = succeed(graph, sort.output(1), {total});
  add(sort_indices_op, {}, {indices}, {sorted, places});
  for (const Node& sum : in_layer(sum_rows_op)) {
    const int64_t width = graph.type(sum.output()).shape[1];
    ValueId own = sum.output();
    if (from_loss) {
      // These come straight from the loss, and not from the gradient that has been weighted.
      own = graph.add_value(graph.type(own));
      add(scale_op, ScaleSettings{slice.share()}, {sum.output()}, {own});
    }
    // The last rank's rows need room for their padding.
    const ValueId rows = join(own, {total + 8, width}, first * width);
    add(sum_rows_op, sum.attrs, {sorted, places, no_value, no_value, rows},
        {succeed(graph, sum.output(), {round_up(total, 8), width})});
  }
}

}  // namespace

void distribute(Graph& graph, const ParameterLayout& parameters, const Slice& slice,
                std::size_t bucket_bytes) {
  const ValueId losses = graph.bound(binding::losses, {});
  const ValueId all_losses = graph.bound(":all_losses", {DType::f32, {slice.batch}});
  for (Node& node : graph.nodes) {
    if (node.attrs.has<BatchSlice>())
      node.attrs.set(BatchSlice{slice.first, slice.batch - slice.count});
    if (node.op == &finish_step_op) node.set_input(0, all_losses);
  }

  Collectives collectives(graph);
  collectives.add(join_ranks_op, RankPart{slice.first}, {slice.is_idle() ? no_value : losses},
                  {all_losses});
  for (const Bank& bank : parameters.banks) {
    if (!bank.statistics) continue;
    const ValueId pending = graph.bound(bank.pending(), {DType::f32, {bank.size}});
    collectives.add(broadcast_op, {}, {pending}, {pending});
  }
  for (const Bucket& bucket : buckets_of(parameters, bucket_bytes)) {
    std::vector<ValueId> gradients;
    for (const ParameterLayout::Entry* entry : bucket) {
      gradients.push_back(graph.bound(gradient_binding(entry->def.name), entry->def.type));
    }
    const int64_t end = bucket.back()->offset + bucket.back()->def.type.size();
    collectives.add(sum_over_ranks_op, RankSum{end - bucket[0]->offset}, gradients, gradients);
  }
  for (const Node& sort :
       nodes_where(graph, [](const Node& node) { return node.op == &sort_indices_op; })) {
    share_rows(graph, collectives, sort, slice);
  }
}

}  // namespace convolt
