#include "ops/tensor/resample.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ops/definition.hpp"
#include "ops/nn/window.hpp"

namespace convolt {
namespace {

using Kind = AxisMap::Kind;
using Taps = std::vector<ResampleTable::Tap>;

constexpr double pytorchs_cubic_a = -0.75;

/// PyTorch picks the nearest place in float32, which decides where a place lies on a boundary.
int64_t nearest_source(const AxisMap& axis, int64_t place) {
  const float step = axis.scale > 0 ? static_cast<float>(1 / axis.scale)
                                    : static_cast<float>(axis.in) / static_cast<float>(axis.out);
  return std::min(static_cast<int64_t>(static_cast<float>(place) * step), axis.in - 1);
}

Taps interpolated(const AxisMap& axis, int64_t place) {
  const double step = axis.align_corners ? (axis.in - 1.0) / std::max(axis.out - 1.0, 1.0)
                      : axis.scale > 0   ? 1 / axis.scale
                                         : 1.0 * axis.in / axis.out;
  const double centre = axis.align_corners ? place * step : (place + 0.5) * step - 0.5;
  const int reach = axis.kind == Kind::cubic ? 2 : 1;
  const auto left = static_cast<int64_t>(std::floor(centre));
  Taps taps;
  for (int64_t source = left + 1 - reach; source <= left + reach; ++source) {
    const double weight = reach == 2 ? cubic_weight(centre - source, pytorchs_cubic_a)
                                     : 1 - std::abs(centre - source);
    if (weight != 0)
      taps.push_back({static_cast<int>(std::clamp<int64_t>(source, 0, axis.in - 1)), weight});
  }
  return taps;
}

Taps listed(const AxisMap& axis, int64_t place) {
  const int64_t count = std::ssize(axis.sources) / axis.out;
  Taps taps;
  for (int64_t i = place * count; i < (place + 1) * count; ++i) {
    if (axis.weights[i] != 0) taps.push_back({static_cast<int>(axis.sources[i]), axis.weights[i]});
  }
  return taps;
}

Taps taps_of(const AxisMap& axis, int64_t place) {
  const auto only = [](int64_t source) { return Taps{{static_cast<int>(source), 1}}; };
  const int64_t shifted = place - axis.before;
  const int64_t last = axis.in - 1;
  switch (axis.kind) {
    case Kind::constant: return shifted < 0 || shifted > last ? Taps{} : only(shifted);
    case Kind::reflect: return only(last - std::abs(last - std::abs(shifted)));
    case Kind::replicate: return only(std::clamp<int64_t>(shifted, 0, last));
    case Kind::nearest: return only(nearest_source(axis, place));
    case Kind::repeat: return only(place / (axis.out / axis.in));
    case Kind::table: return listed(axis, place);
    case Kind::linear:
    case Kind::cubic: break;
  }
  return interpolated(axis, place);
}

void resample(Operands& operands) {
  const ResampleTable table = ResampleTable::of(operands.problem());
  const int64_t read = operands.problem().input().extents().positions;
  const int64_t written = operands.problem().output().extents().positions;
  const auto from = operands.input();
  const auto to = operands.output();
  for (int64_t i = 0; i < std::ssize(to); ++i) {
    const auto add = [&](int64_t source, double weight) {
      to[i] += weight * from[i / written * read + source];
    };
    if (!table.gather(static_cast<int>(i % written), add)) to[i] = table.filling;
  }
}

void resample_gradient(Backprop& backprop) {
  backprop.add(resample_grad_op, backprop.attrs(), {backprop.output_gradient()},
               {backprop.gradient_for(0)});
}

Types infer_resample(const Problem& problem) {
  Shape shape{problem.input().shape[0], problem.input().shape[1]};
  for (const AxisMap& axis : problem.attrs.get<ResampleSettings>().axes) shape.push_back(axis.out);
  return {problem.input().with(shape)};
}

std::string pad_to_onnx(OnnxGraph& onnx, const ResampleSettings& settings, const std::string& x) {
  Ints before;
  Ints after;
  for (const AxisMap& axis : settings.axes) {
    before.push_back(axis.before);
    after.push_back(axis.out - axis.in - axis.before);
  }
  const Kind kind = settings.axes[0].kind;
  if (kind == Kind::constant) return onnx.padded(x, before, after, settings.filling);
  return onnx.add("Pad", {x, onnx.integers(joined(joined({0, 0}, before), joined({0, 0}, after)))},
                  {{"mode", std::string(kind == Kind::reflect ? "reflect" : "edge")}});
}

/// As a weighted sum of gathered tensors. Nearest neighbours go this way too, since runtimes round
/// a place on a boundary to either side.
std::string gathered(OnnxGraph& onnx, const AxisMap& axis, int64_t index, int rank,
                     const std::string& x) {
  std::vector<Taps> lists(axis.out);
  for (int64_t place = 0; place < axis.out; ++place) lists[place] = taps_of(axis, place);
  std::string sum;
  for (std::size_t i = 0, most = std::ranges::max(lists, {}, &Taps::size).size(); i < most; ++i) {
    Ints sources;
    std::vector<float> weights;
    for (const Taps& taps : lists) {
      sources.push_back(i < taps.size() ? taps[i].source : 0);
      weights.push_back(i < taps.size() ? static_cast<float>(taps[i].weight) : 0);
    }
    std::string term = onnx.add("Gather", {x, onnx.integers(sources)}, {{"axis", index}});
    if (std::ranges::count(weights, 1) < axis.out) {
      const Shape along = with_batch(axis.out, Shape(rank - 1 - index, 1));
      term = onnx.add("Mul", {term, onnx.constant(Tensor::from(weights, along))});
    }
    sum = i == 0 ? term : onnx.add("Add", {sum, term});
  }
  return sum;
}

/// Whether one Resize does all axes.
bool interpolates_alike(const std::vector<AxisMap>& axes) {
  const AxisMap& first = axes[0];
  return (first.kind == Kind::repeat || first.kind == Kind::linear ||
          (first.kind == Kind::cubic && axes.size() == 2)) &&
         std::ranges::all_of(axes, [&](const AxisMap& axis) {
           return axis.kind == first.kind && (axis.scale > 0) == (first.scale > 0) &&
                  axis.align_corners == first.align_corners;
         });
}

OnnxNames resample_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const auto settings = problem.attrs.get<ResampleSettings>();
  const AxisMap& first = settings.axes[0];
  if (first.kind < Kind::nearest &&
      std::ranges::count(settings.axes, first.kind, &AxisMap::kind) == std::ssize(settings.axes)) {
    return {pad_to_onnx(onnx, settings, in[0])};
  }
  if (!interpolates_alike(settings.axes)) {
    std::string x = in[0];
    for (int64_t index = 2; const AxisMap& axis : settings.axes) {
      if (!axis.is_identity()) x = gathered(onnx, axis, index, problem.input().rank(), x);
      ++index;
    }
    return {x};
  }
  const bool repeats = first.kind == Kind::repeat;
  const Keys attributes{
      {"mode", std::string(repeats                     ? "nearest"
                           : first.kind == Kind::cubic ? "cubic"
                                                       : "linear")},
      {"coordinate_transformation_mode", std::string(repeats               ? "asymmetric"
                                                     : first.align_corners ? "align_corners"
                                                                           : "half_pixel")},
      {"nearest_mode", std::string("floor")}};
  if (first.scale > 0) {
    std::vector<float> scales{1, 1};
    for (const AxisMap& axis : settings.axes) scales.push_back(static_cast<float>(axis.scale));
    const Tensor tensor = Tensor::from(scales, {std::ssize(scales)});
    return {onnx.add("Resize", {in[0], "", onnx.constant(tensor)}, attributes)};
  }
  const std::string sizes = onnx.add("Concat",
                                     {onnx.add("Shape", in, {{"end", int64_t{1}}}),
                                      onnx.integers(without_batch(problem.output().shape))},
                                     {{"axis", int64_t{0}}});
  return {onnx.add("Resize", {in[0], "", "", sizes}, attributes)};
}

ValueIds add_resample(ModuleBuilder& builder, const ResampleSettings& settings, ValueId x) {
  check_size(settings);
  return builder.add_node(resample_op, settings, {x});
}

ValueIds build_pad(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Shape shape = builder.type(inputs[0]).shape;
  const int rank = spatial_rank(shape);
  if (std::holds_alternative<std::string>(*keys.find("padding")))
    fail(ErrorCode::invalid_model, "'padding' can't be 'same' without a kernel; expected numbers");
  const Ints padding = for_each_axis(keys, "padding", rank, 2);
  const std::string& mode = keys.text("mode");
  const Kind kind = mode == "reflect"     ? Kind::reflect
                    : mode == "replicate" ? Kind::replicate
                                          : Kind::constant;
  if (kind != Kind::constant && keys.number("value") != 0)
    fail(ErrorCode::invalid_model, "'value' is only for the mode 'constant'");
  ResampleSettings settings{.filling = keys.number("value")};
  for (int i = 0; i < rank; ++i) {
    const int64_t in = shape[2 + i];
    const int64_t before = padding[2 * i];
    const int64_t after = padding[2 * i + 1];
    if (kind == Kind::reflect && std::max(before, after) >= in) {
      fail(ErrorCode::invalid_model,
           "'padding' is {}; to reflect, expected less than the input's size, {}",
           std::max(before, after), in);
    }
    settings.axes.push_back({kind, in, before + in + after, before});
  }
  return add_resample(builder, settings, inputs[0]);
}

ValueIds build_resize(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Shape shape = builder.type(inputs[0]).shape;
  const int rank = spatial_rank(shape);
  const std::string& mode = keys.text("mode");
  const Kind kind = mode == "linear" ? Kind::linear : mode == "cubic" ? Kind::cubic : Kind::nearest;
  const bool align_corners = keys.flag("align_corners");
  if (keys.has("size") == keys.has("scale"))
    fail(ErrorCode::invalid_model, "resize needs either 'size' or 'scale'");
  if (kind == Kind::nearest && align_corners)
    fail(ErrorCode::invalid_model, "'align_corners' is only for the modes 'linear' and 'cubic'");
  if (kind == Kind::cubic && rank != 2) {
    fail(ErrorCode::invalid_model, "the mode 'cubic' is for images, but its input is {}",
         to_string(without_batch(shape)));
  }
  const double scale = keys.has("scale") ? keys.number("scale") : 0;
  ResampleSettings settings;
  for (int i = 0; i < rank; ++i) {
    const int64_t in = shape[2 + i];
    const int64_t out = keys.has("size") ? for_each_axis(keys, "size", rank)[i]
                                         : static_cast<int64_t>(std::min(in * scale, 0x1p40));
    // At these sizes PyTorch takes a shortcut, which disregards the scale.
    const bool goes_by_size =
        (kind != Kind::cubic && out == in) || (kind == Kind::nearest && out == 2 * in);
    settings.axes.push_back(
        {kind, in, out, 0, align_corners || goes_by_size ? 0 : scale, align_corners});
  }
  return add_resample(builder, settings, inputs[0]);
}

ValueIds build_resize_like(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Shape from = builder.type(inputs[0]).shape;
  const Shape to = builder.type(inputs[1]).shape;
  if (inputs.size() != 2 || spatial_rank(from) != spatial_rank(to)) {
    fail(ErrorCode::invalid_model,
         "expected two inputs with the same axes: the one to resize, and one of the size wanted");
  }
  const Kind kind = keys.text("mode") == "linear" ? Kind::linear : Kind::nearest;
  ResampleSettings settings;
  for (std::size_t i = 2; i < from.size(); ++i) settings.axes.push_back({kind, from[i], to[i]});
  return add_resample(builder, settings, inputs[0]);
}

ValueIds build_upsample(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Shape shape = builder.type(inputs[0]).shape;
  const Kind kind = keys.text("mode") == "linear" ? Kind::linear : Kind::repeat;
  ResampleSettings settings;
  for (const int64_t factor : for_each_axis(keys, "scale", spatial_rank(shape))) {
    const int64_t in = shape[2 + settings.axes.size()];
    settings.axes.push_back(
        {kind, in, element_count({in, factor}), 0, static_cast<double>(factor)});
  }
  return add_resample(builder, settings, inputs[0]);
}

Key mode_key(std::vector<std::string> choices) {
  const std::string first = choices[0];
  return {
      .name = "mode", .kind = KeyKind::choice, .fallback = first, .choices = std::move(choices)};
}

const LayerDefs resample_layers{
    {"pad",
     {{"padding", KeyKind::padding},
      mode_key({"constant", "reflect", "replicate"}),
      {"value", KeyKind::number, 0.0, -FLT_MAX, FLT_MAX}},
     build_pad},
    {"resize",
     {{.name = "size", .kind = KeyKind::axes, .min = 1, .optional = true},
      {.name = "scale", .kind = KeyKind::number, .optional = true},
      mode_key({"nearest", "linear", "cubic"}),
      {"align_corners", KeyKind::flag, false}},
     build_resize},
    {"upsample",
     {{"scale", KeyKind::axes, Ints{2}, 1}, mode_key({"nearest", "linear"})},
     build_upsample},
    {"resize_like", {mode_key({"nearest", "linear"})}, build_resize_like, true}};

}  // namespace

