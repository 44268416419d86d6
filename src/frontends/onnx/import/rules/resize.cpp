#include <cmath>
#include <numeric>

#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/movement.hpp"

namespace convolt::onnx {
namespace {

/// One axis that is resized.
struct Stretch {
  int64_t in = 1;
  int64_t out = 1;
  double scale = 1;
  bool is_by_size = false;  ///< The scale is `out` / `in`.
};

/// The attributes of Resize.
class Resampler {
 public:
  explicit Resampler(Call& call) {
    mode_ = call.choice("mode", {"nearest", "linear", "cubic"});
    if (call.opset() < 11) return;
    coordinates_ = call.choice("coordinate_transformation_mode",
                               {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                "align_corners", "asymmetric", "tf_half_pixel_for_nn"});
    rounding_ =
        call.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
    cubic_a_ = call.number("cubic_coeff_a", cubic_a_);
    excludes_outside_ = call.flag("exclude_outside");
    antialias_ = call.flag("antialias");
    call.accept("extrapolation_value");  // Only the cropping mode has a use for it.
  }

  AxisMap map(Assembler& assembler, const Stretch& axis) const {
    AxisMap map{.in = axis.in, .out = axis.out};
    check_size({{map}});
    if (axis.in == axis.out && axis.scale == 1 && coordinates_ != "tf_half_pixel_for_nn")
      return map;
    if (is_like_pytorch(axis)) {
      map.kind = mode_ == "linear" ? AxisMap::Kind::linear : AxisMap::Kind::cubic;
      map.align_corners = coordinates_ == "align_corners";
      map.scale = axis.is_by_size || map.align_corners ? 0 : axis.scale;
      return map;
    }
    map.kind = AxisMap::Kind::table;
    const double stretch = antialias_ ? std::clamp(1 / axis.scale, 1.0, 1.0 * axis.in + 1) : 1;
    const auto reach = static_cast<int64_t>(std::ceil(stretch * (mode_ == "cubic" ? 2 : 1)));
    assembler.spend(axis.out * 2 * reach);
    for (int64_t place = 0; place < axis.out; ++place) {
      const double centre = std::clamp(source(axis, place), -1.0, 1.0 * axis.in + 1);
      if (mode_ == "nearest") {
        map.sources.push_back(std::clamp<int64_t>(nearest(centre, axis), 0, axis.in - 1));
        map.weights.push_back(1);
      } else {
        add_taps(map, centre, reach, stretch);
      }
    }
    return map;
  }

 private:
  /// Such a map needs no table, and is exported as Resize again.
  bool is_like_pytorch(const Stretch& axis) const {
    const bool is_whole = axis.is_by_size || axis.in * axis.scale == axis.out;
    return mode_ != "nearest" && cubic_a_ == -0.75 && !excludes_outside_ && !antialias_ &&
           (coordinates_ == "half_pixel" || (coordinates_ == "align_corners" && is_whole) ||
            (coordinates_ == "pytorch_half_pixel" && axis.out > 1));
  }

  double source(const Stretch& axis, int64_t place) const {
    const auto x = static_cast<double>(place);
    const double length = axis.is_by_size ? axis.out : axis.in * axis.scale;
    const auto scaled = [&](double at) {
      return axis.is_by_size ? at * axis.in / axis.out : at / axis.scale;
    };
    if (coordinates_ == "asymmetric") return scaled(x);
    if (coordinates_ == "tf_half_pixel_for_nn") return scaled(x + 0.5);
    if (coordinates_ == "align_corners") return axis.out > 1 ? x * (axis.in - 1) / (length - 1) : 0;
    if (coordinates_ == "pytorch_half_pixel" && axis.out == 1) return 0;
    const double offset = axis.in / 2.0 * (1 - axis.out / length);
    return scaled(x + 0.5) - 0.5 + (coordinates_ == "half_pixel_symmetric" ? offset : 0);
  }

  int64_t nearest(double centre, const Stretch& axis) const {
    // A scale is float32, so a place that is meant to be whole lies a little beside that.
    const double x = static_cast<float>(centre);
    const std::string_view rounding = !rounding_.empty() ? std::string_view(rounding_)
                                      : axis.scale < 1   ? "ceil"
                                                         : "floor";
    return static_cast<int64_t>(rounding == "floor"               ? std::floor(x)
                                : rounding == "ceil"              ? std::ceil(x)
                                : rounding == "round_prefer_ceil" ? std::floor(x + 0.5)
                                                                  : std::ceil(x - 0.5));
  }

