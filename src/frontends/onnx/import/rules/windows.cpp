// Convolutions and pools.

#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/elementwise.hpp"
#include "frontends/onnx/import/limits.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "ir/onnx_graph.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_transpose.hpp"
#include "ops/nn/pool.hpp"

namespace convolt::onnx {
namespace {

/// The attributes that all windows have.
struct Geometry {
  /// Without a weight, the kernel's shape has to be stated.
  Geometry(Call& call, const Operand* weight)
      : rank(spatial_rank(call.input().shape)),
        auto_pad(call.has("auto_pad") && call.get<std::string>("auto_pad").empty()
                     ? "NOTSET"
                     : call.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"})) {
    if (weight != nullptr && (weight->rank() != rank + 2 || weight->size() == 0))
      refuse("a weight of {} doesn't fit {}", to_string(weight->shape),
             to_string(call.input().shape));
    const Ints own =
        weight != nullptr ? Ints(weight->shape.begin() + 2, weight->shape.end()) : Ints();
    const Ints kernel = list(call, "kernel_shape", own, rank, 1);
    if (weight != nullptr && kernel != own) refuse("'kernel_shape' isn't that of the weight");
    const Ints strides = list(call, "strides", Ints(rank, 1), rank, 1);
    const Ints dilations = list(call, "dilations", Ints(rank, 1), rank, 1);
    const Ints pads = list(call, "pads", Ints(2 * rank, 0), 2 * rank, 0);
    if (auto_pad != "NOTSET" && std::ranges::max(pads) > 0)
      refuse("it has both 'pads' and 'auto_pad'");
    for (int i = 0; i < rank; ++i) {
      axes.push_back({call.input().shape[2 + i], 0, kernel[i], strides[i], dilations[i], pads[i],
                      pads[rank + i]});
    }
  }

  static Ints list(Call& call, const char* name, const Ints& fallback, int64_t count,
                   int64_t least) {
    Ints values = call.has(name) ? call.get<Ints>(name) : fallback;
    if (std::ssize(values) != count || std::ranges::min(values) < least ||
        std::ranges::max(values) > limits::window_size) {
      refuse("'{}' isn't {} numbers from {} to {}", name, count, least, limits::window_size);
    }
    return values;
  }

  bool pads_to_same() const { return auto_pad.starts_with("SAME"); }

  /// The odd cell goes to the end for SAME_UPPER, and else to the start.
  void share_padding(WindowAxis& axis, int64_t total) const {
    total = std::max<int64_t>(total, 0);
    axis.before = auto_pad == "SAME_UPPER" ? total / 2 : total - total / 2;
    axis.after = total - axis.before;
  }

  /// As the layers of a model file have them.
  Keys keys() {
    Ints kernel, strides, dilations, padding;
    for (WindowAxis& axis : axes) {
      if (pads_to_same())
        share_padding(axis,
                      (ceil_div(axis.in, axis.stride) - 1) * axis.stride + axis.span() - axis.in);
      kernel.push_back(axis.kernel);
      strides.push_back(axis.stride);
      dilations.push_back(axis.dilation);
      padding.insert(padding.end(), {axis.before, axis.after});
    }
    return {{"kernel", kernel}, {"stride", strides}, {"dilation", dilations}, {"padding", padding}};
  }

