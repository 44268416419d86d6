#pragma once

#include <string>
#include <vector>

#include "convolt/dataset.hpp"
#include "convolt/model.hpp"

namespace convolt {

/// "0", "1" and so on.
std::vector<std::string> numerals(std::size_t count);

/// Whether the names are those, in any order.
bool are_numerals(const std::vector<std::string>& names);

/// Whether the lists differ at most in their order, and in how they spell accents.
bool have_same_names(const std::vector<std::string>& a, const std::vector<std::string>& b);

/// Whether the model's class names came with its starting weights, and so belong to other data.
bool inherits_classes(const DataOptions& options);

/// A name that an earlier class has too gets its number appended, as in "crane (517)".
std::vector<std::string> made_unique(std::vector<std::string> names);

/// For each of the `names`, its place in `order`, which has the same ones.
std::vector<int> places_in(const std::vector<std::string>& order,
                           const std::vector<std::string>& names);

/// For each of the `numbers`, which are numerals, the name at that place.
std::vector<std::string> named_by_number(const std::vector<std::string>& numbers,
                                         const std::vector<std::string>& names);

/// Puts the model's class names, and its `class_weights` with them, in another order.
void reorder_classes(Model& model, const std::vector<std::string>& order);

/// Weights that were loaded after the data was read may have its classes in another order.
bool has_other_order(const Model& model, const Examples& examples);

/// Such examples, with labels that count in the model's order.
Examples in_order_of(const Model& model, Examples examples);

/// Throws `ErrorCode::invalid_data` if `names` has one of the `trained` names at another place.
void check_renaming(const std::vector<std::string>& trained, const std::vector<std::string>& names);

}  // namespace convolt
