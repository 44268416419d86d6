#include "train/report/layers.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "report/html.hpp"
#include "session/layer_summaries.hpp"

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
std::string drawing(const Shape& input, const std::vector<LayerSummary>& layers) {
  std::set<Shape> seen{input};
  std::string blocks = block(input, "input");
  for (const LayerSummary& layer : layers) {
    const bool is_new = seen.insert(layer.output).second;
    if (is_new) blocks += block(layer.output, layer.type);
  }
  return "<div class=shapes>\n" + blocks + "</div>\n";
}

/// Empty if it reads only the layer above.
std::string sources(const std::vector<Layer>& layers, int place) {
  if (layers[place].inputs == std::vector{place - 1}) return "";
  std::string text;
  for (const int source : layers[place].inputs) {
    text += text.empty() ? "" : ", ";
    text += source == Layer::model_input ? "input" : escape(layers[source].name);
  }
  return text;
}

std::string folded(std::string_view title, const std::string& content) {
  return fmt::format("<details><summary>{}</summary>\n{}</details>\n", title, content);
}

}  // namespace

std::string layers(const Model& model) {
  const Blueprint blueprint = Blueprint::of(model);
  const std::vector<LayerSummary> summaries = describe_layers(blueprint);
  std::vector<Row> rows;
  rows.reserve(summaries.size());
  for (const LayerSummary& layer : summaries) {
    const int place = static_cast<int>(rows.size());
    rows.push_back({escape(layer.name), layer.type, with_times(layer.output),
                    layer.parameters > 0 ? count(layer.parameters) : "",
                    layer.flops > 0 ? rounded(static_cast<double>(layer.flops)) : "",
                    sources(blueprint.layers, place)});
  }
  constexpr std::size_t longest_file = 64 << 10;  // Very many class names pass it.
  const std::string file = model.to_yaml();
  return drawing(model.input(), summaries) +
         folded(fmt::format("All layers ({})", rows.size()),
                table("<<<>><", {"layer", "type", "output", "parameters", "FLOPs", "from"}, rows)) +
         (file.size() > longest_file
              ? ""
              : folded("model.yaml", "<pre>" + escape_lines(file) + "</pre>"));
}

}  // namespace convolt::html
