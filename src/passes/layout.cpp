#include "passes/layout.hpp"

#include <algorithm>
#include <utility>
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"
#include "passes/strided_view.hpp"

namespace convolt {
namespace {

/// What kernels may assume of a dense tensor, in bytes.
constexpr std::size_t dense_alignment = 64;

bool only_rearranges(const Node& node) {
  return node.op == &reshape_op || node.op == &permute_op || node.op == &split_op;
}

class LayoutPass {
 public:
  LayoutPass(Graph& graph, const TakesStrides& takes_strides, std::size_t alignment)
      : graph_(graph),
        takes_strides_(takes_strides),
        alignment_(alignment),
        old_(std::exchange(graph.nodes, {})),
        facts_(graph.values.size()) {
    for (const Node& node : old_) {
      for (const ValueId input : node.inputs) {
        if (input == no_value) continue;
        facts_[input].users.push_back(&node);
        facts_[input].is_computed_with |= !only_rearranges(node);
      }
      for (const ValueId output : node.outputs) {
        if (output == no_value) continue;
        facts_[output].users.push_back(&node);
        facts_[output].is_written = true;
      }
    }
    // If all parts of a batch need memory, one copy of the whole gives them that.
    for (const Node& node : old_) {
      if (node.op != &split_op || node.attrs.get<SplitSettings>().axis != 0) continue;
      facts_[node.input()].is_computed_with |= std::ranges::all_of(node.outputs, [&](ValueId part) {
        return part != no_value && facts_[part].is_computed_with;
      });
    }
  }

  void run() {
    // Backward, since a concatenation may be a part of a later one.
    for (int64_t i = std::ssize(old_) - 1; i >= 0; --i) {
      if (old_[i].op == &concat_op) place_parts(old_[i]);
    }
    for (const Node& node : old_) {
      source_ = &node;
      if (only_rearranges(node)) {
        rearrange(node);
      } else if (node.op == &concat_op) {
        concatenate(node);
      } else {
        graph_.nodes.push_back(node);
      }
    }
  }

 private:
  struct Facts {
    std::vector<const Node*> users;
    bool is_written = false;
    bool is_computed_with = false;    ///< A node reads it that needs it in memory.
    const Node* concat = nullptr;     ///< The one in whose output it lies.
    std::optional<StridedView> view;  ///< What it is, if it has no memory of its own.
  };

  TensorType strided_type(const StridedView& view) const {
    return {graph_.type(view.base).dtype, view.shape, Layout::channels_last, view.strides};
  }

  /// Whether a kernel can take the view for a tensor of this dense type.
  bool lies_as(const StridedView& view, const TensorType& dense) const {
    return !graph_.type(view.base).is_strided() &&
           view.offset * size_of(dense.dtype) % dense_alignment == 0 &&
           same_places(view.shape, view.strides, strides_of(dense));
  }

  bool copies_with_strides(const TensorType& type) const {
    return takes_strides_({&copy_op, {}, {type}, {type}});
  }

  /// Lets `value` lie as `view` does, if all nodes that use it can cope.
  bool try_to_lay(ValueId value, const StridedView& view) {
    const TensorType dense = graph_.type(value);
    if (lies_as(view, dense)) return true;
    if (view.offset * size_of(dense.dtype) % alignment_ != 0) return false;
    graph_.values[value].type = strided_type(view);
    const bool is_accepted = std::ranges::all_of(facts_[value].users, [&](const Node* user) {
      return only_rearranges(*user) || user->op == &concat_op
                 ? copies_with_strides(dense)
                 : takes_strides_(graph_.problem(*user));
    });
    if (!is_accepted) graph_.values[value].type = dense;
    return is_accepted;
  }

  /// The places of a concatenation's inputs in its output.
  std::vector<StridedView> parts_of(const Node& concat) const {
    const int64_t axis = concat.attrs.get<ConcatSettings>().axis;
    std::vector<StridedView> parts;
    int64_t first = 0;
    for (const ValueId input : concat.inputs) {
      const int64_t size = graph_.type(input).shape[axis];
      parts.push_back(StridedView::of(graph_, concat.output()).sliced(axis, first, size));
      first += size;
    }
    return parts;
  }

  void place_parts(const Node& concat) {
    const TensorType whole = graph_.type(concat.output());
    if (graph_.values[concat.output()].is_bound()) return;
    const std::vector<StridedView> parts = parts_of(concat);
    const auto is_free = [&](ValueId value) {
      return facts_[value].is_written && facts_[value].concat == nullptr &&
             !graph_.values[value].is_bound() && std::ranges::count(concat.inputs, value) == 1;
    };
    // The parts that stay apart are copied with strides, which must not be the slower way.
    bool all_fit = true;
    for (int slot = 0; slot < std::ssize(parts); ++slot) {
      all_fit = all_fit && is_free(concat.input(slot)) &&
                lies_as(parts[slot], graph_.type(concat.input(slot)));
    }
    if (!all_fit && !copies_with_strides(whole.with(whole.layout))) return;
    for (int slot = 0; slot < std::ssize(parts); ++slot) {
      const ValueId part = concat.input(slot);
      if (is_free(part) && try_to_lay(part, parts[slot])) facts_[part].concat = &concat;
    }
  }

