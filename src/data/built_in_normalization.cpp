#include "data/built_in_normalization.hpp"

#include <algorithm>

#include "core/internals.hpp"
#include "formats/bytes.hpp"

namespace convolt {
namespace {

/// What `normalization` does to pixels whose red and blue have been swapped before.
Normalization after_swap(Normalization normalization) {
  std::ranges::reverse(normalization.mean);
  std::ranges::reverse(normalization.std);
  normalization.bgr = !normalization.bgr;
  return normalization;
}

/// In float32, as a graph has them.
bool have_same_effect(const Normalization& a, const Normalization& b) {
  const auto plain = [](const std::vector<double>& values, float neutral) {
    std::vector<float> result(values.begin(), values.end());
    if (result.empty()) return std::vector{neutral};
    return std::ranges::count(result, result[0]) == std::ssize(result) ? std::vector{result[0]}
                                                                       : result;
  };
  return a.bgr == b.bgr && plain(a.mean, 0) == plain(b.mean, 0) &&
         plain(a.std, 1) == plain(b.std, 1);
}

}  // namespace

bool graph_normalizes(const Model& model) {
  const auto& built_in = Internals::built_in_normalization(model);
  return built_in && !have_same_effect(*built_in, {});
}

Normalization whole_normalization(const Model& model) {
  const auto& built_in = Internals::built_in_normalization(model);
  if (!built_in) return model.normalization();
  return model.normalization().bgr ? after_swap(*built_in) : *built_in;
}

Normalization normalization_left_to(const Model& model, const Normalization& whole) {
  const auto& built_in = Internals::built_in_normalization(model);
  if (!built_in) return whole;
  if (have_same_effect(whole, *built_in)) return {{0}, {1}};
  if (have_same_effect(whole, after_swap(*built_in))) return {{0}, {1}, true};
  reject(
      "the weights were trained with another normalisation than {} has built in; use their own "
      "model, or export them",
      model.origin());
}

}  // namespace convolt
