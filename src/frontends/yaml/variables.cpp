#include "frontends/yaml/variables.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "core/text.hpp"
#include "frontends/yaml/limits.hpp"
#include "frontends/yaml/syntax/values.hpp"

namespace convolt {
namespace {

bool is_name_character(unsigned char c) { return c < 0x80 && (std::isalnum(c) != 0 || c == '_'); }

bool is_expression(const yaml::Node& node) {
  return node.text.find_first_of("+-*/()<>=") != std::string::npos &&
         node.text.find(',') == std::string::npos && !yaml::parse_number(node.text);
}

/// Works out one expression by recursive descent, a function for each level of precedence.
class Evaluator {
 public:
  Evaluator(const yaml::Node& expression, Variables& variables)
      : node_(expression), variables_(variables), rest_(expression.text) {}

  yaml::Node result() {
    yaml::Node value = comparison();
    if (rest_.find_first_not_of(' ') != std::string_view::npos) {
      fail_because("an operator is missing");
    }
    return value;
  }

 private:
  yaml::Node comparison() {
    const double left = sum();
    if (accept("==")) return yaml::Node::flag(left == sum());
    if (accept("!=")) return yaml::Node::flag(left != sum());
    if (accept("<=")) return yaml::Node::flag(left <= sum());
    if (accept(">=")) return yaml::Node::flag(left >= sum());
    if (accept("<")) return yaml::Node::flag(left < sum());
    if (accept(">")) return yaml::Node::flag(left > sum());
    return yaml::Node::number(left);
  }

  double sum() {
    double value = product();
    for (bool plus = false; (plus = accept("+")) || accept("-");) {
      value += plus ? product() : -product();
    }
    if (!std::isfinite(value)) fail_because("the result isn't finite");
    return value;
  }

  double product() {
    double value = factor();
    for (bool times = false; (times = accept("*")) || accept("/");) {
      value = times ? value * factor() : value / factor();
    }
    return value;
  }

  double factor() {
    if (accept("-")) return -factor();
    if (!accept("(")) return is_identifier(rest_.substr(0, 1)) ? variable() : number();
    const double value = sum();
    if (!accept(")")) fail_because("a ')' is missing");
    return value;
  }

  double variable() {
    const std::string name(rest_.begin(),
                           std::find_if_not(rest_.begin(), rest_.end(), is_name_character));
    rest_.remove_prefix(name.size());
    const yaml::Node* found = variables_.read(name);
    if (found == nullptr) {
      fail_because("unknown name " + yaml::quote(name) + "; " + suggest(name, variables_.names()));
    }
    const auto value = yaml::parse_number(found->text);
    if (!value) fail_because(name + " isn't a number");
    return *value;
  }

  double number() {
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    if (error != std::errc()) fail_because("a number or a name is missing");
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  /// Skips spaces, and `token` if it comes next.
  bool accept(std::string_view token) {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void fail_because(const std::string& reason) const {
    yaml::fail_at(node_.place, "can't work out {}: {}", yaml::quote(node_.text), reason);
  }

  const yaml::Node& node_;
  Variables& variables_;
  std::string_view rest_;
};

}  // namespace

bool is_identifier(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text[0])) == 0 &&
         std::all_of(text.begin(), text.end(), is_name_character);
}

void Variables::define(const std::string& name, yaml::Node value) {
  variables_[name] = {std::move(value)};
}

yaml::Node Variables::fill_in(const yaml::Node& value) {
  std::size_t budget = model_limits::key_values;
  return fill_in(value, budget);
}

yaml::Node Variables::fill_in(const yaml::Node& value, std::size_t& budget) {
  yaml::Node result{.kind = value.kind, .text = value.text};
  if (const yaml::Node* variable = read(value.text)) {
    result = *variable;
  } else if (is_expression(value)) {
    result = Evaluator(value, *this).result();
  }
  const std::size_t count = yaml::count_values(result);
  if (count > budget) {
    yaml::fail_at(value.place, "a key has more values than the limit of {}",
                  model_limits::key_values);
  }
  budget -= count;
  for (const yaml::Node& item : value.items) result.items.push_back(fill_in(item, budget));
  result.key = value.key;
  return result.locate(value.place);
}

void Variables::refuse_misspellings(const yaml::Node& value) const {
  for (const yaml::Node& item : yaml::as_list(value)) {
    if (!is_identifier(item.text)) continue;
    const std::string hint = suggest(item.text, names());
    if (hint.ends_with('?')) {
      yaml::fail_at(item.place, "{} must be a number, but found {}; {}", yaml::quote(item.key),
                    yaml::quote(item.text), hint);
    }
  }
}

const yaml::Node* Variables::read(const std::string& name) {
  const auto found = variables_.find(name);
  if (found == variables_.end()) return nullptr;
  found->second.was_read = true;
  return &found->second.value;
}

std::vector<std::string> Variables::names() const {
  std::vector<std::string> result;
  result.reserve(variables_.size());
  for (const auto& entry : variables_) result.push_back(entry.first);
  return result;
}

}  // namespace convolt
