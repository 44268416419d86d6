#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/elementwise.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "ir/onnx_graph.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/nn/formula_layers.hpp"
#include "ops/nn/group_norm.hpp"

namespace convolt::onnx {
namespace {

using namespace term;

double epsilon_of(Call& call) {
  const double eps = call.number("epsilon", 1e-5F);
  if (!(eps >= 0)) refuse("'epsilon' is {}", eps);
  return eps;
}

/// Like every batch norm, it uses the batch's statistics in training and only then.
OperandList batch_norm(Call& call) {
  Assembler& assembler = call.assembler;
  const Operand& x = call.input();
  if (!call.flag("spatial", true)) refuse("'spatial' is 0, which isn't supported");
  const bool trains = call.opset() < 7    ? !call.flag("is_test")
                      : call.opset() < 14 ? call.node.outputs.size() > 1
                                          : call.flag("training_mode");
  if (trains) call.note_training_mode();
  const Placement placement = x.with_channels({x.axis(1)});
  const auto each = [&](int slot, ParameterRole role) {
    return assembler.parameter(call.input(slot), role, {x.shape[1]});
  };
  // ONNX's momentum is the share of the old statistics.
  const NormSettings settings{epsilon_of(call), 1 - call.number("momentum", 0.9)};
  const ValueId y = assembler.add(
      batch_norm_inference_op, settings,
      {assembler.place(x, placement), each(1, ParameterRole::scale), each(2, ParameterRole::shift),
       each(3, ParameterRole::statistic), each(4, ParameterRole::statistic)});
  return {Operand::computed(y, x.shape, placement, x.kind)};
}

/// One with the examples in group 0, and axis 1 as the channels.
Placement by_example(const Operand& x) {
  const Placement own = x.with_channels({x.axis(1)});
  const bool fits = proper_axes(own.groups[0], x.shape) == proper_axes({0}, x.shape);
  return fits ? own : Placement{{{0}, {1}, range(2, x.rank())}};
}

OperandList normalize_groups(Call& call, int64_t groups, const Operand& scale,
                             const Operand& shift) {
  Assembler& assembler = call.assembler;
  const Operand& x = call.input();
  const Placement placement = by_example(x);
  const ValueId y = assembler.add(group_norm_op, GroupNormSettings{groups, epsilon_of(call)},
                                  {assembler.place(x, placement),
                                   assembler.parameter(scale, ParameterRole::scale, {x.shape[1]}),
                                   assembler.parameter(shift, ParameterRole::shift, {x.shape[1]})});
  return {Operand::computed(y, x.shape, placement, x.kind)};
}

bool is_all(const Operand& x, double number) {
  return x.is_constant() && x.size() > 0 && is_uniform(x) && x.numbers()[0] == number;
}

/// Exporters write a group norm as an instance norm of a reshaped tensor, without scale or shift.
OperandList instance_norm(Call& call) {
  Assembler& assembler = call.assembler;
  Operand x = call.input();
  const int64_t groups = x.shape[x.axis(1)];
  const Shape held = x.is_constant() ? x.shape : assembler.type(x.value).shape;
  const bool is_reshaped = held != x.shape && std::ranges::is_sorted(x.order) &&
                           held[0] == x.shape[0] && held[1] % groups == 0;
  const bool is_plain = is_all(call.input(1), 1) && is_all(call.input(2), 0);
  if (!is_plain || (!is_reshaped && !call.input(1).source.empty()))
    return normalize_groups(call, groups, call.input(1), call.input(2));
  if (!is_reshaped) {
    const Placement placement = by_example(x);
    x = Operand::computed(assembler.place(x, placement), x.shape, placement, x.kind);
  }
  const auto filled = [&](double number) {
    const Operand all =
        expanded(assembler, Operand::scalar(number), {is_reshaped ? held[1] : groups});
    return assembler.builder().constant(all.values);
  };
  x.value = assembler.add(group_norm_op, GroupNormSettings{groups, epsilon_of(call)},
                          {x.value, filled(1), filled(0)});
  return {x};
}

/// Before operator set 21, the scale and the shift have a value for each group.
OperandList group_norm(Call& call) {
  call.accept("stash_type");  // The statistics are always float32.
  const int64_t groups = call.get<int64_t>("num_groups");
  const int64_t channels = call.input().shape[call.input().axis(1)];
  if (groups < 1 || channels % groups != 0)
    refuse("{} channels don't make {} groups", channels, groups);
  const auto each = [&](int slot) {
    if (call.opset() >= 21) return call.input(slot);
    const Operand column = reshaped(call.assembler, call.input(slot), {groups, 1});
    return expanded(call.assembler, column, {groups, channels / groups});
  };
  return normalize_groups(call, groups, each(1), each(2));
}

Ints trailing_axes(Call& call) {
  call.accept("stash_type");
  return range(call.input().axis(call.integer("axis", -1)), call.input().rank());
}

/// `normal` times the node's scale, plus its shift if it has one.
Operand scaled(Call& call, const Ints& axes, const std::function<Term(Term)>& normal) {
  const Operand& x = call.input();
  if (broadcast(x.shape, call.input(1).shape) != x.shape)
    refuse("its scale is larger than its input");
  call.assembler.expect_weights();
  const std::string name = call.node.op == "LayerNormalization" ? "layer_norm" : "rms_norm";
  Operand y = compute(call.assembler,
                      {.name = name,
                       .body = [&](const Terms& in) { return normal(in[0]) * in[1]; },
                       .role = ParameterRole::scale,
                       .channels = axes},
                      {x, call.input(1)});
  if (name == "rms_norm" || !call.has_input(2)) return y;
  const auto shift = [](const Terms& in) { return in[0] + in[1]; };
  return compute(call.assembler, {.name = "bias", .body = shift, .role = ParameterRole::shift},
                 {y, call.input(2)});
}

OperandList layer_norm(Call& call) {
  const Ints axes = trailing_axes(call);
  const double eps = epsilon_of(call);
  OperandList results{scaled(call, axes, [&](Term x) { return standardized(x, eps); })};
  if (!call.wants(1) && !call.wants(2)) return results;
  results.push_back(reduce(call.assembler, "mean", call.input(), axes, mean_channels));
  results.push_back(reduce(call.assembler, "inverse_std", call.input(), axes, [&](Term x) {
    const Term centred = x - mean_channels(x);
    return rsqrt(mean_channels(centred * centred) + eps);
  }));
  return results;
}

OperandList rms_norm(Call& call) {
  const double eps = epsilon_of(call);
  return {scaled(call, trailing_axes(call),
                 [&](Term x) { return x * rsqrt(mean_channels(x * x) + eps); })};
}

const Rules norm_rules{{"BatchNormalization", batch_norm},
                       {"InstanceNormalization", instance_norm},
                       {"GroupNormalization", group_norm},
                       {"LayerNormalization", layer_norm},
                       {"RMSNormalization", rms_norm}};

}  // namespace
}  // namespace convolt::onnx
