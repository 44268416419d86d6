#include "session/step/update_nodes.hpp"

#include <algorithm>

#include "ops/nn/linear.hpp"
#include "ops/nn/table.hpp"
#include "ops/optim/adamw.hpp"
#include "ops/optim/average.hpp"
#include "ops/optim/gradients.hpp"
#include "ops/optim/muon.hpp"
#include "ops/optim/sgd.hpp"
#include "ops/optim/step.hpp"

namespace convolt {
namespace {

class Update {
 public:
  explicit Update(Graph& graph) : graph_(graph), state_(state_of(graph)) {}

  /// A table has one only if this graph's backward pass makes it.
  bool has_gradient(const Bank& bank) const {
    return bank.rule &&
           (!bank.table || std::ranges::count(graph_.values, bank.gradient(), &Value::binding) > 0);
  }

  void find_overflow(const Bank& bank) {
    if (!has_gradient(bank) && !bank.statistics) return;
    const ValueId checked = bank.statistics ? flat(bank.pending(), bank) : gradient(bank);
    add(find_overflow_op, {}, {checked, state_}, {state_});
  }

  void accumulate(const Bank& bank) {
    const ValueId gathered = flat(bank.buffer(buffer::gathered), bank);
    add(accumulate_op, {}, {gradient(bank), gathered, state_}, {gradient(bank), gathered});
  }

  void clip(const Bank& bank, double max_norm) {
    add(clip_op, ClipSettings{max_norm}, {gradient(bank), state_}, {state_});
  }

  void sgd(const Bank& bank, const UpdateRule& rule) {
    const ValueId weights = flat(bank.weights(), bank);
    const ValueId velocity =
        rule.buffers().empty() ? no_value : flat(bank.buffer(buffer::velocity), bank);
    add(sgd_op, rule, {weights, velocity, gradient(bank), state_},
        {weights, velocity, working_copy(bank)});
  }

  void adamw(const Bank& bank, const UpdateRule& rule) {
    const ValueId weights = flat(bank.weights(), bank);
    const ValueId mean = flat(bank.buffer(buffer::mean), bank);
    const ValueId square = flat(bank.buffer(buffer::mean_square), bank);
    add(adamw_op, rule, {weights, mean, square, gradient(bank), state_},
        {weights, mean, square, working_copy(bank)});
  }

  /// A filter is a row. The order of its values is that of memory, which makes no difference.
  void muon(const ParameterDef& def, const UpdateRule& rule) {
    const std::size_t first_node = graph_.nodes.size();
    const int64_t rows = def.type.shape[0];
    const TensorType matrix = def.type.with(Shape{rows, def.type.size() / rows});
    const TensorType wide = matrix.with(DType::f32);
    const ValueId weights = graph_.add_value(wide, part_binding(def.name, "weights"));
    const ValueId velocity = graph_.add_value(wide, part_binding(def.name, buffer::velocity));
    const ValueId slope = graph_.add_value(matrix, gradient_binding(def.name));
    const ValueId working = matrix == wide ? no_value : graph_.add_value(matrix, def.name);
    const ValueId norm = graph_.add_value({DType::f32, {1}});
    ValueId x = graph_.add_value(matrix);
    add(muon_direction_op, rule, {weights, velocity, slope, state_}, {x, velocity, norm});
    for (int round = 0; round < MuonPolynomial::rounds; ++round) x = newton_schulz(x);
    add(muon_apply_op, rule, {weights, x, norm, state_}, {weights, working});
    for (std::size_t i = first_node; i < graph_.nodes.size(); ++i) {
      graph_.nodes[i].layer = def.layer;
    }
  }

  void rows(const ParameterDef& def, const Bank& bank, const UpdateRule& rule) {
    std::vector<ValueId> tables{graph_.bound(def.name, def.type)};
    for (const std::string& part : rule.buffers()) {
      tables.push_back(graph_.bound(bank.buffer(part), def.type));
    }
    const std::string layer = def.layer;
    std::vector<ValueId> inputs{state_, graph_.bound(rows_binding(layer), {}), gradient(bank)};
    inputs.insert(inputs.end(), tables.begin(), tables.end());
    add(update_rows_op, rule, std::move(inputs), std::move(tables));
  }

  void commit_statistics(const Bank& bank) {
    const ValueId running = flat(bank.weights(), bank);
    const ValueId pending = flat(bank.pending(), bank);
    add(commit_statistics_op, {}, {state_, running, pending}, {running, pending});
  }