  void add_taps(AxisMap& map, double centre, int64_t reach, double stretch) const {
    const auto left = static_cast<int64_t>(std::floor(centre));
    double total = 0;
    for (int64_t source = left + 1 - reach; source <= left + reach; ++source) {
      const double distance = std::abs(centre - source) / stretch;
      double weight = mode_ == "linear" ? std::max(1 - distance, 0.0)
                      : distance < 2    ? cubic_weight(distance, cubic_a_)
                                        : 0;
      if (excludes_outside_ && (source < 0 || source >= map.in)) weight = 0;
      map.sources.push_back(std::clamp<int64_t>(source, 0, map.in - 1));
      map.weights.push_back(weight);
      total += weight;
    }
    for (double& weight : std::span(map.weights).last(2 * reach)) weight /= total;
  }

  std::string mode_;
  std::string coordinates_ = "asymmetric";
  std::string rounding_;  ///< Empty before operator set 11.
  double cubic_a_ = -0.75;
  bool excludes_outside_ = false;
  bool antialias_ = false;
};

Stretch by_scale(int64_t in, double scale, double rounding = 0) {
  // In float32, as runtimes compute it.
  const double out = std::floor(static_cast<float>(in * scale) + rounding);
  if (!(out >= 1 && out < 0x1p40)) refuse("it scales an axis of {} by {}", in, scale);
  return {in, static_cast<int64_t>(out), scale};
}

std::vector<Stretch> by_sizes(Call& call, const Shape& from, const Shape& sizes) {
  const std::string policy =
      call.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  std::vector<Stretch> axes;
  axes.reserve(from.size());
  for (std::size_t i = 0; i < from.size(); ++i)
    axes.push_back({from[i], sizes[i], 1.0 * sizes[i] / from[i], true});
  if (policy == "stretch") return axes;
  const auto [least, most] = std::ranges::minmax(axes, {}, &Stretch::scale);
  for (Stretch& axis : axes)
    axis = by_scale(axis.in, (policy == "not_larger" ? least : most).scale, 0.5);
  return axes;
}

std::vector<Stretch> stretches(Call& call, const Ints& axes) {
  const Shape from = sizes_of(axes, call.input().shape);
  const int slot = call.opset() < 11 ? 1 : 2;
  const bool has_sizes = call.opset() >= 11 && call.has_input(3) && call.input(3).size() > 0;
  if (has_sizes && call.has_input(slot) && call.input(slot).size() > 0)
    refuse("it has both scales and sizes");
  const std::vector<double> given = call.opset() < 9
                                        ? call.get<std::vector<double>>("scales")
                                        : call.constant(has_sizes ? 3 : slot).numbers();
  if (given.size() != axes.size() || given.empty() || call.input().size() == 0)
    refuse("it has {} scales or sizes for {}", given.size(), to_string(from));
  if (has_sizes) {
    Shape sizes = call.input(3).integers();
    if (const Batched* own = call.baked_batch(3); own != nullptr && has(axes, own->axis))
      sizes[std::ranges::find(axes, own->axis) - axes.begin()] = own->example[own->axis];
    return by_sizes(call, from, sizes);
  }
  call.accept("keep_aspect_ratio_policy");  // It concerns sizes.
  std::vector<Stretch> list;
  for (const int64_t in : from) list.push_back(by_scale(in, given[list.size()]));
  return list;
}

OperandList resize(Call& call) {
  const Operand& x = call.input();
  const Resampler resampler(call);
  const Ints axes = call.has("axes") ? x.axes(call.get<Ints>("axes")) : range(0, x.rank());
  std::map<int64_t, AxisMap> maps;
  for (std::size_t i = 0; const Stretch& axis : stretches(call, axes))
    maps[axes[i++]] = resampler.map(call.assembler, axis);
  return {resampled(call.assembler, x, maps)};
}

const Rules resize_rules{{"Resize", resize}, {"Upsample", resize}};

}  // namespace
}  // namespace convolt::onnx
