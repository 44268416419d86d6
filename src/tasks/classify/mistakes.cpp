#include "tasks/classify/mistakes.hpp"

#include <fmt/core.h>

#include "report/html.hpp"
#include "report/thumbnail.hpp"

namespace convolt::html {

std::string gallery(const std::vector<Mistake>& mistakes, const Examples& examples,
                    const std::vector<std::string>& names) {
  if (mistakes.empty()) return note("There are none.");
  std::vector<Row> rows;
  std::string figures;
  for (const Mistake& mistake : mistakes) {
    const std::string& truth = names[examples.labels[mistake.example]];
    const Tensor example = examples.read(mistake.example, 1);
    if (!are_images(example.shape())) {
      rows.push_back({std::to_string(mistake.example), escape(truth), escape(names[mistake.guess]),
                      percent(mistake.probability)});
      continue;
    }
    const std::string file = examples.file(mistake.example).filename();
    figures += fmt::format(
        R"(<figure title="{0}: {1}, taken for {2}">{3}<figcaption><b>{1}</b>)"
        "<span>as {2}</span><small>{4:.1f}% sure</small></figcaption></figure>\n",
        file.empty() ? fmt::format("Example {}", mistake.example) : escape(file), escape(truth),
        escape(names[mistake.guess]), thumbnail(example, truth), 100 * mistake.probability);
  }
  if (!rows.empty()) return table("><<>", {"example", "class", "taken for", "probability"}, rows);
  return "<div class=gallery>\n" + figures + "</div>\n";
}

}  // namespace convolt::html