  void average(const Bank& bank, double decay) {
    const ValueId mean = flat(bank.buffer(buffer::average), bank);
    ValueIds inputs{mean, flat(bank.weights(), bank), state_};
    // Muon's nodes write single parameters, so only these inputs make it wait for them.
    for (const Node& node : graph_.nodes) {
      if (node.op == &muon_apply_op) inputs.push_back(node.output());
    }
    add(average_op, AverageSettings{decay}, inputs, {mean});
  }

  void swap_average(const Bank& bank) {
    const ValueId weights = flat(bank.weights(), bank);
    const ValueId mean = flat(bank.buffer(buffer::average), bank);
    add(swap_average_op, {}, {weights, mean},
        {weights, mean, bank.statistics ? flat(bank.pending(), bank) : working_copy(bank)});
  }

  void finish(const LossScaling& scaling, ValueId losses) {
    add(finish_step_op, scaling, {losses, state_}, {state_});
  }

 private:
  void add(const OpDef& op, Attrs attrs, std::vector<ValueId> inputs,
           std::vector<ValueId> outputs) {
    graph_.nodes.push_back(
        {&op, std::move(attrs), std::move(inputs), std::move(outputs), Segment::update});
  }

  ValueId result_of(const OpDef& op, ValueId a, ValueId b, const TensorType& type) {
    const ValueId result = graph_.add_value(type);
    add(op, {}, {a, b}, {result});
    return result;
  }

  /// The square matrices have X's shorter side, and are symmetric.
  ValueId newton_schulz(ValueId x) {
    const TensorType type = graph_.type(x);
    const bool tall = type.shape[0] > type.shape[1];
    const TensorType square = type.with(Shape(2, type.shape[tall ? 1 : 0]));
    const ValueId gram = result_of(tall ? linear_weight_grad_op : linear_op, x, x, square);
    const ValueId factor =
        result_of(muon_polynomial_op, gram, result_of(linear_op, gram, gram, square), square);
    return tall ? result_of(linear_op, x, factor, type)
                : result_of(linear_data_grad_op, factor, x, type);
  }

  ValueId flat(const std::string& name, const Bank& bank, DType dtype = DType::f32) {
    return graph_.bound(name, {dtype, {bank.size}});
  }

  ValueId gradient(const Bank& bank) { return flat(bank.gradient(), bank, bank.dtype); }

  ValueId working_copy(const Bank& bank) {
    return bank.dtype == DType::f32 ? no_value : flat(bank.working_copy(), bank, bank.dtype);
  }

  Graph& graph_;
  ValueId state_;
};

}  // namespace

void add_update(Graph& graph, const StepSpec& spec, const ParameterLayout& parameters,
                ValueId losses) {
  Update update(graph);
  const std::optional<LossScaling> scaling = spec.loss_scaling();
  const std::optional<double> max_norm = spec.recipe.clip_norm;
  for (const Bank& bank : parameters.banks) {
    if (scaling) update.find_overflow(bank);
  }
  for (const Bank& bank : parameters.banks) {
    if (bank.rule && parameters.accumulates) update.accumulate(bank);
  }
  for (const Bank& bank : parameters.banks) {
    if (update.has_gradient(bank) && max_norm) update.clip(bank, *max_norm);
  }
  // Muon's nodes see single parameters and not their bank, so only their place orders them after
  // the stages above.
  for (const ParameterLayout::Entry& entry : parameters.entries) {
    const Bank& bank = parameters.banks[entry.bank];
    const std::optional<UpdateRule>& rule = bank.rule;
    if (rule && bank.table && update.has_gradient(bank)) update.rows(entry.def, bank, *rule);
    if (rule && rule->optimizer == Optimizer::muon) update.muon(entry.def, *rule);
  }
  for (const Bank& bank : parameters.banks) {
    if (bank.table) continue;
    if (bank.statistics) update.commit_statistics(bank);
    if (bank.rule && bank.rule->optimizer == Optimizer::sgd) update.sgd(bank, *bank.rule);
    if (bank.rule && bank.rule->optimizer == Optimizer::adamw) update.adamw(bank, *bank.rule);
  }
  for (const Bank& bank : parameters.banks) {
    if (bank.is_averaged) update.average(bank, spec.recipe.ema);
  }
  update.finish(scaling.value_or(LossScaling{.growth = 1, .backoff = 1}), losses);
}

Graph swap_average_graph(const ParameterLayout& parameters) {
  Graph graph;
  Update update(graph);
  for (const Bank& bank : parameters.banks) {
    if (bank.is_averaged) update.swap_average(bank);
  }
  return graph;
}

}  // namespace convolt
