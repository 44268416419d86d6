#include "report/worst_examples.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "report/html.hpp"
#include "report/thumbnail.hpp"

namespace convolt::html {

std::string worst_examples(const Examples& examples, const std::vector<double>& errors,
                           const std::function<std::vector<std::string>(std::int64_t)>& caption) {
  constexpr std::size_t most = 24;
  std::vector<std::int64_t> order(errors.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](std::int64_t i) { return !(errors[i] > 0); });
  if (order.empty()) return note("There are none.");
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t i) { return errors[i]; });
  order.resize(std::min(order.size(), most));
  std::string figures;
  for (const std::int64_t index : order) {
    const std::string name = example_name(examples, index);
    const Tensor example = examples.read(index, 1);
    std::string title = escape(name);
    std::string lines;
    for (const std::string& line : caption(index)) {
      title += "; " + escape(line);
      lines += "<span>" + escape(line) + "</span>";
    }
    figures += fmt::format(
        "<figure title=\"{}\">{}<figcaption>{}<small>{}</small></figcaption></figure>\n", title,
        are_images(example.shape()) ? thumbnail(example, name) : "", lines, escape(name));
  }
  return "<div class=gallery>\n" + figures + "</div>\n";
}

std::string example_name(const Examples& examples, std::int64_t index) {
  const std::string file = examples.file(index).filename();
  return file.empty() ? fmt::format("Example {}", index) : file;
}

}  // namespace convolt::html
