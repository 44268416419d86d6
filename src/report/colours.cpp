#include "report/colours.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/html.hpp"

namespace convolt {

// Hues a golden angle apart, at three levels of brightness.
Rgb distinct_colour(std::size_t number) {
  const double hue = std::fmod(210 + 137.508 * static_cast<double>(number), 360) / 60;
  const double brightness = std::array{235, 255, 165}[number % 3];
  const auto channel = [&](double offset) {
    const double k = std::fmod(offset + hue, 6);
    return static_cast<std::uint8_t>(brightness *
                                     (1 - 0.8 * std::clamp(std::min(k, 4 - k), 0.0, 1.0)));
  };
  return {channel(5), channel(3), channel(1)};
}

namespace html {

std::string css_colour(Rgb colour) {
  return fmt::format("#{:02x}{:02x}{:02x}", colour[0], colour[1], colour[2]);
}

std::string swatch(Rgb colour) {
  return R"(<i class=swatch style="background: )" + css_colour(colour) + R"("></i>)";
}

std::string class_legend(const std::vector<std::string>& classes,
                         const std::vector<std::string>& keys, const std::string& last) {
  constexpr std::size_t most = 300;
  std::string legend;
  for (std::size_t i = 0; i < std::min(classes.size(), most); ++i)
    legend += "<span>" + keys[i] + escape(classes[i]) + "</span>";
  return "<p class=legend>" + legend + "<span>" + last + "</span></p>\n";
}

}  // namespace html
}  // namespace convolt
