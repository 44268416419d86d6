#include "report/html.hpp"

#include <fmt/core.h>

#include <cmath>

#include "formats/image/encode.hpp"
#include "formats/text_encoding.hpp"

namespace convolt::html {
namespace {

constexpr const char* unknown = "–";

constexpr std::string_view style = R"css(
:root { color-scheme: light dark; --ink: #1c2330; --dim: #5f6b7c; --rule: #e1e5eb; --paper: #fff }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e3e7ee; --dim: #9aa5b5; --rule: #313846; --paper: #14181f }
}
body { max-width: 62rem; margin: 0 auto; padding: 1rem 1rem 3rem; background: var(--paper);
  color: var(--ink); font: 15px/1.4 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: .5rem 0; font-size: 1.6rem; overflow-wrap: anywhere }
h2 { margin: 1.8rem 0 .6rem; font-size: 1.15rem }
h3 { margin: .5rem 0; font-size: 1rem }
p { margin: .4rem 0; color: var(--dim) }
summary { margin: .6rem 0; cursor: pointer; color: var(--dim) }
pre, .scroll { overflow-x: auto }
img { display: block; width: 100%; image-rendering: pixelated }
table { border-collapse: collapse; font-size: .9rem }
th { color: var(--dim); font-weight: normal }
th, td { padding: .2rem 1rem .2rem 0; border-bottom: 1px solid var(--rule); text-align: left;
  white-space: nowrap; max-width: 16rem; overflow: hidden; text-overflow: ellipsis }
.number { text-align: right }
.facts { display: flex; flex-wrap: wrap; gap: .6rem 2.2rem; margin: 1rem 0; color: var(--dim) }
.facts b { display: block; color: var(--ink); font-size: 1.35rem }
.pair { display: grid; gap: .5rem 2rem;
  grid-template-columns: repeat(auto-fit, minmax(min(22rem, 100%), 1fr)) }
.pair > * { min-width: 0 }
.chart { padding: .5rem 1rem 2.6rem 3.2rem }
.chart > svg { display: block; width: 100%; height: 11rem }
.chart svg { overflow: visible }
.chart text { fill: var(--dim); font-size: .8rem }
.chart line { stroke: var(--rule) }
.chart polyline { fill: none; stroke-width: 2; stroke-linejoin: round;
  vector-effect: non-scaling-stroke }
.legend { display: flex; flex-wrap: wrap; gap: 0 1.2rem; font-size: .9rem; overflow-wrap: anywhere }
.key { display: inline-block; width: 1.5rem; margin-right: .4rem; vertical-align: middle }
.shapes { display: flex; flex-wrap: wrap; align-items: end; gap: .8rem 1.1rem; margin: .8rem 0;
  font-size: .8rem }
.shapes span { display: grid; justify-items: center }
.shapes i { border: 1px solid #2f6fde; border-radius: 2px; background: #2f6fde40 }
.shapes small { color: var(--dim) }
.matrix { font-size: .8rem }
.matrix th, .matrix td { padding: .35rem .2rem; border: 0; max-width: 8rem }
.matrix td { min-width: 1.5rem; border: 1px solid var(--paper); text-align: center }
.matrix th { text-align: right }
.matrix tr:first-child th { vertical-align: bottom; text-align: center }
.matrix th span { display: inline-block; max-height: 8rem; overflow: hidden;
  text-overflow: ellipsis; writing-mode: vertical-rl; transform: rotate(180deg) }
.map img { max-width: 28rem; outline: 1px solid var(--rule) }
.gallery { display: grid; gap: .7rem; grid-template-columns: repeat(auto-fill, minmax(6rem, 1fr)) }
.gallery:has(.strip) { grid-template-columns: repeat(auto-fill, minmax(min(24rem, 100%), 1fr)) }
.gallery:has(.scene) { grid-template-columns: repeat(auto-fill, minmax(min(18rem, 100%), 1fr)) }
.scene { position: relative; overflow: hidden }
.scene img { image-rendering: auto }
.scene i { position: absolute; box-sizing: border-box; border: 2px solid; font: 10px/1.1 sans-serif;
  white-space: nowrap; text-shadow: 0 0 2px #000, 0 0 2px #000 }
.scene i.dashed { border-style: dashed }
.strip { display: grid; grid-auto-flow: column; grid-auto-columns: 1fr; gap: 2px }
.swatch { display: inline-block; width: .8rem; height: .8rem; margin-right: .4rem;
  outline: 1px solid var(--rule) }
figure { margin: 0; font-size: .8rem }
figcaption * { display: block; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
figcaption small { color: var(--dim); font-size: inherit }
)css";

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t first = 0; first < bytes.size(); first += 3) {
    const std::string_view group = bytes.substr(first, 3);
    unsigned bits = 0;
    for (std::size_t i = 0; i < group.size(); ++i) {
      bits |= unsigned{static_cast<unsigned char>(group[i])} << (16 - 8 * i);
    }
    for (std::size_t i = 0; i < 4; ++i) {
      text += i <= group.size() ? digits[(bits >> (18 - 6 * i)) & 63] : '=';
    }
  }
  return text;
}

std::string table_row(std::string_view tag, std::string_view alignment, const Row& cells) {
  std::string row = "<tr>";
  for (std::size_t i = 0; i < cells.size(); ++i) {
    row +=
        fmt::format("<{0}{1}>{2}</{0}>", tag, alignment[i] == '>' ? " class=number" : "", cells[i]);
  }
  return row + "</tr>\n";
}

}  // namespace

std::string escape(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    const bool is_markup = c == '&' || c == '<' || c == '>' || c == '"' || c == '\'';
    result += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return result;
}

std::string escape_lines(std::string_view text) {
  std::string result;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos;) {
    result += escape(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return result + escape(text);
}

std::string page(std::string_view title_text, const std::string& body) {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}</style>
<h1>{0}</h1>
{2}</html>
)",
                     escape(title_text), style, body);
}

