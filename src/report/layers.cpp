#include "report/layers.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "report/html.hpp"

namespace convolt::html {
namespace {

std::string with_times(const Shape& shape) {
  std::string text;
  for (const int64_t size : shape) text += fmt::format("{}{}", text.empty() ? "" : "×", size);
  return text;
}

/// Its height follows the spatial side and its width the channels, both by their logarithms.
std::string block(const Shape& shape, std::string_view maker) {
  const auto bits = [](int64_t size) { return std::log2(static_cast<double>(size)); };
  return fmt::format(
      "<span><i style=\"width: {:.0f}px; height: {:.0f}px\"></i>{}<small>{}</small></span>\n",
      2 + 5 * bits(shape.front()), 6 + 9 * bits(shape.size() > 1 ? shape.back() : 1),
      with_times(shape), maker);
}

/// Each shape once, since a deep network returns to the same few.
std::string drawing(const Module& module) {
  std::set<Shape> seen;
  std::string blocks;
  for (const Port& input : module.inputs) {
    blocks += block(*seen.insert(module.shape(input.value)).first, escape(input.name));
  }
  for (const ModuleLayer& layer : module.layers) {
    const Shape shape = module.shape(layer.outputs[0]);
    if (seen.insert(shape).second) blocks += block(shape, layer.type);
  }
  return "<div class=shapes>\n" + blocks + "</div>\n";
}

/// By layer: the names of what it reads. Empty if that is only the layer above.
std::vector<std::string> sources(const Module& module) {
  std::vector<std::string> names(module.graph.values.size());
  for (const Port& input : module.inputs) names[input.value] = input.name;
  std::vector<std::string> texts;
  ValueIds above{module.inputs[0].value};
  for (const ModuleLayer& layer : module.layers) {
    std::string& text = texts.emplace_back();
    for (const ValueId input : layer.inputs != above ? layer.inputs : ValueIds()) {
      text += (text.empty() ? "" : ", ") + escape(names[input]);
    }
    above = layer.outputs;
    for (std::size_t i = 0; i < above.size(); ++i) {
      names[above[i]] = above.size() == 1 ? layer.name : fmt::format("{}.{}", layer.name, i);
    }
  }
  return texts;
}

std::string folded(std::string_view title, const std::string& content) {
  return fmt::format("<details><summary>{}</summary>\n{}</details>\n", title, content);
}

}  // namespace

std::string layers(const Module& module, const std::string& file_text) {
  const std::vector<LayerCost> costs = layer_costs(module);
  const std::vector<std::string> from = sources(module);
  std::vector<Row> rows;
  rows.reserve(costs.size());
  for (const ModuleLayer& layer : module.layers) {
    const auto [parameters, flops] = costs[rows.size()];
    rows.push_back({escape(layer.name), layer.type, with_times(module.shape(layer.outputs[0])),
                    parameters > 0 ? count(parameters) : "",
                    flops > 0 ? rounded(static_cast<double>(flops)) : "", from[rows.size()]});
  }
  constexpr std::size_t longest_file = 64 << 10;  // Very many class names pass it.
  return drawing(module) +
         folded(fmt::format("All layers ({})", rows.size()),
                table("<<<>><", {"layer", "type", "output", "parameters", "FLOPs", "from"}, rows)) +
         (file_text.size() > longest_file
              ? ""
              : folded("model.yaml", "<pre>" + escape_lines(file_text) + "</pre>"));
}

}  // namespace convolt::html