const OpDef resample_op{.name = "resample",
                        .reference = resample,
                        .gradient = resample_gradient,
                        .infer = infer_resample,
                        .onnx = resample_to_onnx};
const OpDef resample_grad_op{"resample_grad", resample};

double cubic_weight(double distance, double a) {
  const double t = std::abs(distance);
  return t <= 1 ? ((a + 2) * t - (a + 3)) * t * t + 1 : ((t - 5) * t + 8) * t * a - 4 * a;
}

void check_size(const ResampleSettings& settings) {
  double positions = 1;
  Shape from;
  for (const AxisMap& axis : settings.axes) {
    from.push_back(axis.in);
    positions *= static_cast<double>(axis.out);
    if (std::max(axis.in, axis.out) >= 1 << 24) positions = INFINITY;
  }
  if (positions >= 1 && positions < 1 << 30) return;
  fail(ErrorCode::invalid_model,
       "it would make {} {}; expected 1 to 2^30 positions, and fewer than 2^24 along each axis",
       to_string(from), positions < 1 ? "empty" : "too large");
}

ValueId add_padding(ModuleBuilder& builder, ValueId x, int64_t before, int64_t after) {
  const int64_t in = builder.type(x).shape[2];
  return add_resample(builder, {{{Kind::constant, in, before + in + after, before}}}, x)[0];
}

ResampleTable ResampleTable::of(const Problem& problem) {
  const bool backward = problem.is(resample_grad_op);
  auto [axes, filling] = problem.attrs.get<ResampleSettings>();
  axes.insert(axes.begin(), 3 - axes.size(), AxisMap{});
  ResampleTable table{.starts = {0}, .filling = backward ? 0 : filling};
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const AxisMap& axis = axes[i];
    table.in[i] = static_cast<int>(backward ? axis.out : axis.in);
    table.out[i] = static_cast<int>(backward ? axis.in : axis.out);
    std::vector<Taps> lists(table.out[i]);
    for (int place = 0; place < axis.out; ++place) {
      for (const Tap& tap : taps_of(axis, place))
        backward ? lists[tap.source].push_back({place, tap.weight}) : lists[place].push_back(tap);
    }
    for (const Taps& list : lists) {
      table.taps.insert(table.taps.end(), list.begin(), list.end());
      table.starts.push_back(static_cast<int>(table.taps.size()));
    }
  }
  return table;
}

}  // namespace convolt