std::string section(std::string_view heading, const std::string& content) {
  return fmt::format("<section>\n<h2>{}</h2>\n{}</section>\n", heading, content);
}

std::string note(const std::string& content) { return "<p>" + content + "</p>\n"; }

std::string fact(const std::string& value, std::string_view name) {
  return fmt::format("<span><b>{}</b>{}</span>\n", value, name);
}

std::string table(std::string_view alignment, const Row& heading, const std::vector<Row>& rows) {
  std::string result = "<div class=scroll><table>\n" + table_row("th", alignment, heading);
  for (const Row& row : rows) result += table_row("td", alignment, row);
  return result + "</table></div>\n";
}

std::string image(ImageView pixels, std::string_view alternative_text) {
  return fmt::format(R"(<img alt="{}" src="data:image/png;base64,{}">)", escape(alternative_text),
                     base64(encode_png(pixels)));
}

std::string count(std::int64_t value) {
  if (value < 1000) return std::to_string(value);
  return fmt::format("{},{:03}", count(value / 1000), value % 1000);
}

std::string rounded(double value) {
  std::string_view prefixes = " kMGTP";
  for (; value >= 999.5 && prefixes.size() > 1; value /= 1000) prefixes.remove_prefix(1);
  return std::string(trimmed(fmt::format("{:.3g} {}", value, prefixes[0])));
}

std::string percent(double share) {
  return std::isnan(share) ? unknown : fmt::format("{:.2f}%", 100 * share);
}

std::string loss(double value) {
  return std::isnan(value) ? unknown : fmt::format("{:#.4g}", value);
}

std::string duration(double seconds) {
  if (std::isnan(seconds)) return unknown;
  if (seconds < 100) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
  if (seconds < 6000) return fmt::format("{:.1f} min", seconds / 60);
  return fmt::format("{:.1f} h", seconds / 3600);
}

}  // namespace convolt::html
