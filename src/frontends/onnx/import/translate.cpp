#include "frontends/onnx/import/translate.hpp"

#include "formats/text_encoding.hpp"
#include "frontends/onnx/import/limits.hpp"

namespace convolt::onnx {
namespace {

/// The nodes that can't be imported, by their operators.
class Refusals {
 public:
  void add(const NodeProto& node, const Error& error) {
    is_past_limit_ |= dynamic_cast<const PastLimit*>(&error) != nullptr;
    const auto [entry, is_new] = by_op_.try_emplace(node.op, Entry{describe(node), error.what()});
    if (!is_new) ++entry->second.others;
  }

  void throw_if_any() const {
    if (by_op_.empty()) return;
    std::string lines;
    for (const auto& [op, entry] : by_op_) {
      lines += fmt::format(
          "\n  {} ({}{}): {}", printable(op.substr(0, limits::name_bytes)), entry.node,
          entry.others > 0 ? fmt::format(", and {} more", entry.others) : "", entry.reason);
    }
    const std::string message =
        fmt::format("the graph has {} that can't be imported:{}",
                    by_op_.size() == 1 ? "an operator" : "operators", lines);
    if (is_past_limit_) throw PastLimit("{}", message);
    refuse("{}", message);
  }

 private:
  struct Entry {
    std::string node;
    std::string reason;
    int64_t others = 0;
  };

  std::map<std::string, Entry> by_op_;
  bool is_past_limit_ = false;
};

const char* why_unknown(const std::string& op) {
  const auto mentions = [&](const char* part) { return op.find(part) != std::string::npos; };
  if (mentions("Quantize") || mentions("QLinear") || mentions("Integer"))
    return "quantised operators aren't supported; export the model in floating point";
  if (op == "Loop" || op == "Scan") return "loops aren't supported";
  if (op == "NonZero" || op == "NonMaxSuppression" || op == "Unique" || op == "Compress")
    return "its result has a shape that depends on values; export the model without that step";
  return "the operator isn't supported";
}

class Translator {
 public:
  explicit Translator(Translation& translation) : translation_(translation) {}

  /// Empty if any node was refused.
  OperandList run(const GraphProto& graph) {
    for (const NodeProto* node : nodes_in_order(graph)) {
      if (translation_.absorbed.contains(node) || try_node(*node)) continue;
      unknown_.insert(node->outputs.begin(), node->outputs.end());
    }
    OperandList outputs;
    for (const ValueInfo& output : graph.outputs) {
      if (unknown_.contains(output.name)) return {};
      const Operand* operand = translation_.scope.find(output.name);
      if (operand == nullptr) refuse("nothing gives the output '{}'", printable(output.name));
      outputs.push_back(*operand);
    }
    return outputs;
  }

  const Refusals& refusals() const { return refusals_; }

 private:
  bool try_node(const NodeProto& node) try {
    const Rule* rule = Rules::find(node.op);
    if (rule == nullptr) refuse("{}", why_unknown(node.op));
    const auto is_unknown = [&](const std::string& name) { return unknown_.contains(name); };
    if (std::ranges::any_of(names_read_by(node), is_unknown)) return false;

    translation_.assembler.begin_layer(node.name.empty() ? node.outputs[0] : node.name, node.op);
    Call call(translation_, node);
    const OperandList results = rule->apply(call);
    if (results.empty()) return false;  // A node of its subgraph was refused.
    call.finish(results.size());
    call.hold_to_trial(results);
    for (std::size_t i = 0; i < std::min(results.size(), node.outputs.size()); ++i)
      translation_.scope.define(node.outputs[i], results[i], node);
    return true;
  } catch (const Error& error) {
    refusals_.add(node, error);
    return false;
  }

  Translation& translation_;
  Refusals refusals_;
  std::set<std::string> unknown_;  ///< What depends on a node that was refused.
};

}  // namespace

OperandList translate(Translation& translation, const GraphProto& graph) {
  Translator translator(translation);
  translation.inline_graph = [&](const GraphProto& inner) {
    translation.scope.add_initializers(inner);
    return translator.run(inner);
  };
  OperandList outputs = translator.run(graph);
  translator.refusals().throw_if_any();
  return outputs;
}

}  // namespace convolt::onnx
