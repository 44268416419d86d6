#include "report/chart.hpp"

#include <fmt/core.h>

namespace convolt::html {

std::string grid(const Axis& x, const Axis& y, std::string_view unit, std::string_view x_title) {
  std::string svg;
  for (int i = 0; i <= y.steps; ++i) {
    svg += fmt::format(R"(<line x2="100%" y1="{0:.2f}%" y2="{0:.2f}%"/>)"
                       R"(<text x="-8" y="{0:.2f}%" dy="4" text-anchor="end">{1:.5g}{2}</text>)",
                       100 - y.percent(y.tick(i)), y.tick(i), unit);
  }
  for (int i = 0; i <= x.steps; ++i) {
    svg += fmt::format(R"(<text x="{:.2f}%" y="100%" dy="18" text-anchor="middle">{:.7g}</text>)",
                       x.percent(x.tick(i)), x.tick(i));
  }
  return svg +
         fmt::format(R"(<text x="50%" y="100%" dy="34" text-anchor="middle">{}</text>)", x_title);
}

std::string framed_chart(std::string_view title, const std::string& svg) {
  return fmt::format(
      "<div><h3>{0}</h3><div class=chart><svg role=img aria-label=\"{0}\">{1}</svg></div></div>\n",
      title, svg);
}

}  // namespace convolt::html