  void concatenate(const Node& node) {
    const auto is_plain = [&](ValueId value) {
      return facts_[value].concat != &node && graph_.type(value).lies_as(Layout::channels_last);
    };
    if (node.attrs.get<ConcatSettings>().axis == 1 && is_plain(node.output()) &&
        std::ranges::all_of(node.inputs, is_plain)) {
      return graph_.nodes.push_back(node);
    }
    ValueIds placed = node.inputs;
    ViewOffsets offsets;
    for (std::size_t slot = 0; const StridedView& part : parts_of(node)) {
      offsets.values.push_back(part.offset);
      ValueId& value = placed[slot++];
      if (facts_[value].concat == &node) continue;
      const ValueId target = graph_.add_value(strided_type(part));
      add(copy_op, {}, {std::exchange(value, target)}, target);
    }
    add(join_op, offsets, placed, node.output());
  }

  void rearrange(const Node& node) {
    const StridedView x = facts_[node.input()].view.value_or(StridedView::of(graph_, node.input()));
    if (node.op == &permute_op)
      return define(node.output(), x.permuted(node.attrs.get<PermuteSettings>().order));
    if (node.op == &reshape_op) return reshape(x, node.output());
    const auto [axis, sizes] = node.attrs.get<SplitSettings>();
    int64_t first = 0;
    for (int slot = 0; slot < std::ssize(sizes); first += sizes[slot++]) {
      if (node.output(slot) != no_value)
        define(node.output(slot), x.sliced(axis, first, sizes[slot]));
    }
  }

  void reshape(const StridedView& x, ValueId value) {
    const TensorType type = graph_.type(value);
    if (const std::optional<StridedView> view = x.reshaped(type.shape)) return define(value, *view);
    const TensorType row_major = strided_type(x).with(Layout::channels_first);
    // Where it only merges axes, the elements can go straight to where its readers need them.
    const std::optional<StridedView> split = StridedView::of(graph_, value).reshaped(x.shape);
    if (split && facts_[value].is_computed_with && facts_[value].concat == nullptr &&
        !graph_.values[value].is_bound() && !type.lies_as(Layout::channels_first)) {
      const ValueId part = graph_.add_value(strided_type(*split));
      copy(x, part);
      return add(join_op, ViewOffsets{{0}}, {part}, value);
    }
    const ValueId rows = graph_.add_value(row_major);
    copy(x, rows);
    define(value, {rows, type.shape, strides_of(row_major.with(type.shape))});
  }

  /// Makes `value` the elements of `view`.
  void define(ValueId value, const StridedView& view) {
    Facts& facts = facts_[value];
    const bool has_place = graph_.values[value].is_bound() || facts.concat != nullptr;
    if (has_place || (facts.is_computed_with && !try_to_lay(value, view))) return copy(view, value);
    facts.view = view;
    if (facts.is_computed_with) add(view_op, ViewOffsets{{view.offset}}, {view.base}, value);
  }

  /// With the kernel that is quickest for it.
  void copy(const StridedView& view, ValueId target) {
    const TensorType to = graph_.type(target);
    for (const Layout layout : {Layout::channels_last, Layout::channels_first}) {
      if (to.is_strided() || !lies_as(view, to.with(layout))) continue;
      return add(convert_op, {}, {value_of(view, to.with(layout))}, target);
    }
    if (to.lies_as(Layout::channels_last) && is_range_of_channels(view)) {
      return add(slice_op, SliceSettings{view.offset}, {view.base}, target);
    }
    add(copy_op, {}, {value_of(view, strided_type(view))}, target);
  }

  bool is_range_of_channels(const StridedView& view) const {
    const TensorType base = graph_.type(view.base);
    Shape widened = view.shape;
    widened[1] = base.shape[1];
    return base.lies_as(Layout::channels_last) && widened == base.shape &&
           view.strides == strides_of(base) && view.offset + view.shape[1] <= base.shape[1];
  }

  ValueId value_of(const StridedView& view, const TensorType& type) {
    if (view.offset == 0 && type == graph_.type(view.base)) return view.base;
    const ValueId value = graph_.add_value(type);
    add(view_op, ViewOffsets{{view.offset}}, {view.base}, value);
    return value;
  }

  void add(const OpDef& op, Attrs attrs, ValueIds inputs, ValueId output) {
    graph_.nodes.push_back(
        {&op, std::move(attrs), std::move(inputs), {output}, source_->segment, source_->layer});
  }

  Graph& graph_;
  const TakesStrides& takes_strides_;
  std::size_t alignment_;
  const std::vector<Node> old_;
  std::vector<Facts> facts_;      ///< Of the values that were there at first.
  const Node* source_ = nullptr;  ///< The old node that new ones stem from.
};

}  // namespace

void assign_layouts(Graph& graph, const TakesStrides& takes_strides, std::size_t alignment) {
  LayoutPass(graph, takes_strides, alignment).run();
}

}  // namespace convolt
