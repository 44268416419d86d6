#include "ops/nn/expand_depthwise.hpp"

#include <algorithm>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void expand_depthwise_forward(Operands& operands) {
  using Slot = ExpandDepthwise;
  const auto [expansion, depthwise] = ExpandDepthwise::of(operands.problem());
  const Activation activation = operands.attrs().get<ExpansionSettings>().activation;
  std::vector<double> wide(expansion.y.size());
  expansion.multiply(operands.input(Slot::x), operands.input(Slot::expansion_weight), wide);
  for_each_element(expansion.y, [&](int64_t i, int64_t channel) {
    wide[i] = activation(wide[i] + or_zero(operands.input(Slot::expansion_bias), channel));
  });
  depthwise.multiply(wide, operands.input(Slot::weight), operands.output());
  apply_epilogue(operands, depthwise.y, operands.output());
}

int64_t expand_depthwise_flops(const Problem& problem) {
  const auto [expansion, depthwise] = ExpandDepthwise::of(problem);
  return expansion.flops() + depthwise.flops();
}

}  // namespace

const OpDef expand_depthwise_op{.name = "expand_depthwise",
                                .reference = expand_depthwise_forward,
                                .flops = expand_depthwise_flops};

ExpandDepthwise ExpandDepthwise::of(const Problem& problem) {
  Convolution second = Convolution::of(problem);
  second.x.shape[1] = second.groups;
  Window pixels{.rank = second.window.rank};
  for (WindowAxis Window::*axis : {&Window::depth, &Window::height, &Window::width})
    (pixels.*axis).in = (pixels.*axis).out = (second.window.*axis).in;
  return {{problem.input(x), problem.input(expansion_weight), second.x, pixels}, second};
}

bool ExpandDepthwise::fits_registers() const {
  const auto is_small = [](const WindowAxis& a) {
    return a.kernel <= 5 && a.stride <= 2 && a.dilation == 1 && a.before >= 0 &&
           a.before < a.kernel;
  };
  const int64_t channels = expansion.x.shape[1];
  return size_of(expansion.x.dtype) == 2 && channels % 8 == 0 && depthwise.groups % 8 == 0 &&
         channels <= (depthwise.window.volume() <= 9 ? 96 : 48) && depthwise.window.rank == 2 &&
         std::ranges::all_of(depthwise.window.axes(), is_small) &&
         expansion.x.extents().rows() < int64_t{1} << 30;
}

}  // namespace convolt
