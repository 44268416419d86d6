#pragma once

#include <map>
#include <string>

#include "frontends/yaml/syntax/node.hpp"

namespace convolt {

/// The names that a layer's keys may use as values: `classes`, and the parameters of its block.
class Variables {
 public:
  void define(const std::string& name, yaml::Node value);

  /// `value` with the variables in it replaced and its expressions worked out. An expression has
  /// numbers, variables, + - * / and parentheses, and perhaps one comparison, which gives true or
  /// false. Any other text stays as it is.
  yaml::Node fill_in(const yaml::Node& value);

  /// Throws if `value`, where numbers belong, holds a word that is nearly a variable's name.
  void refuse_misspellings(const yaml::Node& value) const;

  /// The variable's value, or null if there is no such variable.
  const yaml::Node* read(const std::string& name);

  std::vector<std::string> names() const;

  bool was_read(const std::string& name) const { return variables_.at(name).was_read; }

 private:
  struct Variable {
    yaml::Node value;
    bool was_read = false;
  };

  yaml::Node fill_in(const yaml::Node& value, std::size_t& budget);

  std::map<std::string, Variable> variables_;
};

/// Whether `text` can name a variable: letters, digits and underscores, with no digit first.
bool is_identifier(std::string_view text);

}  // namespace convolt
