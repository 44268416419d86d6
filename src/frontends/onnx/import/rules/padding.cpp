#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/limits.hpp"
#include "frontends/onnx/import/movement.hpp"

namespace convolt::onnx {
namespace {

/// A table, for the modes that repeat the axis any number of times.
AxisMap periodic(AxisMap map, bool reflects) {
  const int64_t period = reflects ? std::max<int64_t>(2 * map.in - 2, 1) : map.in;
  map.kind = AxisMap::Kind::table;
  for (int64_t place = -map.before; place < map.out - map.before; ++place) {
    const int64_t phase = (place % period + period) % period;
    map.sources.push_back(phase < map.in ? phase : period - phase);
  }
  map.weights.assign(map.out, 1);
  return map;
}

OperandList pad(Call& call) {
  Assembler& assembler = call.assembler;
  Operand x = call.input();
  const std::string mode = call.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Ints pads = call.list("pads", 1, 11).value_or(Ints());
  const bool has_value = call.opset() >= 11 && call.has_input(2) && call.input(2).size() > 0;
  const double value = has_value ? call.scalar(2) : call.number("value", 0);
  const Ints axes = x.axes(call.list("axes", 3, 18).value_or(range(0, x.rank())));
  if (pads.size() != 2 * axes.size())
    refuse("it has {} pads for {} axes", pads.size(), axes.size());

  std::map<int64_t, AxisMap> maps;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const Ints sides{pads[i], pads[axes.size() + i]};
    if (std::ranges::max(sides) > limits::window_size || std::ranges::min(sides) < -x.shape[axis])
      refuse("it pads an axis of {} by {} and {}", x.shape[axis], sides[0], sides[1]);
    // Negative padding crops.
    const int64_t first = std::max<int64_t>(-sides[0], 0);
    const int64_t size = x.shape[axis] - first - std::max<int64_t>(-sides[1], 0);
    if (size < 1) refuse("nothing is left of axis {} to pad", axis);
    x = sliced(assembler, x, axis, first, size);
    const int64_t before = std::max<int64_t>(sides[0], 0);
    AxisMap map{
        .in = size, .out = before + size + std::max<int64_t>(sides[1], 0), .before = before};
    if (map.is_identity()) continue;
    if (mode == "edge") map.kind = AxisMap::Kind::replicate;
    if (mode == "reflect") map.kind = AxisMap::Kind::reflect;
    if (mode == "wrap" || (mode == "reflect" && std::ranges::max(sides) >= size)) {
      assembler.spend(map.out);
      map = periodic(map, mode == "reflect");
    }
    maps[axis] = map;
  }
  return {resampled(assembler, x, maps, mode == "constant" ? value : 0)};
}

const Rules padding_rules{{"Pad", pad}};

}  // namespace
}  // namespace convolt::onnx