  int rank;
  std::string auto_pad;
  std::vector<WindowAxis> axes;
};

/// Zeros that an earlier node adds around `x` become the window's own padding.
ValueId absorb_padding(Assembler& assembler, ValueId x, Geometry& geometry) {
  const Node* node = assembler.producer(x);
  if (node == nullptr || node->op != &resample_op || geometry.auto_pad.starts_with("SAME"))
    return x;
  const auto [maps, filling] = node->attrs.get<ResampleSettings>();
  if (filling != 0 ||
      std::ranges::count(maps, AxisMap::Kind::constant, &AxisMap::kind) < geometry.rank)
    return x;
  for (std::size_t i = 0; i < maps.size(); ++i) {
    geometry.axes[i].before += maps[i].before;
    geometry.axes[i].after += maps[i].out - maps[i].in - maps[i].before;
  }
  return node->input();
}

/// `each` is how many of the input's channels the weight says that a group has.
int64_t checked_groups(Call& call, int64_t each, int64_t filters) {
  const int64_t groups = call.integer("group", 1);
  const int64_t channels = call.input().shape[1];
  if (groups < 1 || channels % groups != 0 || channels / groups != each || filters % groups != 0) {
    refuse("a weight of {} in {} groups doesn't fit {}", to_string(call.input(1).shape), groups,
           to_string(call.input().shape));
  }
  return groups;
}

OperandList image(const Call& call, ValueId value) {
  const Shape shape = call.assembler.type(value).shape;
  return {Operand::computed(value, shape, Placement::plain(static_cast<int>(shape.size())),
                            Kind::floating)};
}

ValueId place_image(Call& call) {
  return call.assembler.place(call.input(), Placement::plain(call.input().rank()));
}

OperandList conv(Call& call) {
  Assembler& assembler = call.assembler;
  const Operand& weight = call.input(1);
  Geometry geometry(call, &weight);
  const int64_t groups = checked_groups(call, weight.shape[1], weight.shape[0]);
  ValueIds inputs{absorb_padding(assembler, place_image(call), geometry),
                  assembler.parameter(weight, ParameterRole::weight, weight.shape)};
  if (call.has_input(2))
    inputs.push_back(assembler.parameter(call.input(2), ParameterRole::bias, {weight.shape[0]}));
  const Window window = Window::from_keys(geometry.keys(), assembler.type(inputs[0]).shape);
  return image(call, assembler.add(conv_op, ConvSettings{window, groups}, inputs));
}

/// That of the convolution which it undoes.
Window transposed_window(Call& call, const Geometry& geometry) {
  const int rank = geometry.rank;
  const Ints extras = Geometry::list(call, "output_padding", Ints(rank, 0), rank, 0);
  Ints wanted = call.has("output_shape") ? call.get<Ints>("output_shape") : Ints();
  if (std::ssize(wanted) == rank + 2) wanted.erase(wanted.begin(), wanted.begin() + 2);
  if (!wanted.empty() && std::ssize(wanted) != rank) refuse("'output_shape' doesn't fit its input");
  element_count(wanted);  // Refuses an absurd size.
  Window window{rank};
  for (int i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axis(i) = geometry.axes[i];
    axis.out = axis.in;
    const int64_t reach = (axis.out - 1) * axis.stride + axis.span() + extras[i];
    axis.in = reach - axis.before - axis.after;
    if (!wanted.empty() || geometry.pads_to_same()) {
      axis.in = wanted.empty() ? axis.out * axis.stride : wanted[i];
      geometry.share_padding(axis, reach - axis.in);
    }
    if (axis.in < 1 || -axis.overhang() >= std::max(axis.stride, axis.dilation))
      refuse("its input doesn't lead to an output of {} along axis {}", axis.in, 2 + i);
  }
  return window;
}

OperandList conv_transpose(Call& call) {
  Assembler& assembler = call.assembler;
  const Operand& weight = call.input(1);
  const Geometry geometry(call, &weight);
  const int64_t groups = call.integer("group", 1);
  checked_groups(call, weight.shape[0] / std::max<int64_t>(groups, 1), weight.shape[0]);
  const ValueId y = assembler.add(
      conv_data_grad_op, ConvSettings{transposed_window(call, geometry), groups},
      {place_image(call), assembler.parameter(weight, ParameterRole::weight, weight.shape)});
  if (!call.has_input(2)) return image(call, y);
  const ValueId bias =
      assembler.parameter(call.input(2), ParameterRole::bias, {weight.shape[1] * groups});
  return image(call, assembler.add(add_bias_op, {}, {y, bias}));
}

OperandList pool(Call& call) {
  const bool averages = call.node.op == "AveragePool";
  Geometry geometry(call, nullptr);
  PoolSettings settings;
  if (averages) {
    settings.count_padding = call.flag("count_include_pad");
    if (std::ranges::max(geometry.axes, {}, &WindowAxis::dilation).dilation > 1)
      refuse("a dilated average isn't supported");
  } else {
    call.accept("storage_order");  // It concerns the indices, which aren't supported.
  }
  const bool rounds_up = call.flag("ceil_mode") && !geometry.pads_to_same();
  settings.window = pool_window(geometry.keys().set("ceil", rounds_up), call.input().shape);
  return image(call, call.assembler.add(averages ? avg_pool_op : max_pool_op, settings,
                                        {place_image(call)}));
}

/// The sum over neighbouring channels is a pool along them.
OperandList local_response_norm(Call& call) {
  const Operand& x = call.input();
  const int64_t size = call.get<int64_t>("size");
  if (size < 1 || size > limits::window_size) refuse("'size' is {}", size);
  const double alpha = call.number("alpha", 0.0001F);
  const double beta = call.number("beta", 0.75);
  const double bias = call.number("bias", 1);
  const Placement placement{{{0}, range(2, x.rank()), {x.axis(1)}}};
  const Keys keys{
      {"kernel", Ints{size}}, {"stride", Ints{1}}, {"padding", Ints{(size - 1) / 2, size / 2}}};
  const Operand squares =
      compute(call.assembler, "square", {x}, [](const Terms& in) { return in[0] * in[0]; });
  const Operand means = call.assembler.apply(
      avg_pool_op, PoolSettings{pool_window(keys, placement.shape_of(x.shape))}, {squares},
      placement, x.shape);
  return {compute(call.assembler, "lrn", {x, means}, [=](const Terms& in) {
    return in[0] * term::exp(term::log(in[1] * alpha + bias) * -beta);
  })};
}

const Rules window_rules{{"Conv", conv},
                         {"ConvTranspose", conv_transpose},
                         {"MaxPool", pool},
                         {"AveragePool", pool},
                         {"LRN", local_response_norm}};

}  // namespace
}  // namespace convolt::onnx
